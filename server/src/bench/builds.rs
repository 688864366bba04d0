//! Clean checkouts of trees with `setup` run on them, and throwaway copies of those.

use std::collections::VecDeque;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, PoisonError, RwLock};

use anyhow::{Result, ensure};
use conclave_protocol::Oid;
use tokio::sync::Mutex;

use super::{Bench, SETUP};
use crate::sandbox::{Launch, Network, Place};
use crate::{clock, token};

/// The base, the best tree and the latest candidate.
const KEPT: usize = 3;

/// A tree, and the fingerprint of the checks that it was built for.
type Key = (Oid, u64);
/// On top of a commit.
type Change = (Oid, conclave_protocol::Trees);

#[derive(Default)]
pub struct Builds {
    folder: RwLock<PathBuf>,
    recent: Mutex<VecDeque<(Key, Arc<Build>)>>,
    /// The caches as the base's own setup left them. Every build starts from a copy, and none writes back.
    warm: Mutex<Option<Scratch>>,
    /// The checkout that was last made only to be read.
    shared: Mutex<Option<(Change, Arc<Scratch>)>>,
}

pub struct Build {
    scratch: Scratch,
    pub passed_gates: AtomicBool,
}

/// A place that is deleted when it is dropped.
pub struct Scratch {
    pub place: Place,
    /// The one that its checkout is a link into.
    lender: Option<Arc<Scratch>>,
}

pub struct Workbench<'a> {
    builds: &'a Builds,
    pub place: Place,
}

impl Workbench<'_> {
    fn clear_away(&self) -> Scratch {
        let scratch = self.builds.scratch();
        std::fs::rename(&self.place.0, &scratch.place.0).ok();
        scratch
    }

    /// Waits for the deletion, so that it does not disturb the next measurement.
    pub async fn remove(self) {
        remove(self.place.0).await;
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        tokio::spawn(remove(self.place.0.clone()));
    }
}

/// It follows no link, and shares blocks where the file system can.
async fn copy(from: &Path, to: &Path) -> Result<()> {
    let flags: &[_] = if cfg!(target_os = "macos") { &["-ac"] } else { &["-a", "--reflink=auto"] };
    let output = tokio::process::Command::new("cp").args(flags).args([from, to]).kill_on_drop(true).output().await?;
    ensure!(output.status.success(), "cannot copy a build: {}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(())
}

/// Neither step follows a link.
async fn remove(folder: PathBuf) {
    if tokio::fs::remove_dir_all(&folder).await.is_err() && folder.exists() {
        // Go, for one, leaves read-only folders.
        tokio::process::Command::new("chmod").args(["-R", "u+rwX"]).arg(&folder).output().await.ok();
        tokio::fs::remove_dir_all(&folder).await.ok();
    }
}

impl Builds {
    /// Clears away what an earlier server left there.
    pub async fn move_to(&self, places: &Path) -> Result<()> {
        let folder = places.join("builds");
        remove(folder.clone()).await;
        std::fs::create_dir_all(&folder)?;
        *self.folder.write().unwrap_or_else(PoisonError::into_inner) = folder;
        self.forget().await;
        *self.warm.lock().await = None;
        *self.shared.lock().await = None;
        Ok(())
    }

    fn place(&self, name: &str) -> Place {
        Place(self.folder.read().unwrap_or_else(PoisonError::into_inner).join(name))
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
    fn workbench(&self) -> Workbench<'_> {
        let bench = Workbench { builds: self, place: self.place("bench") };
        // A job that was dropped may have left something there.
        drop(bench.clear_away());
        bench
    }

    pub async fn copy(&self, build: &Build) -> Result<Workbench<'_>> {
        let bench = self.workbench();
        copy(&build.scratch.place.0, &bench.place.0).await?;
        Ok(bench)
    }

    pub async fn forget(&self) {
        self.recent.lock().await.clear();
    }
}

impl Bench<'_> {
    pub(super) async fn build(self, tree: &Oid) -> Result<Arc<Build>> {
        let key = (tree.clone(), self.state.config.checks_fingerprint());
        let mut recent = self.hub.builds.recent.lock().await;
        let kept = recent.iter().position(|(kept, _)| *kept == key).and_then(|index| recent.remove(index));
        let build = match kept {
            Some((_, build)) => build,
            None => Arc::new(self.build_anew(tree).await?),
        };
        recent.push_front((key, build.clone()));
        recent.truncate(KEPT);
        Ok(build)
    }

    pub(super) async fn build_anew(self, tree: &Oid) -> Result<Build> {
        let (builds, verify) = (&self.hub.builds, &self.state.config.verify);
        self.say("building").await;
        let (bench, mut warm) = (builds.workbench(), builds.warm.lock().await);
        std::fs::create_dir_all(&bench.place.0)?;
        if let Some(warm) = &*warm {
            copy(&warm.place.0, &bench.place.cache()).await?;
        }
        self.check_out(tree, &bench.place).await?;
        self.hub.sandbox.copy_in(&bench.place, &verify.copy).await?;
        if let Some(setup) = &verify.setup {
            self.run(SETUP, setup, &bench.place, Launch { network: Network::Full, ..self.shell(setup) }).await?;
            if *tree == self.state.run.base.tree {
                let fresh = builds.scratch();
                copy(&bench.place.cache(), &fresh.place.0).await?;
                *warm = Some(fresh);
            }
        }
        Ok(Build { scratch: bench.clear_away(), passed_gates: AtomicBool::new(false) })
    }

    pub(super) async fn check_out(self, tree: &Oid, place: &Place) -> Result<()> {
        let (tree, base) = (tree.clone(), self.state.run.base.commit.clone());
        let commit = self
            .hub
            .mirror
            .with(move |objects| objects.commit(&tree, &[&base], "Check this tree", clock::now()))
            .await?;
        place.create()?;
        self.hub.sandbox.git(place, &["checkout", &commit.0], false).await.map(drop)
    }
}
