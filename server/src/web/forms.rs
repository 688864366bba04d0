//! The pages' forms. They work before the wasm has arrived, and without it.

use std::sync::Arc;

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::post;
use axum::{Form, Router};
use conclave_engine::Actor;
use conclave_protocol::{Action, Cap, Phase};
use serde_json::{Map, Value};

use super::failure::Failure;
use crate::actions;
use crate::hub::Hub;

/// The fields of an [`Action`] that are not text, beside the caps.
const JSON_FIELDS: [&str; 16] = [
    "research_rounds",
    "plan_rounds",
    "execute_rounds",
    "paths",
    "counsel",
    "proposal",
    "to_edit",
    "patches",
    "grant",
    "question",
    "win",
    "top",
    "idea",
    "now",
    "only",
    "lanes",
];

pub fn routes() -> Router<Arc<Hub>> {
    Router::new().route("/act", post(act))
}

async fn act(
    State(hub): State<Arc<Hub>>,
    headers: HeaderMap,
    Form(fields): Form<Vec<(String, String)>>,
) -> Result<Response, Failure> {
    let typed = fields.into_iter().map(|(name, text)| {
        let json = (JSON_FIELDS.contains(&name.as_str()) || Cap::ALL.iter().any(|cap| cap.key() == name))
            .then(|| serde_json::from_str(&text).ok())
            .flatten();
        (name, json.unwrap_or(Value::String(text)))
    });
    let action: Action = serde_json::from_value(typed.collect::<Map<_, _>>().into())
        .map_err(|error| Failure::new(StatusCode::BAD_REQUEST, format!("The form cannot be read: {error}.")))?;
    let next = match action {
        Action::AskDean { .. } => Some("dean"),
        Action::Drive(_) => Some("drive"),
        Action::Batch { .. } | Action::Rounds { .. } => Some("./"),
        Action::Start { .. } if hub.engine.state().run.phase == Phase::Ready => Some("./"),
        Action::Accept { to_edit: true, .. } => Some("settings"),
        _ => None,
    };
    actions::perform(&hub, &Actor::Pope, action).await?;
    if headers.get(header::ACCEPT).is_some_and(|accept| accept == "application/json") {
        return Ok(StatusCode::NO_CONTENT.into_response());
    }
    let referer = headers.get(header::REFERER).and_then(|referer| Uri::try_from(referer.as_bytes()).ok());
    let back =
        referer.as_ref().and_then(Uri::path_and_query).map(|it| it.as_str()).filter(|path| !path.starts_with("//"));
    Ok(Redirect::to(next.or(back).unwrap_or("./")).into_response())
}
