//! A deliberation's page, its texts, and the change between two of its versions.

use std::sync::Arc;

use anyhow::Context;
use axum::extract::{Path, Query, State};
use axum::response::Redirect;
use axum::routing::get;
use axum::{Json, Router};
use conclave_app::Page;
use conclave_protocol::{ALPHA, Drive, DriveId, Exchange, Matter, show};
use serde::Deserialize;

use super::failure::Failure;
use super::render::{Rendered, show};
use crate::drive::focus::Focus;
use crate::drive::roster;
use crate::hub::Hub;

pub fn routes() -> Router<Arc<Hub>> {
    Router::new()
        .route("/drive", get(page))
        .route("/drive/{id}/{matter}/{version}", get(change))
        .route("/api/v1/drives/{id}/{matter}/{exchange}/{answer}", get(text))
}

#[derive(Deserialize)]
struct Which {
    id: Option<DriveId>,
}

async fn page(State(hub): State<Arc<Hub>>, Query(Which { id }): Query<Which>) -> Rendered {
    let chosen = if let Some(id) = id { Some(hub.store.drive(id).await?.into()) } else { None };
    let past = hub.store.search(|_: &Drive| true).await?.into_iter().map(|drive| (drive.id, drive.topic)).collect();
    let config = hub.project.config().unwrap_or_default();
    let names = config.members().map(|member| member.name.clone());
    let names: Vec<_> =
        names.chain(roster::listed(&hub.project).unwrap_or_default().into_iter().map(|peer| peer.id)).collect();
    let seats = roster::alpha(&config, &Default::default()).and_then(|alpha| {
        let peers = roster::peers(&hub.project, &config, "", &Default::default())?;
        let peers: Vec<_> = peers.iter().map(|(seat, mode)| format!("{} ({})", seat.name, mode.word())).collect();
        let peers = if peers.is_empty() { "none: add Devils in Settings".into() } else { peers.join(", ") };
        Ok(format!(
            "Unless you name others, alpha is {}, and the peers are {peers}. Seats: {}.",
            alpha.label(),
            show::clip(&names.join(", "), 300)
        ))
    });
    show(&hub, Page::Drive { chosen, past, seats: seats.unwrap_or_else(|error| format!("{error:#}")) }).await
}

async fn text(
    State(hub): State<Arc<Hub>>,
    Path((id, matter, exchange, answer)): Path<(DriveId, Matter, usize, usize)>,
) -> Result<Json<String>, Failure> {
    let drive = hub.store.drive(id).await?;
    let exchange =
        drive.debates.iter().find(|debate| debate.matter == matter).and_then(|debate| debate.exchanges.get(exchange));
    let file = exchange.and_then(|exchange| Some(exchange.file(&exchange.answers.get(answer)?.seat.name)));
    let body = file.and_then(|file| Focus::of(&hub.project, &drive).body(matter, &file).ok());
    Ok(Json(show::inert(&body.ok_or_else(|| Failure::missing("file"))?)))
}

/// Two versions become two commits, whose page shows their diff.
async fn change(
    State(hub): State<Arc<Hub>>,
    Path((id, matter, version)): Path<(DriveId, Matter, u32)>,
) -> Result<Redirect, Failure> {
    let drive = hub.store.drive(id).await?;
    let body = |version| {
        Focus::of(&hub.project, &drive).body(matter, &Exchange { version, ..Exchange::default() }.file(ALPHA)).ok()
    };
    let (before, after) =
        body(version.saturating_sub(1)).zip(body(version)).ok_or_else(|| Failure::missing("version"))?;
    let commit = hub.mirror.with(move |objects| {
        let (name, message) = (format!("{}.md", matter.word()), format!("Version {version} of the {}", matter.word()));
        let under = objects.commit(&objects.only_file(&name, &before)?, &[], "The version before", drive.at)?;
        objects
            .commit(&objects.only_file(&name, &after)?, &[&under], &message, drive.at)
            .context("its diff cannot be made")
    });
    Ok(Redirect::to(&format!("../../../commits/{}", commit.await?)))
}
