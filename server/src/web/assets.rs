//! The styles, scripts and wasm inside the binary.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::LazyLock;

use axum::Router;
use axum::http::{HeaderMap, header};
use axum::response::IntoResponse;
use axum::routing::{MethodRouter, get};

const WASM: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/app_bg.wasm"));
const PACKED_WASM: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/app_bg.wasm.br"));
const GLUE: &str = include_str!(concat!(env!("OUT_DIR"), "/app.js"));
const BOOT: &str = include_str!("../../../public/boot.js");
const SCRIPT: &str = concat!(
    include_str!("../../../public/drafts.js"),
    include_str!("../../../public/keys.js"),
    include_str!("../../../public/push.js"),
    include_str!("../../../public/tips.js"),
);
pub const STYLE: &str = concat!(
    include_str!("../../../style/base.css"),
    include_str!("../../../style/parts.css"),
    include_str!("../../../style/sheets.css"),
);
const FOR_GOOD: &str = "private, max-age=31536000, immutable";

/// False in a binary that was built without the wasm target.
pub const HAS_WASM: bool = !WASM.is_empty();

/// Changes with any asset in it, so that a browser can keep them for good.
pub static FOLDER: LazyLock<String> = LazyLock::new(|| {
    format!(
        "assets/{:x}",
        BuildHasherDefault::<DefaultHasher>::new().hash_one((PACKED_WASM, GLUE, BOOT, SCRIPT, STYLE))
    )
});

fn asset(kind: &'static str, keep: &'static str, content: &'static [u8]) -> MethodRouter {
    get(async move || ([(header::CONTENT_TYPE, kind), (header::CACHE_CONTROL, keep)], content))
}

/// What the page that asks for a login needs, and what a browser fetches without its cookie.
pub fn public_routes() -> Router {
    let day = "max-age=86400";
    Router::new()
        .route("/assets/{version}/style.css", asset("text/css", FOR_GOOD, STYLE.as_bytes()))
        .route("/assets/{version}/page.js", asset("text/javascript", FOR_GOOD, SCRIPT.as_bytes()))
        .route(
            "/manifest.json",
            asset("application/manifest+json", day, include_bytes!("../../../public/manifest.json")),
        )
        .route("/icon.svg", asset("image/svg+xml", day, include_bytes!("../../../public/icon.svg")))
        .route("/icon.png", asset("image/png", day, include_bytes!("../../../public/icon.png")))
        .route("/worker.js", asset("text/javascript", "no-cache", include_bytes!("../../../public/worker.js")))
}

pub fn private_routes() -> Router {
    Router::new()
        .route("/assets/{version}/boot.js", asset("text/javascript", FOR_GOOD, BOOT.as_bytes()))
        .route("/assets/{version}/app.js", asset("text/javascript", FOR_GOOD, GLUE.as_bytes()))
        .route("/assets/{version}/app_bg.wasm", get(wasm))
}

async fn wasm(request: HeaderMap) -> impl IntoResponse {
    let takes_brotli =
        request.get(header::ACCEPT_ENCODING).and_then(|it| it.to_str().ok()).is_some_and(|it| it.contains("br"));
    let headers = [
        (header::CONTENT_TYPE, "application/wasm"),
        (header::CACHE_CONTROL, FOR_GOOD),
        (header::VARY, "accept-encoding"),
    ];
    (headers, takes_brotli.then_some([(header::CONTENT_ENCODING, "br")]), if takes_brotli { PACKED_WASM } else { WASM })
}
