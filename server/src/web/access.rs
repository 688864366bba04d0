//! Who may talk to the server. Loopback earns no trust: agents share it, and so does every site in the browser.

use std::collections::HashMap;
use std::path::Path;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use anyhow::Result;
use axum::extract::{Query, Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use conclave_engine::{Actor, Refusal};
use conclave_protocol::Time;
use cookie::{Cookie, SameSite};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::{Notify, watch};

use super::WayIn;
use super::failure::Failure;
use crate::daemon::Address;
use crate::hub::Hub;
use crate::store::{LOGIN_DAYS, Store};
use crate::{clock, token};

const LINK_SECONDS: f64 = 600.0;
const FAILURES_A_MINUTE: usize = 20;
/// All that a seat's token opens. Which actions it may take is the engine's to say.
const SEAT_PATHS: [&str; 5] =
    ["/api/v1/board", "/api/v1/locks/", "/api/v1/actions", "/api/v1/status", "/api/v1/snapshot"];
const SAFETY_HEADERS: [(HeaderName, &str); 4] = [
    (
        header::CONTENT_SECURITY_POLICY,
        "default-src 'self'; script-src 'self' 'wasm-unsafe-eval'; base-uri 'self'; frame-ancestors 'none'",
    ),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "same-origin"),
    (header::CACHE_CONTROL, "no-store"),
];

pub struct Access {
    pub url: String,
    token_hash: String,
    pub way_in: WayIn,
    /// Browsers share cookies between ports, so each repository's has a name of its own.
    cookie_name: String,
    /// The hashes of unused login links, and when each lapses.
    links: Mutex<HashMap<String, Time>>,
    /// When bad links were tried, in the last minute.
    failures: Mutex<Vec<Time>>,
    revocations: watch::Sender<()>,
    store: Store,
    pub shutdown: Notify,
}

/// How a request is logged in.
#[derive(Clone)]
pub struct Login {
    /// None for a token.
    pub device: Option<u32>,
    revocations: watch::Receiver<()>,
}

impl Login {
    /// Ends a browser's socket when any device is logged out. The others connect again by themselves.
    pub async fn while_it_lasts(mut self, work: impl Future) {
        tokio::select! {
            _ = work => {}
            _ = self.revocations.changed(), if self.device.is_some() => {}
        }
    }
}

impl Access {
    pub fn new(address: &Address, way_in: WayIn, home: &Path, store: Store) -> Self {
        Self {
            url: address.url.clone(),
            token_hash: token::hash(&address.token),
            way_in,
            cookie_name: format!("conclave-{}", &token::hash(home.as_os_str().as_encoded_bytes())[..12]),
            links: Mutex::default(),
            failures: Mutex::default(),
            revocations: watch::Sender::new(()),
            store,
            shutdown: Notify::new(),
        }
    }

    pub async fn revoke(&self, device: u32) -> Result<()> {
        if !self.store.remove_login(device).await? {
            return Err(Refusal::NotFound(format!("No device {device} is logged in.")).into());
        }
        self.revocations.send_replace(());
        Ok(())
    }

    fn links(&self) -> MutexGuard<'_, HashMap<String, Time>> {
        let mut links = self.links.lock().unwrap_or_else(PoisonError::into_inner);
        links.retain(|_, lapses| *lapses > clock::now());
        links
    }

    pub fn new_link(&self) -> String {
        self.link_at(&self.url)
    }

    pub fn new_phone_link(&self) -> Option<String> {
        self.way_in.base().map(|origin| self.link_at(&origin))
    }

    fn link_at(&self, origin: &str) -> String {
        let code = token::new_token();
        self.links().insert(token::hash(&code), clock::now().plus_seconds(LINK_SECONDS));
        format!("{origin}/login?code={code}")
    }

    fn failures(&self) -> MutexGuard<'_, Vec<Time>> {
        let mut failures = self.failures.lock().unwrap_or_else(PoisonError::into_inner);
        failures.retain(|at| at.plus_seconds(60.0) > clock::now());
        failures
    }

    /// Any port will do on a loopback name, since an ssh tunnel may change it.
    fn admits(&self, headers: &HeaderMap) -> bool {
        let Some(host) = text(headers, header::HOST).and_then(|host| host.parse::<Authority>().ok()) else {
            return false;
        };
        let is_loopback = ["127.0.0.1", "localhost", "[::1]"].contains(&host.host());
        let is_public = self.way_in.url().is_some_and(|url| url.host_str() == Some(host.host()));
        let is_own = |origin: &HeaderValue| {
            is_loopback && *origin == format!("http://{host}") || self.way_in.is_origin(origin.as_bytes())
        };
        (is_loopback || is_public) && headers.get(header::ORIGIN).is_none_or(is_own)
    }

    async fn device(&self, headers: &HeaderMap) -> Result<Option<u32>> {
        let cookies =
            Cookie::split_parse(String::from_utf8_lossy(headers.get(header::COOKIE).map_or(&[], |it| it.as_bytes())));
        let own = cookies
            .flatten()
            .find(|cookie| cookie.name() == self.cookie_name)
            .map(|cookie| token::hash(cookie.value()));
        match own {
            Some(hash) => self.store.login(&hash).await,
            None => Ok(None),
        }
    }
}

/// The order matters: each browser also names those that it imitates.
fn device_name(agent: &str) -> String {
    let first = |names: &[(&str, &'static str)]| names.iter().find(|(sign, _)| agent.contains(sign)).map(|it| it.1);
    let browser = first(&[
        ("Edg", "Edge"),
        ("Firefox", "Firefox"),
        ("FxiOS", "Firefox"),
        ("Chrom", "Chrome"),
        ("CriOS", "Chrome"),
        ("Safari", "Safari"),
    ]);
    let system = first(&["iPhone", "iPad", "Android", "Mac", "Windows", "Linux"].map(|name| (name, name)));
    format!("{} on {}", browser.unwrap_or("A browser"), system.unwrap_or("some device"))
}

fn text(headers: &HeaderMap, name: HeaderName) -> Option<&str> {
    headers.get(name)?.to_str().ok()
}

/// Refuses other sites, and names that were pointed at this machine, before anything else happens.
pub async fn guard(State(access): State<Arc<Access>>, mut request: Request, next: Next) -> Response {
    if !access.admits(request.headers()) {
        let text = "This host or origin is not Conclave's. Behind a proxy, name its address with `conclave open --phone --origin URL`.\n";
        return (StatusCode::FORBIDDEN, text).into_response();
    }
    // Every link is relative, so all that a sub-path needs is to be taken off, if the proxy has left it on.
    let prefix = access.way_in.url().map(|url| url.path().trim_end_matches('/').to_owned()).filter(|it| !it.is_empty());
    let rest = prefix.as_ref().and_then(|prefix| request.uri().path_and_query()?.as_str().strip_prefix(prefix));
    if rest == Some("") {
        return Redirect::to(&format!("{}/", request.uri().path())).into_response();
    }
    if let Some(uri) = rest.filter(|rest| rest.starts_with('/')).and_then(|rest| rest.parse().ok()) {
        *request.uri_mut() = uri;
    }
    let mut response = next.run(request).await;
    for (name, value) in SAFETY_HEADERS {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

pub async fn require_login(
    State((access, hub)): State<(Arc<Access>, Option<Arc<Hub>>)>,
    mut request: Request,
    next: Next,
) -> Result<Response, Failure> {
    let mut login = Login { device: None, revocations: access.revocations.subscribe() };
    let actor = match text(request.headers(), header::AUTHORIZATION).and_then(|value| value.strip_prefix("Bearer ")) {
        Some(token) if token::hash(token) == access.token_hash => Some(Actor::Pope),
        Some(token) => match hub.and_then(|hub| hub.seats.with_token(token)) {
            Some(seat) => Some(Actor::Seat { name: seat.name.clone(), session: seat.session, task: seat.task }),
            None => {
                let may_act = access.store.token(&token::hash(token)).await?;
                let is_public = request
                    .uri()
                    .path()
                    .strip_prefix("/api/v1/")
                    .is_some_and(|path| super::public::PATHS.contains(&path));
                if may_act.is_some_and(|may_act| !is_public || !may_act && !request.method().is_safe()) {
                    return Err(Failure::new(StatusCode::FORBIDDEN, "This token does not open that."));
                }
                may_act.map(|_| Actor::Pope)
            }
        },
        None => {
            login.device = access.device(request.headers()).await?;
            login.device.map(|_| Actor::Pope)
        }
    };
    let unknown =
        || Failure::new(StatusCode::UNAUTHORIZED, "You are not logged in. Run `conclave open` to get a login link.");
    let actor = actor.ok_or_else(unknown)?;
    if actor != Actor::Pope && !SEAT_PATHS.iter().any(|path| request.uri().path().starts_with(path)) {
        return Err(Failure::new(StatusCode::FORBIDDEN, "A seat's token does not open this."));
    }
    let origin = request.headers().get(header::ORIGIN);
    if login.device.is_some() && origin.is_some_and(|origin| access.way_in.is_origin(origin.as_bytes())) {
        access.way_in.mark_reached().await?;
    }
    request.extensions_mut().insert(actor);
    request.extensions_mut().insert(login);
    Ok(next.run(request).await)
}

pub fn public_routes() -> Router<Arc<Access>> {
    Router::new().route("/login", get(log_in))
}

pub fn private_routes() -> Router<Arc<Access>> {
    let link = async |State(access): State<Arc<Access>>| -> Json<Value> { Json(json!({"url": access.new_link()})) };
    let shut_down = async |State(access): State<Arc<Access>>| -> Json<Value> {
        access.shutdown.notify_one();
        Json(json!({}))
    };
    Router::new().route("/api/v1/logins", post(link)).route("/api/v1/shutdown", post(shut_down))
}

#[derive(Deserialize)]
struct Link {
    code: String,
}

async fn log_in(
    State(access): State<Arc<Access>>,
    headers: HeaderMap,
    Query(link): Query<Link>,
) -> Result<Response, Failure> {
    if access.failures().len() >= FAILURES_A_MINUTE {
        return Err(Failure::new(StatusCode::TOO_MANY_REQUESTS, "Too many bad login links. Try again in a minute."));
    }
    let is_fresh = access.links().remove(&token::hash(link.code)).is_some();
    if access.device(&headers).await?.is_some() {
        return Ok(Redirect::to("./").into_response());
    }
    if !is_fresh {
        access.failures().push(clock::now());
        let text = "This login link has been used, or is more than ten minutes old. Run `conclave open` for a new one.";
        return Err(Failure::new(StatusCode::UNAUTHORIZED, text));
    }
    let token = token::new_token();
    access
        .store
        .add_login(&token::hash(&token), &device_name(text(&headers, header::USER_AGENT).unwrap_or_default()))
        .await?;
    // Safari drops a secure cookie that comes over plain loopback.
    let is_direct = text(&headers, header::HOST).is_some_and(|host| access.url.ends_with(host))
        && !headers.contains_key("x-forwarded-for");
    // With no path named, a browser keeps it to the folder of the login link, wherever a proxy has put that.
    let cookie = Cookie::build((&access.cookie_name, token))
        .http_only(true)
        .secure(!is_direct && access.way_in.url().is_some_and(|url| url.scheme() == "https"))
        .same_site(SameSite::Lax)
        .max_age(cookie::time::Duration::days(LOGIN_DAYS));
    Ok(([(header::SET_COOKIE, cookie.to_string())], Redirect::to("./")).into_response())
}
