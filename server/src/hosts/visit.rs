//! One session's or one job's time on a host: a guest, in an allocation where the host is a cluster.

use std::collections::HashSet;
use std::path::Path;
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use conclave_protocol::Oid;
use serde::de::DeserializeOwned;
use tokio::io::AsyncWriteExt;
use tokio::process::Child;
use tokio::sync::{Mutex, OnceCell, watch};

use super::link::Link;
use super::wire::{self, Machine, Request};
use crate::git::Mirror;
use crate::sandbox::{Heard, Launch, Place, Ran, Running, Teller};

pub struct Visit {
    /// The host's name, and then that of its node.
    pub label: String,
    pub machine: Machine,
    link: Link,
    commits: Mutex<HashSet<Oid>>,
    files: OnceCell<()>,
    _job: Option<watch::Receiver<String>>,
}

impl Visit {
    pub(super) fn new(host: &str, machine: Machine, link: Link, job: Option<watch::Receiver<String>>) -> Self {
        let label = format!("{host} ({})", machine.name);
        Self { label, machine, link, commits: Mutex::default(), files: OnceCell::new(), _job: job }
    }

    pub async fn ask<T: DeserializeOwned>(&self, request: &Request) -> Result<T> {
        self.link.reply(&mut self.link.request(request).await?).await
    }

    /// It is timed there. Only the guest's own report of its end counts as one.
    pub async fn run(&self, place: &Place, launch: Launch, limit: Duration, max_bytes: usize) -> Result<Ran> {
        let mut stream =
            self.link.request(&Request::Run { place: place.path.clone(), launch, limit, max_bytes }).await?;
        let ran = self.link.reply(&mut stream).await?;
        Ok(Ran { stdout: self.link.over(wire::receive_bytes(&mut stream)).await?, ..ran })
    }

    pub async fn start(self: &Arc<Self>, place: &Place, launch: Launch, input: String) -> Result<Running> {
        let stream = self.link.request(&Request::Start { place: place.path.clone(), launch, input }).await?;
        let (visit, (running, Teller { heard, killed })) = (self.clone(), Running::new(None));
        let (mut from_there, mut to_there) = tokio::io::split(stream);
        tokio::spawn(async move {
            let pass_on = async {
                loop {
                    let next = visit.link.over(wire::receive::<Result<Heard, String>>(&mut from_there)).await;
                    let next = next.and_then(|next| next.map_err(anyhow::Error::msg));
                    let is_last = matches!(next, Ok(Heard::Exit(_)) | Err(_));
                    if heard.send(next).await.is_err() || is_last {
                        return;
                    }
                }
            };
            let kill = async {
                killed.await.ok();
                to_there.write_u8(0).await.ok();
                heard.closed().await;
            };
            tokio::select! {
                () = pass_on => {}
                () = kill => {}
            }
        });
        Ok(running)
    }

    /// Sends what the host lacks of a commit and of its submodules.
    pub async fn bring(&self, mirror: &Mirror, commit: &Oid) -> Result<()> {
        let (mut brought, mut unsent) = (self.commits.lock().await, vec![commit.clone()]);
        while let Some(commit) = unsent.pop() {
            if brought.contains(&commit) {
                continue;
            }
            let (listed, top) = (self.ask::<String>(&Request::Commits).await?, commit.clone());
            let look = move |objects: &crate::git::Objects| {
                let there: Vec<_> = listed.lines().map(|id| Oid(id.into())).filter(|id| objects.has(id)).collect();
                Ok((
                    there,
                    objects
                        .submodules(&top)?
                        .into_iter()
                        .map(|(_, id)| id)
                        .filter(|id| objects.has(id))
                        .collect::<Vec<_>>(),
                ))
            };
            let (there, submodules) = mirror.with(look).await?;
            if !there.contains(&commit) {
                let mut pack = mirror.git().args(["pack-objects", "--quiet", "--revs", "--stdout"]).spawn()?;
                let revisions = there.iter().fold(format!("{commit}\n"), |all, id| format!("{all}^{id}\n"));
                pack.stdin.take().context("git has no input")?.write_all(revisions.as_bytes()).await?;
                let shallow = std::fs::read_to_string(mirror.path().join("shallow")).ok();
                self.upload(&Request::Pack { commit: commit.clone(), shallow }, pack).await?;
            }
            unsent.extend(submodules);
            brought.insert(commit);
        }
        Ok(())
    }

    /// The ignored files that checkouts need. They are deleted there when the visit ends.
    pub async fn bring_files(&self, root: &Path, paths: &[&str]) -> Result<()> {
        let send = async || {
            let mut tar = tokio::process::Command::new("tar");
            tar.args(["-chf", "-", "--"]).args(paths).current_dir(root).stdout(Stdio::piped()).stderr(Stdio::piped());
            self.upload(&Request::Files, tar.kill_on_drop(true).spawn()?).await
        };
        self.files.get_or_try_init(send).await.copied()
    }

    async fn upload(&self, request: &Request, mut source: Child) -> Result<()> {
        let (mut stream, mut output) =
            (self.link.request(request).await?, source.stdout.take().context("it has no output")?);
        // Where the guest has stopped reading, its reply says why.
        self.link
            .over(async { Ok(tokio::io::copy(&mut output, &mut stream).await.and(stream.shutdown().await).ok()) })
            .await?;
        drop(output);
        self.link.reply::<()>(&mut stream).await?;
        let ended = source.wait_with_output().await?;
        ensure!(ended.status.success(), "{}", String::from_utf8_lossy(&ended.stderr).trim());
        Ok(())
    }
}
