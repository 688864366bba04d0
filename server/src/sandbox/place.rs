//! A folder that a sandbox may write, on this machine or another: a checkout, and the caches of its tools.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};

use super::salvage;
use crate::hosts::{Request, Visit};

const STAMP: &str = "stamp";

#[derive(Clone)]
pub struct Place {
    pub path: PathBuf,
    pub visit: Option<Arc<Visit>>,
}

/// What is done to places from outside the sandbox. None of it follows a link.
#[derive(Serialize, Deserialize)]
pub enum Chore {
    Copy(PathBuf, PathBuf),
    /// A copy too, for which an earlier one is used up, if there is one.
    Renew {
        original: PathBuf,
        used: PathBuf,
        fresh: PathBuf,
    },
    /// There need be nothing to move.
    Move(PathBuf, PathBuf),
    Remove(PathBuf),
    /// Says whose checkout a place holds, where no agent can change that.
    Stamp(PathBuf, String),
    ReadStamp(PathBuf),
}

impl Place {
    pub fn here(path: PathBuf) -> Self {
        Self { path, visit: None }
    }

    pub fn checkout(&self) -> PathBuf {
        self.path.join("checkout")
    }

    pub fn cache(&self) -> PathBuf {
        self.path.join("cache")
    }

    /// On the machine that this place is on.
    pub async fn perform(&self, chore: Chore) -> Result<String> {
        match &self.visit {
            Some(visit) => visit.ask(&Request::Chore(chore)).await,
            None => chore.perform().await,
        }
    }
}

impl Chore {
    pub async fn perform(self) -> Result<String> {
        match self {
            Self::Copy(from, to) => copy(&from, &to).await?,
            Self::Renew { original, used, fresh } => renew([original, used, fresh]).await?,
            Self::Move(from, to) if from.exists() => fs::rename(from, to)?,
            Self::Remove(folder) => remove(&folder).await,
            Self::Stamp(place, text) => {
                fs::write(place.join(STAMP), text).and_then(|()| fs::File::open(place.join(STAMP))?.sync_data())?
            }
            Self::ReadStamp(place) if place.join("checkout").exists() => {
                return Ok(fs::read_to_string(place.join(STAMP)).unwrap_or_default());
            }
            Self::Move(..) | Self::ReadStamp(_) => {}
        }
        Ok(String::new())
    }
}

/// It shares blocks where the file system can.
pub(super) fn cp() -> std::process::Command {
    let mut command = std::process::Command::new("cp");
    command.args(if cfg!(target_os = "macos") { &["-ac"][..] } else { &["-a", "--reflink=auto"] });
    command
}

async fn renew(paths: [PathBuf; 3]) -> Result<()> {
    let [original, used, fresh] = paths.clone();
    let salvaged = tokio::task::spawn_blocking(move || salvage::salvage(&paths[0], &paths[1], &paths[2])).await?;
    remove(&used).await;
    if salvaged.is_err() {
        remove(&fresh).await;
        copy(&original, &fresh).await?;
        tokio::task::spawn_blocking(move || salvage::note(&fresh)).await??;
    }
    Ok(())
}

async fn copy(from: &Path, to: &Path) -> Result<()> {
    to.parent().map(fs::create_dir_all).transpose()?;
    let output = tokio::process::Command::from(cp()).args([from, to]).kill_on_drop(true).output().await?;
    ensure!(output.status.success(), "cannot copy a build: {}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(())
}

pub async fn remove(folder: &Path) {
    if tokio::fs::remove_dir_all(folder).await.is_err() && folder.exists() {
        // Go, for one, leaves read-only folders.
        tokio::process::Command::new("chmod").args(["-R", "u+rwX"]).arg(folder).output().await.ok();
        tokio::fs::remove_dir_all(folder).await.ok();
    }
}
