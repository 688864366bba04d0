//! Websockets. Each client reads at its own pace, and one that falls behind catches up from the store, so no
//! client holds up the writer.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use axum::extract::ws::{CloseFrame, Message, Utf8Bytes, WebSocket, WebSocketUpgrade, close_code};
use axum::extract::{Path, Query, State};
use axum::response::Response;
use axum::routing::get;
use axum::{Extension, Router};
use conclave_protocol::{SessionId, Update};
use serde::{Deserialize, Serialize};
use tokio::sync::broadcast::error::RecvError;

use super::access::Login;
use crate::hub::Hub;

/// Often enough for proxies that cut idle links, and for a page to notice a dead one.
const HEARTBEAT: Duration = Duration::from_secs(15);
/// A browser gets a transcript no faster than it can draw it.
const FRAME: Duration = Duration::from_millis(100);
const MOST_BEHIND: u64 = 256 << 10;
const SEND_LIMIT: Duration = Duration::from_secs(30);

pub fn routes() -> Router<Arc<Hub>> {
    Router::new()
        .route("/api/v1/live", get(events))
        .route("/api/v1/sessions/{id}/live", get(transcript))
        .route("/api/v1/locks/{name}", get(lock))
}

#[derive(Deserialize)]
struct Resume<T> {
    after: T,
    /// The reader wants the end, and would rather skip than fall behind.
    #[serde(default)]
    skips: bool,
}

/// Clients only listen, so they need little buffer.
fn listen_only(upgrade: WebSocketUpgrade) -> WebSocketUpgrade {
    upgrade.read_buffer_size(1024).max_message_size(1024)
}

async fn events(
    State(hub): State<Arc<Hub>>,
    Extension(login): Extension<Login>,
    Query(resume): Query<Resume<i64>>,
    upgrade: WebSocketUpgrade,
) -> Response {
    listen_only(upgrade)
        .on_upgrade(async move |socket| login.while_it_lasts(send_events(&hub, Client(socket), resume.after)).await)
}

async fn send_events(hub: &Hub, mut client: Client, mut sent: i64) -> Result<()> {
    loop {
        // Subscribed first, so that nothing falls between the store and the feed.
        let mut feed = hub.engine.subscribe();
        while let update @ Update { seq: 1.., .. } = hub.store.events_after(sent).await? {
            sent = update.seq;
            client.send_json(&update).await?;
        }
        client.send_json(&Update { seq: sent, events: Vec::new() }).await?;
        loop {
            match client.wait_for(feed.recv()).await? {
                Some(Ok(published)) if published.seq > sent => {
                    sent = published.seq;
                    client.send(published.json).await?;
                }
                Some(Ok(_)) => {}
                Some(Err(RecvError::Lagged(_))) => break,
                Some(Err(RecvError::Closed)) => return Ok(()),
                None => client.send_json(&Update { seq: sent, events: Vec::new() }).await?,
            }
        }
    }
}

async fn transcript(
    State(hub): State<Arc<Hub>>,
    Extension(login): Extension<Login>,
    Path(session): Path<SessionId>,
    Query(resume): Query<Resume<u64>>,
    upgrade: WebSocketUpgrade,
) -> Response {
    listen_only(upgrade).on_upgrade(async move |socket| {
        login.while_it_lasts(send_transcript(&hub, Client(socket), session, resume)).await
    })
}

async fn send_transcript(hub: &Hub, mut client: Client, session: SessionId, resume: Resume<u64>) -> Result<()> {
    let mut sent = resume.after;
    let mut grew = hub.transcripts.follow(session);
    if hub.engine.state().session(session).is_none() {
        hub.transcripts.close(session);
    }
    let mut is_complete = false;
    loop {
        let page = match resume.skips && hub.transcripts.length(session) > sent.saturating_add(MOST_BEHIND) {
            true => hub.transcripts.page_before(session, None)?,
            false => hub.transcripts.page_from(session, sent)?,
        };
        let moved = page.end > sent;
        sent = sent.max(page.end);
        if moved {
            client.send_json(&page).await?;
            if resume.skips {
                tokio::time::sleep(FRAME).await;
            }
        } else if is_complete {
            return Ok(client
                .0
                .send(Message::Close(Some(CloseFrame { code: close_code::NORMAL, reason: "complete".into() })))
                .await?);
        } else {
            match client.wait_for(grew.changed()).await? {
                Some(changed) => is_complete = changed.is_err(),
                None => client.send_json(&page).await?,
            }
        }
    }
}

/// Says one word when the lock is granted, and closes when the lease is up. The name is in hex.
async fn lock(State(hub): State<Arc<Hub>>, Path(name): Path<String>, upgrade: WebSocketUpgrade) -> Response {
    let name = String::from_utf8_lossy(&hex::decode(name).unwrap_or_default()).into_owned();
    listen_only(upgrade).on_upgrade(async move |socket| {
        let mut client = Client(socket);
        let Some(_held) = client.unless_gone(hub.locks.take(&name)).await else { return };
        client.send("granted".into()).await.ok();
        client.unless_gone(tokio::time::sleep(crate::clock::minutes(hub.engine.state().config.pace.lock_min))).await;
    })
}

struct Client(WebSocket);

impl Client {
    async fn send(&mut self, json: Utf8Bytes) -> Result<()> {
        Ok(tokio::time::timeout(SEND_LIMIT, self.0.send(Message::Text(json))).await??)
    }

    async fn send_json(&mut self, value: &impl Serialize) -> Result<()> {
        self.send(serde_json::to_string(value)?.into()).await
    }

    async fn unless_gone<T>(&mut self, work: impl Future<Output = T>) -> Option<T> {
        let gone = async { while self.0.recv().await.is_some_and(|message| message.is_ok()) {} };
        tokio::select! {
            done = work => Some(done),
            () = gone => None,
        }
    }

    /// `None` when it is time for a heartbeat, and an error when the client has gone.
    async fn wait_for<T>(&mut self, news: impl Future<Output = T>) -> Result<Option<T>> {
        Ok(self.unless_gone(tokio::time::timeout(HEARTBEAT, news)).await.context("the client has gone")?.ok())
    }
}
