//! Starts the server, and ends it in good order.

use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use axum::serve::ListenerExt;
use conclave_engine::Command;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use tokio::net::{TcpListener, UnixListener};
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::mpsc::UnboundedReceiver;
use tokio::task::JoinSet;

use crate::daemon::{Address, Home, port_of};
use crate::hub::Hub;
use crate::project::Project;
use crate::store::Store;
use crate::web::{Access, WayIn};
use crate::{coord, supervisor, token, watchers, web};

/// How long sessions get to save their work, and calls to be charged at their true cost.
const WIND_DOWN: Duration = Duration::from_secs(20);

pub struct Options {
    pub port: Option<u16>,
    pub origin: Option<String>,
    pub listen: bool,
}

/// Serves a project, or the chooser where there is none. `listening` is called once it can be reached.
pub async fn run(
    home: Home,
    project: Option<Project>,
    options: Options,
    listening: impl FnOnce(&Access),
) -> Result<()> {
    // A lane keeps several files open, and the usual limit is 1,024.
    let files = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files }).ok();
    let (_lock, last) = home.claim().await?;
    let listener = listen(options.port, last.as_ref()).await?;
    let address = Address { url: format!("http://{}", listener.local_addr()?), token: token::new_token() };
    let store = Store::open(&home.folder).await?;
    let (way_in, outer_listeners) = WayIn::open(store.clone()).await?;
    if let Some(origin) = &options.origin {
        way_in.set(origin, options.listen).await?;
    }
    let access = Arc::new(Access::new(&address, way_in, &home.folder, store.clone()));
    // For sandboxes with no network. A socket's path must be short, which a repository's need not be.
    let socket_folder = tempfile::Builder::new().prefix("conclave-").tempdir_in("/tmp")?;
    let socket = UnixListener::bind(socket_folder.path().join("socket"))?;
    let reach = (listener.local_addr()?.port(), socket_folder.path().to_owned());
    let hub = match project {
        Some(project) => Some(Hub::open(project, store, address.url.clone(), reach).await?),
        None => None,
    };
    if let Some(hub) = &hub {
        if coord::is_edited(&hub.project) {
            coord::sync(hub).await;
        }
        tokio::spawn(supervisor::run(hub.clone()));
        watchers::spawn(hub);
    }
    let listener = listener.tap_io(|stream| drop(stream.set_nodelay(true)));
    let router = web::router(access.clone(), hub.clone());
    tokio::spawn(axum::serve(listener, router.clone()).into_future());
    tokio::spawn(serve_outside(outer_listeners, router.clone()));
    tokio::spawn(axum::serve(socket, router).into_future());
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    home.announce(&address)?;
    tracing::info!(url = address.url, version = env!("CARGO_PKG_VERSION"), "listening");
    listening(&access);

    tokio::select! {
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
        () = access.shutdown.notified() => {}
    }
    if let Some(hub) = hub {
        let wind_down = async {
            hub.engine.report(Command::ShuttingDown).await;
            hub.engine.until(|state| (state.jobs().is_empty() && state.calls.is_empty()).then_some(())).await;
            coord::sync(&hub).await;
            watchers::branches::show_now(&hub).await;
            // Never given back, so that no other ping starts.
            std::mem::forget(hub.ping_lock.lock().await);
        };
        tokio::select! {
            _ = tokio::time::timeout(WIND_DOWN, wind_down) => {}
            _ = interrupt.recv() => {}
        }
    }
    Ok(())
}

async fn serve_outside(mut listeners: UnboundedReceiver<Option<TcpListener>>, router: axum::Router) {
    let mut serving = JoinSet::new();
    while let Some(listener) = listeners.recv().await {
        serving.shutdown().await;
        listener.map(|listener| serving.spawn(axum::serve(listener, router.clone()).into_future()));
    }
}

/// Without a chosen port it takes the last server's, so that open pages find it again.
async fn listen(chosen: Option<u16>, last: Option<&Address>) -> Result<TcpListener> {
    let bind = |port| TcpListener::bind((Ipv4Addr::LOCALHOST, port));
    if let Some(port) = chosen {
        return bind(port).await.with_context(|| format!("Port {port} cannot be used. Choose another, or 0 for any"));
    }
    let last_port = last.and_then(|last| port_of(&last.url));
    match bind(last_port.unwrap_or(0)).await {
        Ok(listener) => Ok(listener),
        Err(_) => Ok(bind(0).await?),
    }
}
