//! Making and revoking the tokens of scripts. A token is shown once, and kept only as its hash.

use std::sync::Arc;

use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::response::Redirect;
use axum::routing::{get, post};
use axum::{Form, Json, Router};
use conclave_app::Sheet;
use conclave_protocol::{Token, show};
use serde::Deserialize;

use super::failure::Failure;
use super::render::{Rendered, show_sheet};
use crate::hub::Hub;
use crate::token;

const MAX_NAME_CHARS: usize = 100;

type Server = State<Arc<Hub>>;

pub fn routes() -> Router<Arc<Hub>> {
    let make_and_show = async |hub: Server, Form(wish)| page(&hub, Some(make(hub.clone(), Json(wish)).await?.0)).await;
    let revoke_and_show = async |hub: Server, id| revoke(hub, id).await.map(|_| Redirect::to("../tokens"));
    Router::new()
        .route("/tokens", get(async |hub: Server| page(&hub, None).await).post(make_and_show))
        .route("/tokens/{id}", post(revoke_and_show))
        .route("/api/v1/tokens", get(list).post(make))
        .route("/api/v1/tokens/{id}/revoke", post(revoke))
}

async fn page(hub: &Hub, made: Option<String>) -> Rendered {
    show_sheet(hub, Sheet::Tokens { all: hub.store.tokens().await?, made }).await
}

async fn list(State(hub): Server) -> Result<Json<Vec<Token>>, Failure> {
    Ok(Json(hub.store.tokens().await?))
}

#[derive(Deserialize)]
struct Wish {
    name: String,
    #[serde(default)]
    may_act: bool,
}

async fn make(State(hub): Server, Json(Wish { name, may_act }): Json<Wish>) -> Result<Json<String>, Failure> {
    let (name, token) = (show::one_line(&name), format!("conclave-script-{}", token::new_token()));
    if !(1..=MAX_NAME_CHARS).contains(&name.chars().count()) {
        return Err(Failure::new(
            StatusCode::BAD_REQUEST,
            format!("Give the token a name of up to {MAX_NAME_CHARS} characters."),
        ));
    }
    hub.store.add_token(&token::hash(&token), &name, may_act).await?;
    Ok(Json(token))
}

async fn revoke(State(hub): Server, Path(id): Path<u32>) -> Result<Json<()>, Failure> {
    hub.store.remove_token(id).await?.then_some(Json(())).ok_or_else(|| Failure::missing("token"))
}
