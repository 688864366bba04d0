//! Renders a page, and embeds what it was rendered from so that the browser can take it over.

use askama::Template;
use axum::response::Html;
use conclave_app::{Boot, Page, Scene, Sheet};
use conclave_protocol::Snapshot;

use super::assets;
use super::failure::Failure;
use crate::clock;
use crate::hub::Hub;

pub type Rendered = Result<Html<String>, Failure>;

#[derive(Template)]
#[template(path = "document.html")]
struct Document<'a> {
    title: String,
    /// The way up to the first page, which every link starts from.
    root: String,
    assets: &'a str,
    /// Absent for a sheet.
    boot: Option<String>,
    has_wasm: bool,
    body: String,
}

pub fn scene(snapshot: Snapshot) -> Scene {
    let utc_offset_s = jiff::tz::TimeZone::system().to_offset(jiff::Timestamp::now()).seconds();
    Scene { snapshot, now: clock::now(), utc_offset_s, can_go_live: assets::HAS_WASM }
}

fn document(heading: &str, run: &str, depth: usize, boot: Option<String>, body: String) -> Html<String> {
    let title = [heading, run, "Conclave"].into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" · ");
    let root = format!("./{}", "../".repeat(depth));
    let document = Document { title, root, assets: &assets::FOLDER, boot, has_wasm: assets::HAS_WASM, body };
    Html(document.render().unwrap_or_default())
}

pub fn page(page: Page, snapshot: Snapshot) -> Html<String> {
    let (place, run) = (page.place(), snapshot.run.name.clone());
    let boot = Boot { page, scene: scene(snapshot) };
    // With no `<` in it, no text can end the script element.
    let json = serde_json::to_string(&boot).unwrap_or_default().replace('<', "\\u003c");
    document(&place.title, &run, place.depth, Some(json), conclave_app::render(boot))
}

pub fn sheet(sheet: Sheet, snapshot: Snapshot) -> Html<String> {
    let (place, run) = (sheet.place(), snapshot.run.name.clone());
    document(&place.title, &run, place.depth, None, conclave_app::render_sheet(sheet, scene(snapshot)))
}

pub async fn show(hub: &Hub, shown: Page) -> Rendered {
    Ok(page(shown, hub.store.snapshot().await?))
}

pub async fn show_sheet(hub: &Hub, shown: Sheet) -> Rendered {
    Ok(sheet(shown, hub.store.snapshot().await?))
}
