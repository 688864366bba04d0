//! The machines that one job works on. It keeps each until it ends, so both sides of a measurement share a node.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::Result;
use conclave_engine::config::{HERE, Measure};
use conclave_engine::{Job, State};
use tokio::sync::Mutex;

use super::{Bench, Build, Builds};
use crate::hosts::{self, Errand};
use crate::hub::Hub;

pub struct Sites {
    slot: &'static str,
    visited: Mutex<HashMap<String, Arc<Builds>>>,
}

impl Sites {
    pub fn new(slot: &'static str) -> Self {
        Self { slot, visited: Mutex::default() }
    }
}

impl<'a> Bench<'a> {
    pub fn new(hub: &'a Hub, state: &'a State, job: &'a Job, sites: &'a Sites) -> Self {
        Self { hub, state, job, sites, host: &state.config.verify.host }
    }

    pub(super) fn on(self, host: &'a str) -> Self {
        Self { host, ..self }
    }

    pub(super) fn on_host_of(self, measure: &Measure) -> Self {
        let config = &self.state.config;
        self.on(config.hosts.get_key_value(config.host_of(measure)).map_or(HERE, |(name, _)| name))
    }

    pub(super) async fn builds(self) -> Result<Arc<Builds>> {
        let (mut visited, config, host) = (self.sites.visited.lock().await, &self.state.config, self.host);
        if let Some(builds) = visited.get(host) {
            return Ok(builds.clone());
        }
        let errand = Errand {
            host,
            slot: &format!("{}-{host}", self.sites.slot),
            session: None,
            is_exclusive: config.measures_on(host),
        };
        let visit =
            hosts::visit(self.hub, config, errand, |why| self.say(format!("waiting for {host}: {why}"))).await?;
        Ok(visited.entry(host.into()).or_insert(visit.map_or(self.hub.builds.clone(), Builds::on)).clone())
    }

    /// There is no need where the build is on this host already.
    pub(super) async fn rebuild_here(self, build: &Build) -> Result<Option<Arc<Build>>> {
        Ok(if build.is_among(&self.builds().await?) { None } else { Some(self.build(&build.tree).await?) })
    }

    /// What a measurement ran on, for its evidence.
    pub(super) async fn conditions(self) -> Result<String> {
        // Averaged over the last minute, so it tells what else ran meanwhile.
        let load = std::fs::read_to_string("/proc/loadavg").unwrap_or_default();
        Ok(match &self.builds().await?.visit {
            Some(visit) => format!(", on {}: {}", visit.label, visit.machine.hardware),
            None => load.split_once(' ').map(|(load, _)| format!(", at load {load}")).unwrap_or_default(),
        })
    }
}
