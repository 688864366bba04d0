//! The hidden command `conclave guest`: the engine's hands on another machine, for as long as its input lasts.

use std::fs::{self, DirBuilder, File};
use std::net::Ipv4Addr;
use std::os::unix::fs::DirBuilderExt;
use std::path::PathBuf;
use std::process::Stdio;
use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, ensure};
use futures_util::StreamExt;
use serde::Serialize;
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream, UnixListener};
use tokio::process::{Child, Command};
use tokio::task::JoinSet;
use tokio_yamux::{Control, Session, StreamHandle};

use super::wire::{self, Arrival, Machine, Request};
use crate::git::Mirror;
use crate::project::{Project, expand_home};
use crate::sandbox::{self, Heard, Place, Running, Sandbox};

struct Lodging {
    sandbox: Sandbox,
    mirror: Mirror,
    root: PathBuf,
    socket_folder: tempfile::TempDir,
    _slot: File,
}

struct Guest {
    lodging: OnceLock<Lodging>,
    engine: Control,
}

pub async fn serve() -> Result<()> {
    println!("{}{}", wire::GREETING, wire::VERSION);
    let mut session =
        Session::new_server(tokio::io::join(tokio::io::stdin(), tokio::io::stdout()), wire::multiplexing());
    let (guest, mut requests) =
        (Arc::new(Guest { lodging: OnceLock::new(), engine: session.control() }), JoinSet::new());
    while let Some(Ok(stream)) = session.next().await {
        requests.spawn(guest.clone().answer(stream));
        while requests.try_join_next().is_some() {}
    }
    requests.shutdown().await;
    if let Some(Lodging { sandbox, root, socket_folder, .. }) = guest.lodging.get() {
        for folder in [&sandbox.places().join("builds"), root, socket_folder.path()] {
            sandbox::remove(folder).await;
        }
    }
    // The thread that reads the input may never return.
    std::process::exit(0)
}

async fn reply<T: Serialize>(stream: &mut StreamHandle, result: Result<T>) -> Result<()> {
    wire::send(stream, &result.map_err(|error| format!("{error:#}"))).await
}

impl Guest {
    async fn answer(self: Arc<Self>, mut stream: StreamHandle) -> Result<()> {
        let stream = &mut stream;
        match (wire::receive(stream).await?, self.lodging.get()) {
            (Request::Arrive(arrival), _) => reply(stream, self.arrive(arrival).await).await?,
            (Request::Connect(port), _) => super::link::splice(stream, port).await?,
            (_, None) => reply::<()>(stream, Err(anyhow::anyhow!("it has not arrived"))).await?,
            (Request::Chore(chore), _) => reply(stream, chore.perform().await).await?,
            (Request::Run { place, launch, limit, max_bytes }, Some(Lodging { sandbox, .. })) => {
                let place = Place::here(place);
                let mut ran = tokio::select! {
                    ran = sandbox.run(&place, launch, limit, max_bytes) => ran,
                    _ = stream.read_u8() => return Ok(()),
                };
                let stdout = ran.as_mut().map(|ran| std::mem::take(&mut ran.stdout)).unwrap_or_default();
                reply(stream, ran).await?;
                wire::send_bytes(stream, &stdout).await?;
            }
            (Request::Start { place, launch, input }, Some(Lodging { sandbox, .. })) => {
                match sandbox.start(&Place::here(place), launch, input).await {
                    Ok(running) => relay(running, stream).await?,
                    Err(error) => reply::<()>(stream, Err(error)).await?,
                }
            }
            (Request::Commits, Some(Lodging { mirror, .. })) => {
                let latest = mirror.git().args([
                    "for-each-ref",
                    "--sort=-committerdate",
                    "--count=100",
                    "--format=%(objectname)",
                ]);
                reply(stream, latest.text().await).await?;
            }
            (Request::Pack { commit, shallow }, Some(Lodging { mirror, .. })) => {
                let taken = async {
                    shallow.map(|commits| fs::write(mirror.path().join("shallow"), commits)).transpose()?;
                    feed(stream, mirror.git().args(["index-pack", "--stdin"]).spawn()?).await?;
                    // Not `update-ref`, which fails where another guest is writing the same one.
                    Ok(fs::write(mirror.path().join(format!("refs/tags/{commit}")), format!("{commit}\n"))?)
                };
                let taken = taken.await;
                reply(stream, taken).await?;
            }
            (Request::Files, Some(Lodging { root, .. })) => {
                let tar = Command::new("tar")
                    .args(["-xf", "-", "-C"])
                    .arg(root)
                    .stdin(Stdio::piped())
                    .stderr(Stdio::piped())
                    .spawn();
                let taken = async { feed(stream, tar?).await }.await;
                reply(stream, taken).await?;
            }
        }
        Ok(stream.shutdown().await?)
    }

    async fn arrive(
        &self,
        Arrival { folder, slot, sandbox: kind, identity, ignore_rules }: Arrival,
    ) -> Result<Machine> {
        let folder = std::path::absolute(expand_home(&folder))?;
        let (private, root) = (folder.join(&slot), folder.join(&slot).join("repo"));
        DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(&private)
            .with_context(|| format!("cannot create {}", private.display()))?;
        let hold = async |path: PathBuf| {
            let file = File::create(path)?;
            anyhow::Ok(tokio::task::spawn_blocking(move || file.lock().map(|()| file)).await??)
        };
        // An earlier guest whose link fell silent has this until it has ended its commands.
        let slot = hold(private.join("lock")).await?;
        let making = hold(folder.join("lock")).await?;
        let mirror = Mirror::at(folder.join("mirror"), identity.clone())?;
        drop(making);
        let (port, socket_folder) = self.open_tunnel().await?;
        let project = Project { git_dir: root.join(".git"), root: root.clone(), private };
        let sandbox = Sandbox::new(&project, &mirror, identity, &ignore_rules, (port, socket_folder.path().into()))?;
        let confinement = sandbox.choose(kind).await?;
        sandbox.adopt(confinement)?;
        for folder in [&sandbox.places().join("builds"), &root] {
            sandbox::remove(folder).await;
            fs::create_dir_all(folder)?;
        }
        let (places, name) = (sandbox.places(), std::env::var("SLURMD_NODENAME").ok());
        let name = name.unwrap_or(rustix::system::uname().nodename().to_string_lossy().into());
        self.lodging.get_or_init(|| Lodging { sandbox, mirror, root, socket_folder, _slot: slot });
        Ok(Machine { places, port, confinement, name, hardware: hardware().await })
    }

    /// A port and a socket that both lead to the engine, which still asks each caller for its token.
    async fn open_tunnel(&self) -> Result<(u16, tempfile::TempDir)> {
        let folder = tempfile::Builder::new().prefix("conclave-").tempdir_in("/tmp")?;
        let (tcp, unix) =
            (TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?, UnixListener::bind(folder.path().join("socket"))?);
        let (port, engine) = (tcp.local_addr()?.port(), self.engine.clone());
        tokio::spawn(async move {
            loop {
                tokio::select! {
                    Ok((caller, _)) = tcp.accept() => tokio::spawn(carry(without_delay(caller), engine.clone())),
                    Ok((caller, _)) = unix.accept() => tokio::spawn(carry(caller, engine.clone())),
                    else => return,
                };
            }
        });
        Ok((port, folder))
    }
}

fn without_delay(stream: TcpStream) -> TcpStream {
    stream.set_nodelay(true).ok();
    stream
}

async fn carry(mut caller: impl AsyncRead + AsyncWrite + Unpin, mut engine: Control) -> Result<()> {
    tokio::io::copy_bidirectional(&mut caller, &mut engine.open_stream().await?).await?;
    Ok(())
}

/// Any byte from the engine kills the command.
async fn relay(mut running: Running, stream: &mut StreamHandle) -> Result<()> {
    let mut is_killed = false;
    loop {
        tokio::select! {
            heard = running.next() => {
                let is_last = matches!(heard, Ok(Heard::Exit(_)) | Err(_));
                reply(stream, heard).await?;
                if is_last {
                    return Ok(());
                }
            }
            _ = stream.read_u8(), if !is_killed => {
                running.kill();
                is_killed = true;
            }
        }
    }
}

async fn feed(stream: &mut StreamHandle, mut child: Child) -> Result<()> {
    let copied = tokio::io::copy(stream, &mut child.stdin.take().context("it has no input")?).await;
    let output = child.wait_with_output().await?;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(copied.map(drop)?)
}

async fn hardware() -> String {
    let info = fs::read_to_string("/proc/cpuinfo").unwrap_or_default();
    let cpu = info.lines().find(|line| line.starts_with("model name")).and_then(|line| line.split_once(':'));
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let gpus = Command::new("nvidia-smi")
        .args(["--query-gpu=name", "--format=csv,noheader"])
        .stdin(Stdio::null())
        .output()
        .await;
    let gpus = gpus.ok().filter(|output| output.status.success()).map(|output| output.stdout).unwrap_or_default();
    let gpus: String = String::from_utf8_lossy(&gpus).lines().map(|name| format!(", {name}")).collect();
    format!("{cores} × {}{gpus}", cpu.map_or(std::env::consts::ARCH, |(_, name)| name.trim()))
}
