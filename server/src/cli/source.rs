//! Where a command that only reads gets the run from: the server, or with none running, its files.

use anyhow::Result;
use conclave_protocol::Snapshot;
use serde_json::Value;

use super::server::{require_something_to_serve, seat_address};
use crate::client::Client;
use crate::daemon::Home;
use crate::project::Project;
use crate::status::{self, BoardLine, BoardQuery};
use crate::store::{self, Store};

pub enum Source {
    Server(Client),
    Files(Project, Store),
}

impl Source {
    pub async fn find() -> Result<Self> {
        if let Some(address) = seat_address() {
            return Client::new(address).map(Self::Server);
        }
        let project = Project::require().await?;
        let home = Home::of(&project);
        if let Some(address) = home.running() {
            return Client::new(address).map(Self::Server);
        }
        require_something_to_serve(&project)?;
        // Only a server can take in the board that conclave-team has left.
        if !project.private.join(store::FILE).exists() && crate::coord::has_lines(&project) {
            let client = Client::new(home.ensure_running().await?)?;
            client.shut_down(&home).await?;
        }
        let store = Store::read(&project.private).await?;
        Ok(Self::Files(project, store))
    }

    pub async fn snapshot(&self) -> Result<Snapshot> {
        match self {
            Self::Server(client) => client.get("snapshot").await,
            Self::Files(_, store) => store.snapshot().await,
        }
    }

    pub async fn status(&self) -> Result<Value> {
        match self {
            Self::Server(client) => client.get("status").await,
            Self::Files(project, store) => Ok(serde_json::to_value(status::status(project, store, None).await?)?),
        }
    }

    pub async fn board(&self, query: BoardQuery) -> Result<Vec<BoardLine>> {
        match self {
            Self::Server(client) => client.get(&format!("board?{}", serde_urlencoded::to_string(query)?)).await,
            Self::Files(_, store) => status::board(store, &store.snapshot().await?.run, query).await,
        }
    }
}

pub async fn read_store() -> Result<Store> {
    Store::read(&Project::require().await?.private).await
}
