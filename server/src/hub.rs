//! What the server's tasks share.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use conclave_engine::Command;
use conclave_protocol::Confinement;
use conclave_protocol::Topic;

use crate::agents::{Seats, Transcripts};
use crate::bench::Builds;
use crate::engine::Engine;
use crate::git::{Mirror, UserRepo};
use crate::project::Project;
use crate::sandbox::Sandbox;
use crate::store::Store;

const CONNECT_LIMIT: Duration = Duration::from_secs(5);
/// A provider that sends nothing for this long has lost the call, whose reservation must not stay open for ever.
const SILENCE_LIMIT: Duration = Duration::from_secs(900);

pub struct Hub {
    pub project: Project,
    pub url: String,
    pub store: Store,
    pub engine: Engine,
    pub user: UserRepo,
    pub mirror: Mirror,
    pub sandbox: Sandbox,
    pub builds: Arc<Builds>,
    pub hosts: crate::hosts::Hosts,
    pub trials: crate::bench::Trials,
    pub coord: tokio::sync::Mutex<crate::coord::Coord>,
    pub seats: Seats,
    pub locks: crate::locks::Locks,
    pub transcripts: Transcripts,
    pub logins: crate::gateway::Logins,
    pub http: reqwest::Client,
    /// Held from reading or moving the base branch until the engine has been told.
    pub base_lock: tokio::sync::Mutex<()>,
    /// Held from reading conclave.toml for an edit until the run has taken that in.
    pub config_lock: tokio::sync::Mutex<()>,
    /// Held while branches are pushed, since a second push would spoil the first one's lease.
    pub push_lock: tokio::sync::Mutex<()>,
    /// Held while the local branches are moved, since git refuses a second writer of a ref.
    pub branch_lock: tokio::sync::Mutex<()>,
    /// Held from sending a ping until that is stored, so that a shutdown does not come between.
    pub ping_lock: tokio::sync::Mutex<()>,
}

impl Hub {
    pub async fn confine(&self, confinement: Confinement) -> Result<()> {
        if confinement != self.sandbox.confinement() {
            let is_idle = self.engine.state().sessions().next().is_none();
            ensure!(is_idle, "The sandbox cannot change under a running session. Run `conclave pause --now` first.");
            let old = self.sandbox.places().join("lanes");
            self.sandbox.adopt(confinement)?;
            self.builds.move_to(&self.sandbox.places()).await?;
            let new = self.sandbox.places().join("lanes");
            // A clone that stayed behind would one day be taken for the lane's latest work.
            if new != old {
                tokio::fs::remove_dir_all(&new).await.ok();
                if old.exists() {
                    let moved = tokio::process::Command::new("mv").args([&old, &new]).status().await?;
                    ensure!(moved.success(), "cannot move {} to {}", old.display(), new.display());
                }
            }
        }
        Ok(())
    }

    /// `reach` is its port, and the folder of its socket.
    pub async fn open(
        project: Project,
        store: Store,
        url: String,
        reach: (u16, std::path::PathBuf),
    ) -> Result<Arc<Self>> {
        let user = UserRepo::new(&project);
        let identity = user.identity().await;
        let mirror = Mirror::open(&project, &user, identity.clone()).await?;
        let engine = Engine::start(store.clone()).await?;
        crate::secrets::learn(&project, &engine.state().config);
        let sandbox = Sandbox::new(&project, &mirror, identity, &user.ignore_rules().await, reach)?;
        sandbox.adopt(engine.state().run.confinement)?;
        let builds = Arc::<Builds>::default();
        builds.move_to(&sandbox.places()).await?;
        Ok(Arc::new(Self {
            sandbox,
            hosts: crate::hosts::Hosts::open(&project)?,
            trials: Default::default(),
            coord: Default::default(),
            push_lock: tokio::sync::Mutex::default(),
            branch_lock: tokio::sync::Mutex::default(),
            config_lock: tokio::sync::Mutex::default(),
            locks: Default::default(),
            builds,
            transcripts: Transcripts::new(project.clone()),
            seats: Seats::default(),
            logins: Default::default(),
            engine,
            // A redirect would take the real key to a host that the Pope did not name.
            http: reqwest::Client::builder()
                .redirect(reqwest::redirect::Policy::none())
                .connect_timeout(CONNECT_LIMIT)
                .read_timeout(SILENCE_LIMIT)
                .build()?,
            base_lock: tokio::sync::Mutex::default(),
            ping_lock: tokio::sync::Mutex::default(),
            project,
            url,
            store,
            user,
            mirror,
        }))
    }

    /// Shows the Pope a warning until the same work succeeds.
    pub async fn notice(&self, topic: Topic, result: Result<()>) {
        let text = result.err().map(|error| format!("{error:#}"));
        if self.engine.state().run.notices.get(&topic) != text.as_ref() {
            self.engine.report(Command::Notice { topic, text }).await;
        }
    }
}
