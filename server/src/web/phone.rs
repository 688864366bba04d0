//! Pairing a phone, and logging devices out.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::routing::{get, post};
use axum::{Extension, Form, Json, Router};
use conclave_app::{Pairing, Sheet};
use conclave_protocol::{Device, Reach};
use qrcode::{Color, QrCode};
use serde::Deserialize;
use serde_json::{Value, json};

use super::Access;
use super::access::Login;
use super::failure::Failure;
use super::render::{Rendered, show_sheet};
use crate::daemon::port_of;
use crate::hub::Hub;
use crate::store::Setting;
use crate::watchers::{pings, push};

type Server = State<(Arc<Access>, Arc<Hub>)>;

pub fn routes() -> Router<(Arc<Access>, Arc<Hub>)> {
    Router::new()
        .route("/phone", get(async |server, login| page(server, login, None).await).post(act))
        .route("/api/v1/push", post(subscribe))
        .route("/api/v1/pairings", post(pair))
        .route("/api/v1/devices", get(devices))
        .route("/api/v1/devices/{id}/revoke", post(revoke))
}

#[derive(Deserialize)]
#[serde(tag = "step", rename_all = "snake_case")]
enum Step {
    Pair { origin: String, listen: Option<String> },
    Ping,
    Revoke { device: String },
}

async fn act(server: Server, login: Extension<Login>, Form(step): Form<Step>) -> Rendered {
    page(server, login, Some(step)).await
}

async fn page(State((access, hub)): Server, Extension(login): Extension<Login>, step: Option<Step>) -> Rendered {
    let mut pairing = Pairing { this_device: login.device, ..Pairing::default() };
    let taken = async {
        match step {
            Some(Step::Pair { origin, listen }) => {
                access.way_in.set(&origin, listen.is_some()).await?;
                pairing.code = access.new_phone_link().map(|link| drawn(&link)).transpose()?;
            }
            Some(Step::Ping) => {
                let note = pings::send_now(&hub, "This is a test. A tap should open the dashboard.").await?;
                ensure!(
                    note.is_none(),
                    "The ping reached nobody. Turn this device's pings on, or choose a way in Settings."
                );
                pairing.news = Some("The ping has been sent.".into());
            }
            Some(Step::Revoke { device }) => access.revoke(device.parse()?).await?,
            None => {}
        }
        anyhow::Ok(())
    };
    pairing.error = taken.await.err().map(|error| format!("{error:#}"));
    (pairing.reach, pairing.devices) = (reach(&access, &hub).await?, hub.store.devices().await?);
    pairing.push_key = push::public_key(&hub.store).await?;
    show_sheet(&hub, Sheet::Phone(Box::new(pairing))).await
}

/// The width of a QR code, and an SVG path of its dark squares.
fn drawn(link: &str) -> Result<(usize, String)> {
    let code = QrCode::new(link)?;
    let width = code.width();
    let dark = code.into_colors().into_iter().enumerate().filter(|(_, color)| *color == Color::Dark);
    Ok((width, dark.map(|(index, _)| format!("M{} {}h1v1h-1z", index % width, index / width)).collect()))
}

async fn reach(access: &Access, hub: &Hub) -> Result<Reach> {
    let tailscale = async {
        let mut command = tokio::process::Command::new("tailscale");
        let output = tokio::time::timeout(
            Duration::from_secs(2),
            command.args(["status", "--json"]).kill_on_drop(true).output(),
        );
        let status: Value = serde_json::from_slice(&output.await.ok()?.ok()?.stdout).ok()?;
        let name = status["Self"]["DNSName"].as_str().filter(|name| !name.is_empty())?;
        Some(format!("https://{}", name.trim_end_matches('.')))
    };
    Ok(Reach {
        origin: access.way_in.base(),
        listens: access.way_in.listens().await,
        is_reached: hub.store.setting(Setting::Reached).await?.is_some(),
        port: port_of(&access.url).unwrap_or_default(),
        tailscale: tailscale.await,
    })
}

#[derive(Deserialize)]
struct Pair {
    origin: Option<String>,
    listen: bool,
}

async fn pair(State((access, hub)): Server, Json(Pair { origin, listen }): Json<Pair>) -> Result<Json<Value>, Failure> {
    if let Some(origin) = origin {
        access
            .way_in
            .set(&origin, listen)
            .await
            .map_err(|error| Failure::new(StatusCode::BAD_REQUEST, error.to_string()))?;
    }
    Ok(Json(json!([reach(&access, &hub).await?, access.new_phone_link()])))
}

async fn devices(State((_, hub)): Server) -> Result<Json<Vec<Device>>, Failure> {
    Ok(Json(hub.store.devices().await?))
}

async fn revoke(State((access, _)): Server, Path(id): Path<u32>) -> Result<Json<Value>, Failure> {
    access.revoke(id).await?;
    Ok(Json(json!({})))
}

/// Null turns this device's pings off.
async fn subscribe(
    State((_, hub)): Server,
    Extension(login): Extension<Login>,
    Json(subscription): Json<Option<push::Subscription>>,
) -> Result<StatusCode, Failure> {
    let bad = |cause: String| Failure::new(StatusCode::BAD_REQUEST, format!("This device cannot get pings: {cause}."));
    let device = login.device.ok_or_else(|| bad("it is not a browser".into()))?;
    subscription.as_ref().map(push::Subscription::builder).transpose().map_err(|error| bad(error.to_string()))?;
    let json = subscription.map(|subscription| json!(subscription).to_string());
    hub.store.set_push(device, json.as_deref(), hub.engine.state().ids.ping).await?;
    Ok(StatusCode::NO_CONTENT)
}
