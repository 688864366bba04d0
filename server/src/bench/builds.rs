//! Clean checkouts of trees with `setup` run on them, and throwaway copies of those.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, PoisonError, RwLock};

use anyhow::{Context, Result};
use conclave_protocol::Oid;
use tokio::sync::Mutex;

use super::{Bench, SETUP};
use crate::hosts::Visit;
use crate::sandbox::{Chore, Launch, Network, Place, remove};
use crate::{clock, token};

/// The base, the best tree and the latest candidate.
const KEPT: usize = 3;

/// A tree, and the fingerprint of the checks that it was built for.
type Key = (Oid, u64);
/// A build's last copy, from which its next is made.
type Used = Arc<Mutex<Option<Scratch>>>;
/// On top of a commit.
type Change = (Oid, conclave_protocol::Trees);

#[derive(Default)]
pub struct Builds {
    folder: RwLock<PathBuf>,
    /// On another machine, they last only as long as this does.
    pub visit: Option<Arc<Visit>>,
    recent: Mutex<VecDeque<(Key, Arc<Build>)>>,
    /// The caches as the base's own setup left them. Every build starts from a copy, and none writes back.
    warm: Mutex<Option<Scratch>>,
    /// The checkout that was last made only to be read.
    shared: Mutex<Option<(Change, Arc<Scratch>)>>,
}

pub struct Build {
    scratch: Scratch,
    builds: std::sync::Weak<Builds>,
    used: Used,
    pub tree: Oid,
    pub passed_gates: AtomicBool,
}

/// A place that is deleted when it is dropped.
pub struct Scratch {
    pub place: Place,
    /// The one that its checkout is a link into.
    lender: Option<Arc<Scratch>>,
}

pub struct Workbench {
    builds: Arc<Builds>,
    used: Used,
    pub place: Place,
}

impl Workbench {
    async fn clear_away(&self) -> Result<Scratch> {
        let scratch = self.builds.scratch();
        self.place.perform(Chore::Move(self.place.path.clone(), scratch.place.path.clone())).await?;
        Ok(scratch)
    }

    pub async fn put_away(self) {
        *self.used.lock().await = self.clear_away().await.ok();
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        let place = self.place.clone();
        tokio::spawn(async move { place.perform(Chore::Remove(place.path.clone())).await });
    }
}

impl Build {
    pub fn is_among(&self, builds: &Arc<Builds>) -> bool {
        self.builds.as_ptr() == Arc::as_ptr(builds)
    }

    /// A throwaway copy, on the machine that it is on.
    pub async fn copy(&self) -> Result<Workbench> {
        let builds = self.builds.upgrade().context("its host has been left")?;
        let (used, fresh) = (self.used.lock().await.take().unwrap_or_else(|| builds.scratch()), builds.scratch());
        let path = |scratch: &Scratch| scratch.place.path.clone();
        let renew = Chore::Renew { original: path(&self.scratch), used: path(&used), fresh: path(&fresh) };
        fresh.place.perform(renew).await?;
        let bench = Workbench { used: self.used.clone(), ..builds.workbench().await? };
        bench.place.perform(Chore::Move(path(&fresh), bench.place.path.clone())).await?;
        Ok(bench)
    }
}

impl Builds {
    pub fn on(visit: Arc<Visit>) -> Arc<Self> {
        Arc::new(Self { folder: visit.machine.places.join("builds").into(), visit: Some(visit), ..Self::default() })
    }

    /// Clears away what an earlier server left there.
    pub async fn move_to(&self, places: &Path) -> Result<()> {
        let folder = places.join("builds");
        remove(&folder).await;
        std::fs::create_dir_all(&folder)?;
        *self.folder.write().unwrap_or_else(PoisonError::into_inner) = folder;
        self.forget().await;
        *self.warm.lock().await = None;
        *self.shared.lock().await = None;
        Ok(())
    }

    fn place(&self, name: &str) -> Place {
        Place { path: self.folder.read().unwrap_or_else(PoisonError::into_inner).join(name), visit: self.visit.clone() }
    }

    pub fn scratch(&self) -> Scratch {
        Scratch { place: self.place(&token::new_token()[..12]), lender: None }
    }

    /// A place of its own, whose checkout is shared and must not be written.
    pub async fn shared(&self, change: Change, make: impl Future<Output = Result<Scratch>>) -> Result<Scratch> {
        let mut last = self.shared.lock().await;
        let lender = match last.take_if(|(kept, _)| *kept == change) {
            Some((_, lender)) => lender,
            None => Arc::new(make.await?),
        };
        *last = Some((change, lender.clone()));
        let mut scratch = self.scratch();
        std::fs::create_dir_all(scratch.place.cache())?;
        std::os::unix::fs::symlink(lender.place.checkout(), scratch.place.checkout())?;
        scratch.lender = Some(lender);
        Ok(scratch)
    }

    /// Every build and every run has this one path, which matters where no mount can hide it.
    async fn workbench(self: Arc<Self>) -> Result<Workbench> {
        let bench = Workbench { place: self.place("bench"), builds: self, used: Used::default() };
        // A job that was dropped may have left something there.
        bench.clear_away().await?;
        Ok(bench)
    }

    pub async fn forget(&self) {
        self.recent.lock().await.clear();
    }
}

impl Bench<'_> {
    pub(super) async fn build(self, tree: &Oid) -> Result<Arc<Build>> {
        let key = (tree.clone(), self.state.config.checks_fingerprint());
        let builds = self.builds().await?;
        let mut recent = builds.recent.lock().await;
        let kept = recent.iter().position(|(kept, _)| *kept == key).and_then(|index| recent.remove(index));
        let build = match kept {
            Some((_, build)) => build,
            None => Arc::new(self.build_anew(tree).await?),
        };
        recent.push_front((key, build.clone()));
        recent.truncate(KEPT);
        // Only the two sides of a measurement are copied again and again.
        if let Some((_, idle)) = recent.get(2) {
            *idle.used.lock().await = None;
        }
        Ok(build)
    }

    pub(super) async fn build_anew(self, tree: &Oid) -> Result<Build> {
        let (builds, verify) = (self.builds().await?, &self.state.config.verify);
        self.say("building").await;
        let (bench, mut warm) = (builds.clone().workbench().await?, builds.warm.lock().await);
        if let Some(warm) = &*warm {
            bench.place.perform(Chore::Copy(warm.place.path.clone(), bench.place.cache())).await?;
        }
        self.check_out(tree, &bench.place).await?;
        self.hub.sandbox.copy_in(&bench.place, &verify.copy).await?;
        if let Some(setup) = &verify.setup {
            self.run(SETUP, setup, &bench.place, Launch { network: Network::Full, ..self.shell(setup) }).await?;
            if *tree == self.state.run.base.tree {
                let fresh = builds.scratch();
                bench.place.perform(Chore::Copy(bench.place.cache(), fresh.place.path.clone())).await?;
                *warm = Some(fresh);
            }
        }
        Ok(Build {
            scratch: bench.clear_away().await?,
            builds: Arc::downgrade(&builds),
            used: Used::default(),
            tree: tree.clone(),
            passed_gates: AtomicBool::new(false),
        })
    }

    pub(super) async fn check_out(self, tree: &Oid, place: &Place) -> Result<()> {
        let (tree, base) = (tree.clone(), self.state.run.base.commit.clone());
        let commit = self
            .hub
            .mirror
            .with(move |objects| objects.commit(&tree, &[&base], "Check this tree", clock::now()))
            .await?;
        self.hub.sandbox.git(place, &["checkout", &commit.0], false).await.map(drop)
    }
}
