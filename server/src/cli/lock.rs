//! `conclave lock`: runs a command while it holds a lock.

use std::fs::File;
use std::time::Duration;

use anyhow::{Context, Result};
use futures_util::StreamExt;
use rustix::process::{Pid, Signal, kill_process};
use tokio::signal::unix::{SignalKind, signal};

use super::server::{connect, seat_address};
use crate::project::Project;
use crate::sandbox::warden;

/// Lists the locks that a process's callers hold, which it must not wait for.
pub const HELD: &str = "CONCLAVE_LOCKS_HELD";
/// As `timeout` has it.
const LAPSED: i32 = 124;
const GRACE: Duration = Duration::from_secs(2);

pub async fn lock(name: String, argv: Vec<String>) -> Result<()> {
    let held = std::env::var(HELD).unwrap_or_default();
    let (mut lease, mut _file) = (None, None);
    if !held.split(',').any(|it| it == name || it == "*") {
        let mut socket = connect().await?.socket(&format!("locks/{}", hex::encode(&name))).await?;
        socket.next().await.context("The server stopped before the lock was free.")??;
        lease = Some(socket);
        _file = lock_file(&name).await?;
    }
    warden::adopt_orphans()?;
    let mut command = tokio::process::Command::new(&argv[0]);
    let mut child = command
        .args(&argv[1..])
        .env(HELD, format!("{held},{name}"))
        .spawn()
        .with_context(|| format!("cannot run {}", argv[0]))?;
    let lapsed = async {
        match &mut lease {
            Some(socket) => drop(socket.next().await),
            None => std::future::pending().await,
        }
    };
    let mut terminated = signal(SignalKind::terminate())?;
    let code = tokio::select! {
        status = child.wait() => std::process::exit(crate::sandbox::exit_code(status?)),
        _ = terminated.recv() => 128 + Signal::TERM.as_raw(),
        () = lapsed => {
            eprintln!("error: The lease on `{name}` has lapsed, so the command is ended. `lock_min` under [loop] sets its length.");
            LAPSED
        }
    };
    child.id().and_then(|id| Pid::from_raw(id as i32)).map(|pid| kill_process(pid, Signal::TERM));
    tokio::time::timeout(GRACE, child.wait()).await.ok();
    warden::end_children();
    std::process::exit(code)
}

/// Scripts that were written for conclave-team wait on this file, and so can other repositories.
async fn lock_file(name: &str) -> Result<Option<File>> {
    if seat_address().is_some() || name.contains('/') {
        return Ok(None);
    }
    let folder = match std::env::var_os("CONCLAVE_LOCK_DIR") {
        Some(folder) => folder.into(),
        None => Project::require().await?.visible_folder()?.join("run"),
    };
    std::fs::create_dir_all(&folder)?;
    let file = File::options().create(true).append(true).open(folder.join(format!("{name}.lock")))?;
    Ok(Some(tokio::task::spawn_blocking(move || file.lock().map(|()| file)).await??))
}
