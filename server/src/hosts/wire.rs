//! What the engine and its guest say to each other. Each request has a stream of its own, and closing that cancels it.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use conclave_engine::config::SandboxKind;
use conclave_protocol::{Confinement, Oid};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt};

use crate::git::Identity;
use crate::sandbox::{Chore, Launch};

/// The guest's first line. A login script may print others before it.
pub const GREETING: &str = "conclave guest ";
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
const MAX_FRAME_BYTES: u64 = 513 << 20;

#[derive(Serialize, Deserialize)]
pub enum Request {
    Arrive(Arrival),
    Run {
        place: PathBuf,
        launch: Launch,
        limit: Duration,
        max_bytes: usize,
    },
    Start {
        place: PathBuf,
        launch: Launch,
        input: String,
    },
    Chore(Chore),
    /// Asks for the commits that it was sent last.
    Commits,
    /// A pack follows.
    Pack {
        commit: Oid,
        shallow: Option<String>,
    },
    /// A tar archive follows.
    Files,
    /// The rest of the stream is a connection to this port there.
    Connect(u16),
}

#[derive(Serialize, Deserialize)]
pub struct Arrival {
    /// This repository's folder there.
    pub folder: String,
    /// Only one guest at a time has a slot.
    pub slot: String,
    pub sandbox: SandboxKind,
    pub identity: Identity,
    pub ignore_rules: String,
}

#[derive(Serialize, Deserialize)]
pub struct Machine {
    pub places: PathBuf,
    /// Where the engine is reached from there.
    pub port: u16,
    pub confinement: Confinement,
    pub name: String,
    pub hardware: String,
}

/// Either side hangs up when a ping has gone unanswered for 30 s.
pub fn multiplexing() -> tokio_yamux::Config {
    tokio_yamux::Config {
        keepalive_interval: Duration::from_secs(5),
        max_stream_window_size: 4 << 20,
        ..Default::default()
    }
}

pub async fn send_bytes(stream: &mut (impl AsyncWrite + Unpin), bytes: &[u8]) -> Result<()> {
    Ok(stream.write_all(&[&(bytes.len() as u64).to_be_bytes(), bytes].concat()).await?)
}

pub async fn send(stream: &mut (impl AsyncWrite + Unpin), value: &impl Serialize) -> Result<()> {
    send_bytes(stream, &serde_json::to_vec(value)?).await
}

pub async fn receive_bytes(stream: &mut (impl AsyncRead + Unpin)) -> Result<Vec<u8>> {
    let length = stream.read_u64().await?;
    ensure!(length <= MAX_FRAME_BYTES, "a message is too long");
    let mut bytes = vec![0; length as usize];
    stream.read_exact(&mut bytes).await?;
    Ok(bytes)
}

pub async fn receive<T: DeserializeOwned>(stream: &mut (impl AsyncRead + Unpin)) -> Result<T> {
    Ok(serde_json::from_slice(&receive_bytes(stream).await?)?)
}
