//! Other machines. The engine starts its own program there as a guest, which launches sandboxes as the engine does
//! here, and which ends with all that it has started when its link does.

mod guest;
mod link;
mod rent;
mod slurm;
mod visit;
mod wire;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result};
use conclave_engine::config::{Config, HostKind, SandboxKind};
use conclave_protocol::SessionId;

pub use self::guest::serve as serve_as_guest;
pub use self::link::{Link, Lost, guest_script, path_word};
pub use self::slurm::watch_queue;
pub use self::visit::Visit;
pub use self::wire::{Request, VERSION};
use crate::daemon::port_of;
use crate::hub::Hub;
use crate::project::Project;
use crate::token;

const USUAL_FOLDER: &str = "~/.local/state/conclave/hosted";
const CONNECT_LIMIT: Duration = Duration::from_secs(120);

pub struct Hosts {
    /// Tells this repository's jobs and folders from any other's.
    id: String,
    queue: slurm::Queue,
    /// For each host, what its visits hold a copy of, so that they can be counted.
    tenants: Mutex<HashMap<String, Arc<()>>>,
}

pub struct Errand<'a> {
    pub host: &'a str,
    /// Names its job and its folder there. Two errands with one slot take turns.
    pub slot: &'a str,
    pub session: Option<SessionId>,
    pub is_exclusive: bool,
}

impl Hosts {
    pub fn open(project: &Project) -> Result<Self> {
        let path = project.private.join("id");
        let seed = std::fs::read_to_string(&path).or_else(|_| {
            let seed = token::new_token();
            std::fs::write(&path, &seed).map(|()| seed)
        })?;
        // With the path, since a copy of the repository has the same seed.
        let id = token::hash(format!("{seed}{}", path.display()))[..8].into();
        Ok(Self { id, queue: Default::default(), tenants: Mutex::default() })
    }

    fn job_name(&self, slot: &str) -> String {
        format!("conclave-{}-{slot}", self.id)
    }
}

/// There is none to make where the host is this machine. `waiting` is told why it has not arrived yet.
pub async fn visit<F: Future>(
    hub: &Hub,
    config: &Config,
    errand: Errand<'_>,
    waiting: impl Fn(String) -> F,
) -> Result<Option<Arc<Visit>>> {
    let Errand { host: name, slot, session, is_exclusive } = errand;
    let Some(host) = config.hosts.get(name) else { return Ok(None) };
    let (prefix, script, port) = (host.prefix(name), guest_script(host.program.as_deref())?, port_of(&hub.url));
    let mut job = (host.kind == HostKind::Slurm).then(|| hub.hosts.queue.join());
    let link = match &mut job {
        Some((mark, reason)) => {
            let script = slurm::script(host, config, &hub.hosts.job_name(slot), mark, is_exclusive)? + &script;
            let mut opening = std::pin::pin!(Link::open(&prefix, &script, port));
            loop {
                let text = reason.borrow_and_update().clone();
                waiting(text).await;
                tokio::select! {
                    link = &mut opening => break link,
                    _ = reason.changed() => {}
                }
            }
        }
        None => {
            waiting("connecting".into()).await;
            tokio::time::timeout(CONNECT_LIMIT, Link::open(&prefix, &script, port))
                .await
                .unwrap_or(Err(Lost("it gave no answer".into()).into()))
        }
    };
    let link = link.with_context(|| format!("the host {name}"))?;
    if host.usd_per_hour > 0.0 {
        // A box is rented once, however many lanes are on it.
        let tenant =
            hub.hosts.tenants.lock().unwrap_or_else(PoisonError::into_inner).entry(name.into()).or_default().clone();
        let (price, is_shared) = (host.usd_per_hour, job.is_none());
        let share = move || if is_shared { price / (Arc::strong_count(&tenant) - 1) as f64 } else { price };
        tokio::spawn(rent::pay(hub.engine.clone(), name.into(), session, share, link.gone()));
    }
    // It never falls back to a weaker sandbox unasked.
    let sandbox = host.sandbox.unwrap_or(if config.sandbox.kind == SandboxKind::Auto {
        SandboxKind::Bubblewrap
    } else {
        config.sandbox.kind
    });
    let folder = format!("{}/{}", host.dir.as_deref().unwrap_or(USUAL_FOLDER), hub.hosts.id);
    let (identity, ignore_rules) = (hub.user.identity().await, hub.user.ignore_rules().await);
    let arrival = Request::Arrive(wire::Arrival { folder, slot: slot.into(), sandbox, identity, ignore_rules });
    let arrived = async { link.reply(&mut link.request(&arrival).await?).await };
    let machine = arrived.await.with_context(|| format!("the host {name}"))?;
    Ok(Some(Arc::new(Visit::new(name, machine, link, job.map(|(_, reason)| reason)))))
}
