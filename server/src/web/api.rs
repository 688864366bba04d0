//! What the dashboard and the CLI fetch. It changes with them.

use std::sync::Arc;

use axum::extract::{Path, Query, State};
use axum::http::StatusCode;
use axum::routing::{get, post};
use axum::{Extension, Json, Router};
use conclave_engine::Actor;
use conclave_protocol::*;
use serde::Deserialize;

use super::failure::Failure;
use crate::git::Objects;
use crate::hub::Hub;

const LISTED_COMMITS: usize = 20;

type Reply<T> = Result<Json<T>, Failure>;

pub fn routes() -> Router<Arc<Hub>> {
    Router::new()
        .route("/api/v1/branches/push", post(push_branches))
        .route("/api/v1/snapshot", get(snapshot))
        .route("/api/v1/cost", get(cost))
        .route("/api/v1/doctor", post(check_seats))
        .route("/api/v1/marks", get(marks))
        .route("/api/v1/lanes/{name}", get(branch))
        .route("/api/v1/commits/{id}/diff", get(commit_diff))
        .route("/api/v1/wins/{id}", get(win))
        .route("/api/v1/wins/{id}/diff", get(diff))
        .route("/api/v1/sessions/{id}/transcript", get(transcript))
}

async fn snapshot(State(hub): State<Arc<Hub>>, Extension(actor): Extension<Actor>) -> Reply<Snapshot> {
    let snapshot = hub.store.snapshot().await?;
    Ok(Json(if actor == Actor::Pope { snapshot } else { snapshot.for_a_seat() }))
}

async fn cost(State(hub): State<Arc<Hub>>) -> Reply<Cost> {
    Ok(Json(hub.store.cost(hub.engine.state().run.id).await?))
}

async fn push_branches(State(hub): State<Arc<Hub>>) -> Reply<String> {
    let pushed = crate::watchers::branches::push_all(&hub).await;
    pushed.map(Json).map_err(|error| Failure::new(StatusCode::CONFLICT, format!("{error:#}")))
}

#[derive(Deserialize)]
struct Doctor {
    #[serde(default)]
    ping: bool,
}

async fn check_seats(State(hub): State<Arc<Hub>>, Query(Doctor { ping }): Query<Doctor>) -> Json<Vec<Check>> {
    Json(crate::doctor::check_seats(&hub, ping).await)
}

async fn win(State(hub): State<Arc<Hub>>, Path(id): Path<WinId>) -> Reply<Win> {
    Ok(Json(hub.store.win(id).await?))
}

async fn marks(State(hub): State<Arc<Hub>>) -> Reply<Vec<Mark>> {
    Ok(Json(hub.store.marks(hub.engine.state().run.id).await?))
}

/// Empty for a win that has no change yet.
pub async fn diff_of(hub: &Hub, win: &Win, from: DiffPlace) -> anyhow::Result<Diff> {
    match win.change().cloned() {
        Some(change) => hub.mirror.with(move |objects| objects.layout(&change.trees, from)).await,
        None => Ok(Diff::default()),
    }
}

async fn diff(State(hub): State<Arc<Hub>>, Path(id): Path<WinId>, Query(from): Query<DiffPlace>) -> Reply<Diff> {
    Ok(Json(diff_of(&hub, &hub.store.win(id).await?, from).await?))
}

pub async fn commit_of(hub: &Hub, commit: Oid, from: DiffPlace) -> Result<(Head, Diff), Failure> {
    let read = move |objects: &Objects| {
        let Ok(change) = objects.change_of(&commit) else { return Ok(None) };
        Ok(Some((objects.head(&commit, "")?, objects.layout(&change, from)?)))
    };
    hub.mirror.with(read).await?.ok_or_else(|| Failure::missing("commit"))
}

async fn commit_diff(
    State(hub): State<Arc<Hub>>,
    Path(commit): Path<Oid>,
    Query(from): Query<DiffPlace>,
) -> Reply<Diff> {
    Ok(Json(commit_of(&hub, commit, from).await?.1))
}

pub async fn branch(State(hub): State<Arc<Hub>>, Path(name): Path<String>) -> Reply<Branch> {
    let state = hub.engine.state();
    let Some(head) = state.lane(&name).ok_or_else(|| Failure::missing("lane"))?.head.clone() else {
        return Ok(Json(Branch::default()));
    };
    Ok(Json(
        hub.mirror
            .with(move |objects| objects.branch(&head.commit, &state.run.base.commit, &name, LISTED_COMMITS))
            .await?,
    ))
}

#[derive(Deserialize)]
struct Before {
    before: Option<u64>,
}

async fn transcript(
    State(hub): State<Arc<Hub>>,
    Path(id): Path<SessionId>,
    Query(query): Query<Before>,
) -> Reply<TranscriptPage> {
    Ok(Json(hub.transcripts.page_before(id, query.before)?))
}
