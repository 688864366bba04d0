//! The part of the HTTP API that scripts may rely on, and its OpenAPI document.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Query, State};
use axum::http::header;
use axum::response::{Html, IntoResponse};
use axum::routing::{get, post};
use axum::{Extension, Json, Router};
use conclave_engine::Actor;
use conclave_protocol::{Action, Done, PostId, Problem, RunId};
use serde::Deserialize;
use utoipa::openapi::security::{Http, HttpAuthScheme, SecurityScheme};
use utoipa::openapi::{RefOr, Schema};
use utoipa::{IntoParams, OpenApi};

use super::failure::Failure;
use crate::hub::Hub;
use crate::report::Report;
use crate::status::{BoardLine, BoardQuery, Status};
use crate::{actions, coord};

/// All that a script's token opens.
pub const PATHS: [&str; 7] = ["actions", "board", "cost.csv", "openapi.json", "report.html", "report.md", "status"];

#[derive(OpenApi)]
#[openapi(
    info(title = "Conclave", version = "1", description = "Fields and actions may be added within a version."),
    paths(act, status, board, ledger, report_as_markdown, report_as_page),
    components(schemas(PostId, RunId)),
    security(("token" = []))
)]
struct Api;

pub fn routes() -> Router<Arc<Hub>> {
    let document = async || {
        let mut document = Api::openapi();
        let bearer = SecurityScheme::Http(Http::new(HttpAuthScheme::Bearer));
        let components = document.components.get_or_insert_default();
        components.add_security_scheme("token", bearer);
        // Their keys stand beside an action's name, which a closed object would forbid.
        for name in ["Caps", "DriveRequest"] {
            if let Some(RefOr::T(Schema::Object(fields))) = components.schemas.get_mut(name) {
                fields.additional_properties = None;
            }
        }
        Json(document)
    };
    Router::new()
        .route("/api/v1/actions", post(act))
        .route("/api/v1/board", get(board))
        .route("/api/v1/cost.csv", get(ledger))
        .route("/api/v1/openapi.json", get(document))
        .route("/api/v1/report.html", get(report_as_page))
        .route("/api/v1/report.md", get(report_as_markdown))
        .route("/api/v1/status", get(status))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct ActQuery {
    /// Reply only once COORD.md has what the action posted.
    sync: Option<bool>,
}

/// Carry out one action
#[utoipa::path(post, path = "/api/v1/actions", params(ActQuery), request_body = Action, responses(
    (status = 200, description = "It is stored", body = Done),
    (status = "4XX", description = "It is refused, and why", body = Problem),
))]
async fn act(
    State(hub): State<Arc<Hub>>,
    Extension(actor): Extension<Actor>,
    Query(query): Query<ActQuery>,
    Json(action): Json<Action>,
) -> Result<Json<Done>, Failure> {
    let done = actions::perform(&hub, &actor, action).await;
    if query.sync == Some(true) && actor == Actor::Pope {
        coord::sync(&hub).await;
    }
    Ok(Json(done?))
}

/// The number, the lanes, the wins and what needs a ruling
#[utoipa::path(get, path = "/api/v1/status", responses((status = 200, description = "The present run", body = Status)))]
async fn status(State(hub): State<Arc<Hub>>) -> Result<Json<Status>, Failure> {
    Ok(Json(crate::status::status(&hub.project, &hub.store, Some(&hub.url)).await?))
}

/// A page of the present run's board
#[utoipa::path(get, path = "/api/v1/board", params(BoardQuery), responses((status = 200, description = "Oldest first", body = [BoardLine])))]
async fn board(State(hub): State<Arc<Hub>>, Query(query): Query<BoardQuery>) -> Result<Json<Vec<BoardLine>>, Failure> {
    Ok(Json(crate::status::board(&hub.store, &hub.engine.state().run, query).await?))
}

/// Every model call of the present run
#[utoipa::path(get, path = "/api/v1/cost.csv", responses((status = 200, description = "One a row", body = String, content_type = "text/csv")))]
async fn ledger(State(hub): State<Arc<Hub>>) -> impl IntoResponse {
    let headers = [
        (header::CONTENT_TYPE, "text/csv; charset=utf-8"),
        (header::CONTENT_DISPOSITION, "attachment; filename=cost.csv"),
    ];
    (headers, Body::from_stream(crate::cost::csv(hub.store.clone(), hub.engine.state().run.id)))
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
struct WhichRun {
    /// The default is the present one.
    run: Option<RunId>,
}

async fn report(hub: &Hub, WhichRun { run }: WhichRun) -> anyhow::Result<Report> {
    Report::of(&hub.store, &hub.mirror, run.unwrap_or(hub.engine.state().run.id)).await
}

/// A run's report as Markdown
#[utoipa::path(get, path = "/api/v1/report.md", params(WhichRun), responses((status = 200, description = "The report", body = String, content_type = "text/markdown")))]
async fn report_as_markdown(
    State(hub): State<Arc<Hub>>,
    Query(which): Query<WhichRun>,
) -> Result<impl IntoResponse, Failure> {
    Ok(([(header::CONTENT_TYPE, "text/markdown; charset=utf-8")], report(&hub, which).await?.markdown()?))
}

/// A run's report as one page that needs no other file
#[utoipa::path(get, path = "/api/v1/report.html", params(WhichRun), responses((status = 200, description = "The report", body = String, content_type = "text/html")))]
async fn report_as_page(
    State(hub): State<Arc<Hub>>,
    Query(which): Query<WhichRun>,
) -> Result<impl IntoResponse, Failure> {
    Ok(([(header::CONTENT_DISPOSITION, "attachment; filename=report.html")], Html(report(&hub, which).await?.html()?)))
}
