//! Edits conclave.toml for a server's run. An edit that the run refuses is taken back out of the file.

use anyhow::Result;
use conclave_engine::Intent;
use conclave_protocol::Phase;
use toml_edit::DocumentMut;

use crate::configure::configure;
use crate::goal;
use crate::hub::Hub;

/// What the run does with an edit.
pub enum Then {
    Nothing,
    /// One that has been checked or started takes it in. No new run begins.
    TakeIn {
        new_providers: bool,
    },
    Check,
    Start {
        lanes: Vec<String>,
        new_providers: bool,
    },
}

pub async fn edit(hub: &Hub, then: Then, change: impl FnOnce(&mut DocumentMut) -> Result<()>) -> Result<()> {
    let write = || {
        let mut document = goal::open(&hub.project)?;
        change(&mut document)?;
        goal::write(&hub.project, &document)
    };
    rewrite(hub, then, write).await
}

pub async fn rewrite(hub: &Hub, then: Then, write: impl FnOnce() -> Result<()>) -> Result<()> {
    let _editing = hub.config_lock.lock().await;
    let before = hub.project.config_text()?;
    write()?;
    let written = hub.project.config_text()?;
    let taken = match then {
        Then::Nothing => return Ok(()),
        Then::TakeIn { .. }
            if matches!(hub.engine.state().run.phase, Phase::Empty | Phase::Planning | Phase::Ended) =>
        {
            return Ok(());
        }
        Then::TakeIn { new_providers } => configure(hub, Intent::Check, new_providers).await,
        Then::Check => configure(hub, Intent::Check, false).await,
        Then::Start { lanes, new_providers } => configure(hub, Intent::Start(lanes), new_providers).await,
    };
    if taken.is_err() && hub.project.config_text()? == written {
        goal::write_text(&hub.project, &before)?;
    }
    taken.map(drop)
}
