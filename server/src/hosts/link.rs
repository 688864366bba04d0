//! The pipe to a guest, through ssh, Slurm or any other command that passes its input and output on.

use std::net::Ipv4Addr;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use conclave_protocol::show;
use futures_util::StreamExt;
use rustix::process::{Pid, Signal, kill_process_group};
use serde::de::DeserializeOwned;
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpStream;
use tokio::process::{Child, ChildStderr, Command};
use tokio::sync::watch;
use tokio::task::{JoinHandle, JoinSet};
use tokio_yamux::{Control, Session, StreamHandle};

use super::wire::{self, Request};
use crate::secrets;

const COMPLAINT_LINES: usize = 3;
/// For a guest to clear up, and then for Slurm to give its job back.
const GRACE: Duration = Duration::from_secs(3);

/// A host could not be reached, or went away. That says nothing about the work.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Lost(pub String);

pub struct Link {
    control: Control,
    /// Why it is gone, once it is.
    gone: watch::Receiver<Option<String>>,
    _pump: JoinSet<()>,
}

/// The command that carries a link. It is ended some time after this is dropped.
struct Carrier {
    child: Option<Child>,
    complaints: JoinHandle<String>,
    grace: Duration,
}

/// A shell there. It is given its script as input, since one prefix parses its arguments again and another does not.
pub fn shell(prefix: &[String]) -> Command {
    let mut command = Command::new(prefix.first().map_or("bash", String::as_str));
    if !prefix.is_empty() {
        command.args(&prefix[1..]).args(["bash", "-l"]);
    }
    for (name, _) in
        std::env::vars_os().filter(|(_, value)| value.to_str().is_some_and(|value| secrets::hide(value) != value))
    {
        command.env_remove(name);
    }
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).current_dir("/").process_group(0);
    command
}

/// A word for a shell, in which a leading `~` still means the home folder.
pub fn path_word(path: &str) -> Result<String> {
    Ok(match path.strip_prefix("~/").or((path == "~").then_some("")) {
        Some(rest) => format!("~/{}", shlex::try_quote(rest)?),
        None => shlex::try_quote(path)?.into(),
    })
}

pub fn guest_script(program: Option<&str>) -> Result<String> {
    Ok(format!("PATH=$PATH:~/.local/bin; exec {} guest\n", path_word(program.unwrap_or("conclave"))?))
}

/// Joins a stream to a port of this machine.
pub async fn splice(stream: &mut StreamHandle, port: u16) -> Result<()> {
    let mut connection = TcpStream::connect((Ipv4Addr::LOCALHOST, port)).await?;
    connection.set_nodelay(true)?;
    Ok(tokio::io::copy_bidirectional(stream, &mut connection).await.map(drop)?)
}

impl Link {
    /// Streams that the guest opens lead to `engine_port`, and nowhere else.
    pub async fn open(prefix: &[String], script: &str, engine_port: Option<u16>) -> Result<Self> {
        let mut child = shell(prefix)
            .spawn()
            .map_err(|error| Lost(format!("cannot run {}: {error}", prefix.first().map_or("bash", |it| it))))?;
        let ((mut input, output), errors) =
            child.stdin.take().zip(child.stdout.take()).zip(child.stderr.take()).context("it has no pipes")?;
        let mut carrier =
            Carrier { child: Some(child), complaints: tokio::spawn(last_lines(errors)), grace: Duration::ZERO };
        input.write_all(script.as_bytes()).await.ok();
        let (mut output, mut line, mut said) = (BufReader::new(output), Vec::new(), String::new());
        let version = loop {
            if (&mut output).take(4096).read_until(b'\n', &mut line).await? == 0 {
                bail!(Lost(format!(
                    "`{}` did not reach Conclave there: {}",
                    prefix.first().map_or("bash", |it| it),
                    carrier.cause(&said).await
                )));
            }
            said = String::from_utf8_lossy(&std::mem::take(&mut line)).trim().into();
            if let Some((_, version)) = said.split_once(wire::GREETING) {
                break version;
            }
        };
        ensure!(
            version == wire::VERSION,
            "it has Conclave {version}, and this is {}. Install the same on both",
            wire::VERSION
        );
        carrier.grace = GRACE;
        let mut session = Session::new_client(tokio::io::join(output, input), wire::multiplexing());
        let (control, (going, gone), mut pump) = (session.control(), watch::channel(None), JoinSet::new());
        pump.spawn(async move {
            while let Some(Ok(mut stream)) = session.next().await {
                engine_port.map(|port| tokio::spawn(async move { splice(&mut stream, port).await }));
            }
            drop(session);
            going.send_replace(Some(carrier.cause("").await));
        });
        Ok(Self { control, gone, _pump: pump })
    }

    /// Resolves when it is lost or dropped.
    pub fn gone(&self) -> impl Future<Output = Lost> + use<> {
        let mut gone = self.gone.clone();
        async move { Lost(gone.wait_for(Option::is_some).await.ok().and_then(|cause| cause.clone()).unwrap_or_default()) }
    }

    /// Any failure of the link itself is [`Lost`], with the carrier's reason if that comes soon.
    pub async fn over<T>(&self, exchange: impl Future<Output = Result<T>>) -> Result<T> {
        tokio::select! {
            biased;
            result = exchange => match result {
                Ok(value) => Ok(value),
                Err(error) => bail!(tokio::time::timeout(2 * GRACE, self.gone()).await.unwrap_or(Lost(format!("{error:#}")))),
            },
            lost = self.gone() => bail!(lost),
        }
    }

    pub async fn request(&self, request: &Request) -> Result<StreamHandle> {
        let opened = async {
            let mut stream = self.control.clone().open_stream().await?;
            wire::send(&mut stream, request).await.map(|()| stream)
        };
        self.over(opened).await
    }

    pub async fn reply<T: DeserializeOwned>(&self, stream: &mut StreamHandle) -> Result<T> {
        self.over(wire::receive::<Result<T, String>>(stream)).await?.map_err(anyhow::Error::msg)
    }
}

async fn last_lines(errors: ChildStderr) -> String {
    let (mut lines, mut last) = (BufReader::new(errors).lines(), std::collections::VecDeque::new());
    while let Ok(Some(line)) = lines.next_line().await {
        last.push_back(show::clip(&line, 200));
        last.drain(..last.len().saturating_sub(COMPLAINT_LINES));
    }
    Vec::from(last).join(" ")
}

impl Carrier {
    /// Its own last words, or else the last line that it passed on.
    async fn cause(&mut self, said: &str) -> String {
        let complaint =
            tokio::time::timeout(GRACE, &mut self.complaints).await.ok().and_then(Result::ok).unwrap_or_default();
        let words = show::one_line(&secrets::hide(&format!("{said} {complaint}")));
        if words.is_empty() { "the connection has dropped".into() } else { words }
    }
}

impl Drop for Carrier {
    fn drop(&mut self) {
        let Some((mut child, mut grace)) = self.child.take().zip(Some(self.grace)) else { return };
        tokio::spawn(async move {
            for signal in [Signal::TERM, Signal::KILL] {
                tokio::time::timeout(std::mem::replace(&mut grace, GRACE), child.wait()).await.ok();
                child.id().and_then(|id| Pid::from_raw(id as i32)).map(|group| kill_process_group(group, signal));
            }
        });
    }
}
