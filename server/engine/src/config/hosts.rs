//! Other machines, on which sessions, gates and measurements can run.

use serde::{Deserialize, Serialize};

use super::{Config, Measure, SandboxKind};

/// The name of the machine that the engine is on, as is an empty one.
pub const HERE: &str = "local";
/// A firewall drops a link that is silent, as that of a queued job is.
const SSH: &str = "ssh -T -o BatchMode=yes -o ConnectTimeout=20 -o ServerAliveInterval=15 --";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Host {
    pub kind: HostKind,
    /// As ssh takes it. For Slurm, that of a login node.
    pub address: Option<String>,
    /// In place of ssh.
    pub exec_prefix: Vec<String>,
    /// Conclave's program there, and where that keeps its files.
    pub program: Option<String>,
    pub dir: Option<String>,
    pub sandbox: Option<SandboxKind>,
    pub hidden: Option<String>,
    /// Those that can only run there.
    pub gates: Vec<String>,
    pub usd_per_hour: f64,
    pub partition: Option<String>,
    pub account: Option<String>,
    pub gpus: u32,
    pub cpus: u32,
    pub time_min: Option<u32>,
    pub slurm_args: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum HostKind {
    #[default]
    Ssh,
    Slurm,
}

impl Host {
    /// What runs a command there, or on its login node. It is empty where that node is this machine.
    pub fn prefix(&self, name: &str) -> Vec<String> {
        match self.address.as_deref().or((self.kind == HostKind::Ssh).then_some(name)) {
            Some(address) if self.exec_prefix.is_empty() => SSH.split(' ').chain([address]).map(String::from).collect(),
            _ => self.exec_prefix.clone(),
        }
    }

    pub(super) fn has_slurm_settings(&self) -> bool {
        self.partition.is_some()
            || self.account.is_some()
            || self.time_min.is_some()
            || self.gpus + self.cpus > 0
            || !self.slurm_args.is_empty()
    }
}

impl Config {
    /// Without one of its own, it runs where the gates do.
    pub fn host_of<'a>(&'a self, measure: &'a Measure) -> &'a str {
        measure.host.as_ref().unwrap_or(&self.verify.host)
    }

    /// The other machines that a proof needs.
    pub fn hosts_of_checks(&self) -> impl Iterator<Item = (&String, &Host)> {
        self.hosts
            .iter()
            .filter(|(name, host)| !host.gates.is_empty() || **name == self.verify.host || self.measures_on(name))
    }

    pub fn measures_on(&self, host: &str) -> bool {
        self.all_measures().any(|(_, measure)| self.host_of(measure) == host)
    }

    pub fn hosts_in_use(&self) -> impl Iterator<Item = (&String, &Host)> {
        let is_used = |name: &String| {
            self.hosts_of_checks().any(|(used, _)| used == name) || self.members().any(|member| member.host == *name)
        };
        self.hosts.iter().filter(move |(name, _)| is_used(name))
    }
}
