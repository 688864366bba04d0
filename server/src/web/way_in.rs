//! The one way in besides loopback: a proxy of the user's, or an address that they have chosen to listen on.

use std::net::{IpAddr, SocketAddr};
use std::sync::{PoisonError, RwLock};

use anyhow::{Context, Result, ensure};
use reqwest::Url;
use tokio::net::TcpListener;
use tokio::sync::{Mutex, mpsc};

use crate::store::{Setting, Store};

/// A path that began like one of these could not be told from the same path with its prefix taken off.
const OWN_FOLDERS: &str = "act api assets batch board commits cost dean demo devils doctor drive file gateway healthz ideas lanes \
    login open phone retire rounds rulings runs seat sessions settings start team tokens trial wins work";

pub struct WayIn {
    url: RwLock<Option<Url>>,
    listening: Mutex<Option<SocketAddr>>,
    /// Each replaces the one before.
    listeners: mpsc::UnboundedSender<Option<TcpListener>>,
    store: Store,
}

impl WayIn {
    /// As the last server left it.
    pub async fn open(store: Store) -> Result<(Self, mpsc::UnboundedReceiver<Option<TcpListener>>)> {
        let (listeners, to_serve) = mpsc::unbounded_channel();
        let url = store.setting(Setting::Origin).await?.map(|origin| origin.parse()).transpose()?;
        let way = Self { url: RwLock::new(url), listening: Mutex::default(), listeners, store };
        let address = way.store.setting(Setting::Listen).await?.map(|address| address.parse()).transpose()?;
        // A laptop may be on another network by now.
        if let Err(error) = way.listen(address).await {
            tracing::warn!("{error:#}");
        }
        Ok((way, to_serve))
    }

    /// It is kept for later servers. An empty one forgets it.
    pub async fn set(&self, origin: &str, listens: bool) -> Result<()> {
        let url = Some(origin.trim()).filter(|it| !it.is_empty()).map(parse).transpose()?;
        let address = url.as_ref().filter(|_| listens).map(own_address).transpose()?;
        self.listen(address).await?;
        *self.url.write().unwrap_or_else(PoisonError::into_inner) = url;
        let base = self.base();
        if self.store.setting(Setting::Reached).await? != base {
            self.store.set(Setting::Reached, "").await?;
        }
        self.store.set(Setting::Listen, &address.map(|it| it.to_string()).unwrap_or_default()).await?;
        self.store.set(Setting::Origin, &base.unwrap_or_default()).await
    }

    async fn listen(&self, address: Option<SocketAddr>) -> Result<()> {
        let mut listening = self.listening.lock().await;
        if *listening != address {
            let listener = match address {
                Some(address) => Some(
                    TcpListener::bind(address).await.with_context(|| format!("Conclave cannot listen on {address}"))?,
                ),
                None => None,
            };
            self.listeners.send(listener).ok();
            *listening = address;
        }
        Ok(())
    }

    pub async fn listens(&self) -> bool {
        self.listening.lock().await.is_some()
    }

    pub fn url(&self) -> Option<Url> {
        self.url.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// With its path, and no slash at the end.
    pub fn base(&self) -> Option<String> {
        self.url().map(|url| format!("{}{}", url.origin().ascii_serialization(), url.path().trim_end_matches('/')))
    }

    pub fn is_origin(&self, origin: &[u8]) -> bool {
        self.url().is_some_and(|url| url.origin().ascii_serialization().as_bytes() == origin)
    }

    /// From now on pings link to it.
    pub async fn mark_reached(&self) -> Result<()> {
        match self.store.setting(Setting::Reached).await? {
            Some(_) => Ok(()),
            None => self.store.set(Setting::Reached, &self.base().unwrap_or_default()).await,
        }
    }
}

fn parse(origin: &str) -> Result<Url> {
    let url =
        origin.parse::<Url>().ok().filter(|url| ["http", "https"].contains(&url.scheme()) && url.query().is_none());
    let url = url.context("The address takes a scheme and a host, such as https://desk.example/conclave")?;
    let first = url.path().split('/').nth(1).unwrap_or_default();
    ensure!(
        OWN_FOLDERS.split(' ').all(|own| own != first),
        "Conclave has a /{first} of its own. Choose another path, such as /conclave."
    );
    Ok(url)
}

fn own_address(url: &Url) -> Result<SocketAddr> {
    let ip = url.host_str().and_then(|host| host.trim_matches(['[', ']']).parse::<IpAddr>().ok());
    let address = ip.filter(|ip| url.scheme() == "http" && !ip.is_unspecified()).zip(url.port());
    Ok(address
        .context("To listen, give http://, an IP address of this machine and a port, such as http://192.168.1.20:8400")?
        .into())
}
