//! Errors, as a page for a browser and as JSON for everything else.

use axum::Json;
use axum::extract::Request;
use axum::http::{StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use conclave_app::Sheet;
use conclave_engine::Refusal;
use conclave_protocol::{Problem, Snapshot};

use super::render;
use crate::project::BadConfig;

const MAX_MESSAGE_BYTES: usize = 64 << 10;

pub struct Failure {
    status: StatusCode,
    message: String,
}

impl Failure {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, message: message.into() }
    }

    pub fn missing(what: &str) -> Self {
        Self::new(StatusCode::NOT_FOUND, format!("There is no such {what}."))
    }
}

impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Self {
        let status = match error.downcast_ref() {
            Some(Refusal::Forbidden(_)) => StatusCode::FORBIDDEN,
            Some(Refusal::NotFound(_)) => StatusCode::NOT_FOUND,
            Some(Refusal::Invalid(_)) => StatusCode::BAD_REQUEST,
            Some(Refusal::Conflict(_)) => StatusCode::CONFLICT,
            None if error.is::<BadConfig>() => StatusCode::BAD_REQUEST,
            None => {
                tracing::error!("{error:#}");
                StatusCode::INTERNAL_SERVER_ERROR
            }
        };
        Self::new(status, format!("{error:#}"))
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        (self.status, self.message).into_response()
    }
}

pub async fn not_found() -> Failure {
    Failure::missing("page")
}

/// Dresses every plain-text error, axum's own included, in the form that the caller reads.
pub async fn present(request: Request, next: Next) -> Response {
    let has = |headers: &axum::http::HeaderMap, name, start: &str| {
        headers.get(name).is_some_and(|value| value.as_bytes().starts_with(start.as_bytes()))
    };
    let wants_page = has(request.headers(), header::ACCEPT, "text/html");
    let depth = request.uri().path().matches('/').count().saturating_sub(1);
    let response = next.run(request).await;
    let status = response.status();
    if status.as_u16() < 400 || !has(response.headers(), header::CONTENT_TYPE, "text/plain") {
        return response;
    }
    let body = axum::body::to_bytes(response.into_body(), MAX_MESSAGE_BYTES).await.unwrap_or_default();
    let error = String::from_utf8_lossy(&body).into_owned();
    match wants_page {
        true => (status, render::sheet(Sheet::Problem { message: error, depth }, Snapshot::default())).into_response(),
        false => (status, Json(Problem { error })).into_response(),
    }
}
