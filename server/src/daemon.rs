//! Finds the server that owns a folder of private state, and launches one where none does.

use std::fs::{self, DirBuilder, File};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::project::{self, Project};

const MAX_LOG_BYTES: u64 = 10 << 20;

/// How to reach a running server as the Pope.
#[derive(Clone, Serialize, Deserialize)]
pub struct Address {
    pub url: String,
    pub token: String,
}

/// A server's place: a repository's private state, or the chooser's.
pub struct Home {
    pub folder: PathBuf,
    /// Where the server is started, which is how it finds its repository.
    working_folder: PathBuf,
}

impl Home {
    pub fn of(project: &Project) -> Self {
        Self { folder: project.private.clone(), working_folder: project.root.clone() }
    }

    pub fn of_chooser() -> Result<Self> {
        Ok(Self { folder: project::user_folder()?.join("chooser"), working_folder: std::env::current_dir()? })
    }

    fn create(&self) -> Result<()> {
        let created = DirBuilder::new().recursive(true).mode(0o700).create(&self.folder);
        created.with_context(|| format!("cannot create {}", self.folder.display()))
    }

    fn lock_path(&self) -> PathBuf {
        self.folder.join("server.lock")
    }

    fn address_path(&self) -> PathBuf {
        self.folder.join("server.json")
    }

    /// The lock, not a process id, says whether a server is alive.
    fn is_locked(&self) -> bool {
        File::open(self.lock_path()).is_ok_and(|lock| lock.try_lock_shared().is_err())
    }

    pub fn running(&self) -> Option<Address> {
        self.is_locked().then(|| read_address(&self.address_path())).flatten()
    }

    /// Makes this process the server, for as long as the file is open. Also returns where the last one listened.
    pub async fn claim(&self) -> Result<(File, Option<Address>)> {
        self.create()?;
        let lock = File::create(self.lock_path())?;
        // A command that looks whether a server runs holds the lock for an instant.
        for _ in 0..20 {
            if lock.try_lock().is_ok() {
                let last = read_address(&self.address_path());
                fs::remove_file(self.address_path()).ok();
                return Ok((lock, last));
            }
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        let url = self.running().map(|address| format!(" at {}", address.url)).unwrap_or_default();
        bail!("A server is already running here{url}. Use it with `conclave open`, or end it with `conclave shutdown`.")
    }

    pub fn announce(&self, address: &Address) -> Result<()> {
        let mut file = tempfile::NamedTempFile::new_in(&self.folder)?;
        serde_json::to_writer(&mut file, address)?;
        file.persist(self.address_path())?;
        Ok(())
    }

    pub async fn until_stopped(&self) -> Result<()> {
        let lock = File::open(self.lock_path())?;
        Ok(tokio::task::spawn_blocking(move || lock.lock_shared()).await??)
    }

    /// The running server, launched in the background if need be.
    pub async fn ensure_running(&self) -> Result<Address> {
        if let Some(address) = self.running() {
            return Ok(address);
        }
        self.create()?;
        let log_path = self.folder.join("server.log");
        if log_path.metadata().is_ok_and(|log| log.len() > MAX_LOG_BYTES) {
            fs::rename(&log_path, log_path.with_added_extension("old"))?;
        }
        let log = File::options().create(true).append(true).open(&log_path)?;
        let logged_before = log.metadata()?.len() as usize;
        let mut server = tokio::process::Command::new(std::env::current_exe()?);
        server
            .args(["serve", "--detach"])
            .current_dir(&self.working_folder)
            .env_remove("CONCLAVE_ROOT")
            .env("CONCLAVE_LOCAL", "1");
        let mut server = server.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(log).spawn()?;
        // It prints one line when it listens.
        BufReader::new(server.stdout.take().context("the server has no output")?).lines().next_line().await?;
        // Another command may have launched one first, which is still on its way up.
        while self.is_locked() && self.running().is_none() {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        self.running().with_context(|| {
            let log = fs::read(&log_path).unwrap_or_default();
            format!(
                "The server did not start. {}",
                String::from_utf8_lossy(log.get(logged_before..).unwrap_or_default()).trim()
            )
        })
    }
}

fn read_address(path: &Path) -> Option<Address> {
    serde_json::from_slice(&fs::read(path).ok()?).ok()
}

pub fn port_of(url: &str) -> Option<u16> {
    url.rsplit(':').next()?.parse().ok()
}
