//! HTTP: the API, the live feed, the pages and the gateway, behind one guard.

mod access;
mod api;
mod assets;
mod chooser;
mod drives;
mod failure;
mod forms;
mod live;
mod pages;
mod phone;
mod public;
mod render;
mod settings;
mod start;
mod tokens;
mod way_in;
mod work;

use std::sync::Arc;

use axum::Router;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::StatusCode;
use axum::middleware::from_fn_with_state;
use axum::routing::get;
use tower_http::compression::{CompressionLayer, CompressionLevel};

pub use self::access::Access;
pub use self::way_in::WayIn;
pub use self::{assets::STYLE, render::scene};
use crate::gateway;
use crate::hub::Hub;

const MAX_BODY_BYTES: usize = 1 << 20;

/// With no hub there is no repository, and the chooser is all that is served.
pub fn router(access: Arc<Access>, hub: Option<Arc<Hub>>) -> Router {
    let own = match &hub {
        Some(hub) => api::routes()
            .merge(public::routes())
            .merge(tokens::routes())
            .merge(live::routes())
            .merge(pages::routes())
            .merge(forms::routes())
            .merge(settings::routes())
            .merge(start::routes())
            .merge(work::routes())
            .merge(drives::routes())
            .with_state(hub.clone())
            .merge(phone::routes().with_state((access.clone(), hub.clone()))),
        None => chooser::routes(),
    };
    let mut router = own
        .merge(access::private_routes().with_state(access.clone()))
        .merge(assets::private_routes())
        .fallback(failure::not_found)
        .layer(from_fn_with_state((access.clone(), hub.clone()), access::require_login))
        .merge(access::public_routes().with_state(access.clone()))
        .merge(assets::public_routes())
        .route("/healthz", get(health).with_state(hub.clone()))
        .layer(axum::middleware::from_fn(failure::present))
        .layer(DefaultBodyLimit::max(MAX_BODY_BYTES))
        .layer(CompressionLayer::new().quality(CompressionLevel::Fastest));
    if let Some(hub) = hub {
        router = router.nest("/gateway", gateway::routes(hub));
    }
    // Round the router, since the guard may change the path.
    Router::new().fallback_service(router).layer(from_fn_with_state(access, access::guard))
}

/// It needs no login, and so says no more than this.
async fn health(State(hub): State<Option<Arc<Hub>>>) -> (StatusCode, &'static str) {
    match hub.is_none_or(|hub| hub.engine.is_well()) {
        true => (StatusCode::OK, "ok\n"),
        false => (StatusCode::SERVICE_UNAVAILABLE, "The last write to the database failed."),
    }
}
