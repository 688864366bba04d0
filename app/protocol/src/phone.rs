//! Pairing a phone, and the browsers that are logged in.

use serde::{Deserialize, Serialize};

use crate::Time;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Device {
    pub id: u32,
    /// Such as "Safari on iPhone".
    pub name: String,
    pub since: Time,
    /// Whether it gets pings by Web Push.
    pub gets_pings: bool,
}

/// A script's way into the HTTP API.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Token {
    pub id: u32,
    pub name: String,
    pub since: Time,
    pub may_act: bool,
}

/// How a phone could reach this server.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Reach {
    pub origin: Option<String>,
    /// The server itself listens there, with no proxy.
    pub listens: bool,
    /// A logged-in page has come through it.
    pub is_reached: bool,
    pub port: u16,
    /// This machine's address on its tailnet.
    pub tailscale: Option<String>,
}

impl Reach {
    /// Each safe way, with the command that sets it up and the address that it gives.
    pub fn ways(&self) -> [(&'static str, String, String); 3] {
        let port = self.port;
        let on_the_tailnet = self.tailscale.clone().unwrap_or("https://MACHINE.TAILNET.ts.net".into());
        [
            (
                if self.tailscale.is_some() { "Tailscale, which runs here" } else { "Tailscale" },
                format!("tailscale serve --bg {port}"),
                on_the_tailnet,
            ),
            (
                "An ssh tunnel from the phone",
                format!("ssh -L {port}:127.0.0.1:{port} MACHINE"),
                format!("http://127.0.0.1:{port}"),
            ),
            (
                "A TLS proxy that passes websockets",
                format!("caddy reverse-proxy --from NAME --to 127.0.0.1:{port}"),
                "https://NAME".into(),
            ),
        ]
    }
}
