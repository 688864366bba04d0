//! All model traffic passes here. The gateway holds the real keys, reserves each call's worst case before it
//! forwards it, and charges what the provider's reply says. It also meets the provider's limits first, so that no
//! CLI spends minutes on retries.

mod fees;
mod logins;
mod protocols;
mod trouble;
mod upstream;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderMap, Method, StatusCode, Uri, header};
use axum::response::{IntoResponse, Response};
use conclave_engine::{Admission, Command, Reply, Settlement, Trouble};
use conclave_protocol::{Basis, CallId, LimitKind};
use futures_util::stream;
use serde_json::json;
use tokio::sync::{mpsc, oneshot};

pub use self::logins::{Logins, stored as stored_login};
use self::protocols::Priced;
pub use self::protocols::Protocol;
pub use self::upstream::Upstream;
use crate::agents::Occupant;
use crate::hub::Hub;
use crate::{clock, secrets};

const MAX_REQUEST_BYTES: usize = 32 << 20;
const MAX_REPLY_BYTES: usize = 128 << 20;
/// A hiccup is not worth a session, so a call is tried again after each of these before a limit is declared.
const QUICK_RETRIES_S: [f64; 2] = [0.5, 2.0];
const LONGEST_QUICK_RETRY_S: f64 = 3.0;

pub fn routes(hub: Arc<Hub>) -> Router {
    Router::new().fallback(forward).layer(DefaultBodyLimit::max(MAX_REQUEST_BYTES)).with_state(hub)
}

struct Call {
    hub: Arc<Hub>,
    occupant: Arc<Occupant>,
    method: Method,
    path: String,
    headers: HeaderMap,
    body: Bytes,
    /// Absent for a call that is free.
    priced: Option<Priced>,
}

enum Attempt {
    Answered(reqwest::Response),
    /// The provider turned down this one request.
    Refused(Response),
    Trouble(Trouble, Settlement),
}

async fn forward(
    State(hub): State<Arc<Hub>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    mut body: Bytes,
) -> Response {
    let keys = ["x-api-key", "authorization", "x-goog-api-key"]
        .into_iter()
        .filter_map(|name| headers.get(name)?.to_str().ok());
    let occupant = keys.filter_map(|key| hub.seats.with_token(key.trim_start_matches("Bearer "))).next();
    let Some((kind, occupant)) = occupant.and_then(|it| Some((it.upstream.as_ref()?.provider.kind, it))) else {
        return refusal(StatusCode::UNAUTHORIZED, "This key belongs to no running session with a provider.");
    };
    let priced = match protocols::examine(kind, &method, uri.path(), &mut body, &hub.engine.state().config.prices) {
        Ok(priced) => priced,
        Err(error) => return refusal(StatusCode::BAD_REQUEST, &format!("Conclave's gateway refuses this: {error}.")),
    };
    let path = uri.path_and_query().map_or("", |it| it.as_str()).into();

    // A task of its own, so that the call is settled even if the caller goes away.
    let (answer, answered) = oneshot::channel();
    tokio::spawn(Call { hub, occupant, method, path, headers, body, priced }.run(answer));
    answered.await.unwrap_or_else(|_| refusal(StatusCode::BAD_GATEWAY, "The call was dropped."))
}

impl Call {
    async fn run(self, mut answer: oneshot::Sender<Response>) {
        match self.get_through(&mut answer).await {
            Ok((id, Ok(reply))) => self.relay(id, reply, answer).await,
            Ok((_, Err(refused))) => drop(answer.send(refused)),
            // 400 is the one status that no CLI retries.
            Err(error) => drop(answer.send(refusal(StatusCode::BAD_REQUEST, &error.to_string()))),
        }
    }

    /// Tries until the provider answers, or the engine refuses the call.
    async fn get_through(
        &self,
        answer: &mut oneshot::Sender<Response>,
    ) -> Result<(Option<CallId>, Result<reqwest::Response, Response>)> {
        let upstream = self.occupant.upstream.as_ref().context("this seat has no provider")?;
        let mut quick_retries = QUICK_RETRIES_S.into_iter();
        loop {
            let id = self.reserve(upstream, answer).await?;
            let trouble = match self.attempt(upstream).await {
                Attempt::Answered(reply) => return Ok((id, Ok(reply))),
                Attempt::Refused(response) => {
                    self.settle(id, Settlement::Free).await;
                    return Ok((id, Err(response)));
                }
                Attempt::Trouble(trouble, settlement) => {
                    self.settle(id, settlement).await;
                    trouble
                }
            };
            let asked = trouble.reset.map_or(0.0, |reset| reset.seconds_since(clock::now()));
            match quick_retries.next().filter(|_| !trouble.kind.needs_the_pope() && asked <= LONGEST_QUICK_RETRY_S) {
                Some(wait) => tokio::time::sleep(Duration::from_secs_f64(wait.max(asked))).await,
                None if self.priced.is_none() => bail!("{}", trouble.cause),
                None => self.hub.engine.report(Command::Limited { provider: upstream.name.clone(), trouble }).await,
            }
        }
    }

    async fn reserve(&self, upstream: &Upstream, answer: &mut oneshot::Sender<Response>) -> Result<Option<CallId>> {
        let Some(Priced { model, worst, .. }) = &self.priced else { return Ok(None) };
        let (engine, session) = (&self.hub.engine, self.occupant.session);
        let basis = if upstream.provider.login.is_some() { Basis::Subscription } else { Basis::Billed };
        while !answer.is_closed() {
            if let Reply::Admitted(id) =
                engine.send(Command::Reserve { session, model: model.clone(), worst: *worst, basis }).await?
            {
                return Ok(Some(id));
            }
            tokio::select! {
                () = engine.until(|state| (state.admission(session) != Admission::Wait).then_some(())) => {}
                () = answer.closed() => {}
            }
        }
        bail!("the caller has gone")
    }

    async fn attempt(&self, upstream: &Upstream) -> Attempt {
        let trouble =
            |kind, error: anyhow::Error| Trouble { kind, reset: None, cause: secrets::hide(&format!("{error:#}")) };
        let request = match upstream.request(&self.hub, self.method.clone(), &self.path, &self.headers).await {
            Ok(request) => request.body(self.body.clone()),
            Err(error) => return Attempt::Trouble(trouble(LimitKind::Login, error), Settlement::Free),
        };
        match request.send().await {
            Ok(reply) if reply.status().is_success() => Attempt::Answered(reply),
            Ok(reply) => {
                let (status, headers) = (reply.status(), relayed_headers(&reply));
                let body = reply.bytes().await.unwrap_or_default();
                let status = trouble::true_status(status, &body);
                match trouble::of(status, &headers, &body) {
                    Some(trouble) => Attempt::Trouble(trouble, Settlement::Free),
                    // Some providers quote the key in their complaint.
                    None => Attempt::Refused(
                        (status, headers, secrets::hide(&String::from_utf8_lossy(&body))).into_response(),
                    ),
                }
            }
            Err(error) => {
                let was_sent = !error.is_connect() && !error.is_builder();
                let settlement = self
                    .priced
                    .as_ref()
                    .filter(|_| was_sent)
                    .map_or(Settlement::Free, |it| Settlement::CutOff(it.worst));
                Attempt::Trouble(trouble(LimitKind::Outage, error.without_url().into()), settlement)
            }
        }
    }

    /// Reads to the end even if the caller has gone, since the token counts come last.
    async fn relay(&self, id: Option<CallId>, mut reply: reqwest::Response, answer: oneshot::Sender<Response>) {
        let (chunks, mut sent) = mpsc::unbounded_channel::<reqwest::Result<Bytes>>();
        let body = Body::from_stream(stream::poll_fn(move |context| sent.poll_recv(context)));
        answer.send((reply.status(), relayed_headers(&reply), body).into_response()).ok();
        let (mut whole, mut is_whole) = (Vec::new(), true);
        while is_whole && let Some(chunk) = reply.chunk().await.transpose() {
            is_whole =
                chunk.as_ref().map(|bytes| whole.extend_from_slice(bytes)).is_ok() && whole.len() < MAX_REPLY_BYTES;
            chunks.send(chunk).ok();
        }
        // The caller need not wait for the ledger: the reservation stands until then.
        drop(chunks);
        if let Some(priced) = &self.priced {
            let settlement = priced.settlement(&whole, is_whole, &self.hub.engine.state().config.prices);
            self.settle(id, settlement).await;
        }
    }

    async fn settle(&self, id: Option<CallId>, settlement: Settlement) {
        if let Some(call) = id {
            self.hub.engine.report(Command::Settle { call, settlement }).await;
        }
    }
}

fn relayed_headers(reply: &reqwest::Response) -> HeaderMap {
    let mut headers = reply.headers().clone();
    for name in [header::CONTENT_LENGTH, header::TRANSFER_ENCODING, header::CONNECTION, header::SET_COOKIE] {
        headers.remove(name);
    }
    headers
}

/// In a shape that the clients of all four protocols read.
fn refusal(status: StatusCode, message: &str) -> Response {
    let kind = if status == StatusCode::UNAUTHORIZED { "authentication_error" } else { "invalid_request_error" };
    let error = json!({"type": "error", "error": {"type": kind, "code": status.as_u16(), "message": message}});
    (status, [("x-should-retry", "false")], axum::Json(error)).into_response()
}
