//! Runs a sandboxed command to its end, within limits of time and output.

use std::fmt;
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use conclave_protocol::show;
use rustix::process::{Pid, Signal, kill_process_group};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStderr, ChildStdout, Command};

use super::{Launch, Place, Sandbox};

const STDERR_BYTES: usize = 4096;
pub(super) const START_LIMIT: Duration = Duration::from_secs(60);

/// A sandbox's first process. Bubblewrap ties the next one's life to it only some way into its start, and until then
/// they share a process group, so that is what is killed.
pub struct Confined {
    pub child: Child,
    is_bubblewrap: bool,
    started: Instant,
}

impl Confined {
    pub(super) async fn start(command: &mut Command, is_bubblewrap: bool) -> Result<Self> {
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0);
        let mut process = Self { child: command.spawn()?, is_bubblewrap, started: Instant::now() };
        if let (true, Child { stdin: Some(stdin), stdout: Some(stdout), .. }) = (is_bubblewrap, &mut process.child) {
            // One that fails to start does not knock, and its errors say why.
            tokio::time::timeout(START_LIMIT, stdout.read_u8()).await.context("the sandbox did not start")?.ok();
            process.started = Instant::now();
            stdin.write_u8(b'\n').await.ok();
        }
        Ok(process)
    }

    pub fn pipes(&mut self) -> Result<(ChildStdout, ChildStderr)> {
        self.child.stdout.take().zip(self.child.stderr.take()).context("the sandbox has no output")
    }

    pub fn kill(&mut self) {
        // There is no id once it has been waited for, so this is never another process's.
        if let Some(group) = self.child.id().and_then(|id| Pid::from_raw(id as i32)).filter(|_| self.is_bubblewrap) {
            kill_process_group(group, Signal::KILL).ok();
        }
        self.child.start_kill().ok();
    }
}

impl Drop for Confined {
    fn drop(&mut self) {
        self.kill();
    }
}

#[derive(Serialize, Deserialize)]
pub struct Ran {
    pub ending: Ending,
    /// The end of it, where there was more than the limit.
    #[serde(skip)]
    pub stdout: Vec<u8>,
    pub stdout_was_cut: bool,
    pub stderr: String,
    /// How long after the start its first byte came.
    pub first_stderr_s: Option<f64>,
    pub seconds: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Ending {
    Exited(i32),
    Killed,
    TimedOut(Duration),
}

impl fmt::Display for Ending {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Exited(code) => write!(f, "exited with {code}"),
            Self::Killed => f.write_str("was killed"),
            Self::TimedOut(limit) => write!(f, "was stopped after {}", show::duration(limit.as_secs_f64())),
        }
    }
}

impl Sandbox {
    pub async fn run(&self, place: &Place, launch: Launch, limit: Duration, max_bytes: usize) -> Result<Ran> {
        match &place.visit {
            Some(visit) => visit.run(place, launch, limit, max_bytes).await,
            None => finish(self.spawn(place, launch).await?, limit, max_bytes).await,
        }
    }
}

pub(super) async fn finish(mut process: Confined, limit: Duration, max_bytes: usize) -> Result<Ran> {
    let (started, (stdout, stderr)) = (process.started, process.pipes()?);
    let wait = async {
        let ending = match tokio::time::timeout(limit, process.child.wait()).await {
            Ok(status) => status?.code().map_or(Ending::Killed, Ending::Exited),
            Err(_) => {
                process.kill();
                process.child.wait().await.map(|_| Ending::TimedOut(limit))?
            }
        };
        Ok((ending, started.elapsed().as_secs_f64()))
    };
    let complaints = async {
        let mut stderr = BufReader::new(stderr);
        let first = (!stderr.fill_buf().await?.is_empty()).then(|| started.elapsed().as_secs_f64());
        Ok((first, String::from_utf8_lossy(&tail(stderr, STDERR_BYTES).await?.0).into_owned()))
    };
    let ((ending, seconds), (stdout, stdout_was_cut), (first_stderr_s, stderr)) =
        tokio::try_join!(wait, tail(stdout, max_bytes), complaints)?;
    Ok(Ran { ending, stdout, stdout_was_cut, stderr, first_stderr_s, seconds })
}

/// As a shell would report it.
pub fn exit_code(status: std::process::ExitStatus) -> i32 {
    status.code().unwrap_or(128 + status.signal().unwrap_or(0))
}

/// The last `limit` bytes of a stream, and whether there were more.
async fn tail(mut stream: impl AsyncRead + Unpin, limit: usize) -> std::io::Result<(Vec<u8>, bool)> {
    let (mut bytes, mut was_cut) = (Vec::new(), false);
    loop {
        let read = (&mut stream).take(limit as u64).read_to_end(&mut bytes).await?;
        was_cut |= bytes.len() > limit;
        bytes.drain(..bytes.len().saturating_sub(limit));
        if read == 0 {
            return Ok((bytes, was_cut));
        }
    }
}
