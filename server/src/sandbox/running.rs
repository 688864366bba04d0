//! A sandboxed command whose output is read as it comes, here or on another machine.

use anyhow::{Context, Result};
use futures_util::{FutureExt, Stream, StreamExt, stream};
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::sync::{mpsc, oneshot};

use super::process::Confined;
use super::{Launch, Place, Sandbox};

/// A longer line is read in pieces.
const MAX_LINE_BYTES: u64 = 16 << 20;
const UNREAD_LINES: usize = 16;

#[derive(Serialize, Deserialize)]
pub enum Heard {
    Out(String),
    Err(String),
    /// The last, by when nothing that it started is alive. It has no code if it was killed.
    Exit(Option<i32>),
}

/// It is killed when this is dropped.
pub struct Running {
    pub pid: Option<u32>,
    heard: mpsc::Receiver<Result<Heard>>,
    alive: Option<oneshot::Sender<()>>,
}

/// The other end of a [`Running`]. `killed` resolves when the command is to die.
pub struct Teller {
    pub heard: mpsc::Sender<Result<Heard>>,
    pub killed: oneshot::Receiver<()>,
}

impl Running {
    pub fn new(pid: Option<u32>) -> (Self, Teller) {
        let ((tell, heard), (alive, killed)) = (mpsc::channel(UNREAD_LINES), oneshot::channel());
        (Self { pid, heard, alive: Some(alive) }, Teller { heard: tell, killed })
    }

    pub async fn next(&mut self) -> Result<Heard> {
        self.heard.recv().await.context("the command's end was not seen")?
    }

    /// What it has printed can still be read.
    pub fn kill(&mut self) {
        self.alive = None;
    }
}

impl Sandbox {
    pub async fn start(&self, place: &Place, launch: Launch, input: String) -> Result<Running> {
        if let Some(visit) = &place.visit {
            return visit.start(place, launch, input).await;
        }
        let mut process = self.spawn(place, launch).await?;
        let mut stdin = process.child.stdin.take().context("the sandbox has no input")?;
        tokio::spawn(async move { stdin.write_all(input.as_bytes()).await });
        let (running, teller) = Running::new(process.child.id());
        tokio::spawn(tell(process, teller));
        Ok(running)
    }
}

async fn tell(mut process: Confined, Teller { heard, killed }: Teller) -> Option<()> {
    let (stdout, stderr) = process.pipes().ok()?;
    let output = stream::select(lines(stdout).map(Heard::Out), lines(stderr).map(Heard::Err));
    // Bubblewrap's first process holds the pipes, and is the last to die.
    let mut all_told = std::pin::pin!(output.for_each(|line| heard.send(Ok(line)).map(drop)));
    tokio::select! {
        () = &mut all_told => {}
        _ = killed => {
            process.kill();
            all_told.await;
        }
    }
    heard.send(process.child.wait().await.map(|status| Heard::Exit(status.code())).map_err(Into::into)).await.ok()
}

fn lines(pipe: impl AsyncRead + Unpin) -> impl Stream<Item = String> {
    stream::unfold(BufReader::new(pipe), |mut reader| async {
        let mut line = Vec::new();
        (&mut reader).take(MAX_LINE_BYTES).read_until(b'\n', &mut line).await.ok().filter(|length| *length > 0)?;
        Some((String::from_utf8_lossy(&line).into_owned(), reader))
    })
}
