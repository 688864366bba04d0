//! Talks to a running server.

use anyhow::{Context, Result, bail};
use conclave_protocol::{Action, Done, Problem, Snapshot, Update};
use futures_util::StreamExt;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::{MaybeTlsStream, WebSocketStream};

use crate::daemon::{Address, Home};

#[derive(Debug, thiserror::Error)]
#[error("{1}")]
pub struct Refused(pub reqwest::StatusCode, pub String);

pub struct Client {
    address: Address,
    http: reqwest::Client,
}

/// Loopback needs no certificates, and loading the system's would take longer than the call.
pub fn loopback() -> Result<reqwest::Client> {
    Ok(reqwest::Client::builder().no_proxy().tls_certs_only([]).build()?)
}

impl Client {
    pub fn new(address: Address) -> Result<Self> {
        Ok(Self { address, http: loopback()? })
    }

    pub fn url(&self) -> &str {
        &self.address.url
    }

    async fn call<T: DeserializeOwned>(&self, request: reqwest::RequestBuilder) -> Result<T> {
        let unreachable = || format!("The server at {} does not answer", self.url());
        let response = request.bearer_auth(&self.address.token).send().await.with_context(unreachable)?;
        if !response.status().is_success() {
            let status = response.status();
            bail!(Refused(
                status,
                response.json::<Problem>().await.map_or(status.to_string(), |problem| problem.error)
            ));
        }
        Ok(response.json().await?)
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.call(self.http.get(format!("{}/api/v1/{path}", self.url()))).await
    }

    pub async fn post<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.call(self.http.post(format!("{}/api/v1/{path}", self.url()))).await
    }

    pub async fn send<T: DeserializeOwned>(&self, path: &str, body: &impl serde::Serialize) -> Result<T> {
        self.call(self.http.post(format!("{}/api/v1/{path}", self.url())).json(body)).await
    }

    pub async fn act(&self, action: &Action) -> Result<Done> {
        // Whoever posts from a terminal may read the file next.
        let is_on_the_board = matches!(action, Action::Post { .. } | Action::Ping { .. } | Action::Release { .. });
        self.send(if is_on_the_board { "actions?sync=true" } else { "actions" }, action).await
    }

    /// The server may be gone before its answer is out.
    pub async fn shut_down(&self, home: &Home) -> Result<()> {
        self.post::<Value>("shutdown").await.ok();
        home.until_stopped().await
    }

    pub async fn login_link(&self) -> Result<String> {
        Ok(self.post::<Value>("logins").await?["url"].as_str().context("the server gave no link")?.to_owned())
    }

    pub async fn socket(&self, path: &str) -> Result<WebSocketStream<MaybeTlsStream<tokio::net::TcpStream>>> {
        let mut request = format!("{}/api/v1/{path}", self.url().replacen("http", "ws", 1)).into_client_request()?;
        request.headers_mut().insert("authorization", format!("Bearer {}", self.address.token).parse()?);
        Ok(tokio_tungstenite::connect_async(request).await?.0)
    }

    /// Passes each message of a websocket to `take` until that gives something, or the server closes it.
    pub async fn listen<M: DeserializeOwned, T>(
        &self,
        path: &str,
        mut take: impl FnMut(M) -> Option<T>,
    ) -> Result<Option<T>> {
        let mut socket = self.socket(path).await?;
        while let Some(Ok(message)) = socket.next().await {
            if message.is_text()
                && let Some(found) = take(serde_json::from_slice(&message.into_data())?)
            {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    /// Follows the run until `done` holds.
    pub async fn until(&self, mut done: impl FnMut(&Snapshot) -> bool) -> Result<Snapshot> {
        let mut snapshot: Snapshot = self.get("snapshot").await?;
        if !done(&snapshot) {
            let path = format!("live?after={}", snapshot.seq);
            let take = |update: Update| {
                snapshot.apply(update);
                done(&snapshot).then_some(())
            };
            self.listen(&path, take)
                .await?
                .context("The server stopped. `conclave open` starts it, and the run goes on.")?;
        }
        Ok(snapshot)
    }
}
