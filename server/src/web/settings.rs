//! The pages that edit conclave.toml.

use std::sync::Arc;

use anyhow::{Result, ensure};
use axum::Router;
use axum::extract::{Query, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use conclave_app::{SeatSheet, Sheet};
use conclave_engine::Command;
use conclave_engine::config::{self, CONFIG_FILE, Provider};
use conclave_protocol::{Answers, Form, Phase};
use serde::Deserialize;

use super::failure::Failure;
use super::render::{Rendered, show_sheet};
use crate::goal::edit::{Then, edit, rewrite};
use crate::goal::{self, seats};
use crate::hub::Hub;

pub type Reply = Result<Response, Failure>;
pub type Posted = axum::Form<Answers>;

pub fn routes() -> Router<Arc<Hub>> {
    Router::new()
        .route("/settings", get(settings).post(save_settings))
        .route("/seat", get(seat).post(save_seat))
        .route("/retire", post(retire))
        .route("/file", get(file).post(save_file))
}

pub fn form_of(axum::Form(mut typed): Posted) -> Form {
    let shown = typed.remove("shown").and_then(|json| serde_json::from_str(&json).ok()).unwrap_or_default();
    Form { typed, shown, error: None }
}

/// Goes on to the next page, or shows the form again with its error.
pub async fn go_on(
    hub: &Hub,
    saved: Result<()>,
    next: &str,
    mut form: Form,
    again: impl FnOnce(Form) -> Result<Sheet>,
) -> Reply {
    let Err(error) = saved else { return Ok(Redirect::to(next).into_response()) };
    form.error = Some(format!("{error:#}"));
    Ok((StatusCode::BAD_REQUEST, show_sheet(hub, again(form)?).await?).into_response())
}

#[derive(Deserialize)]
struct Saved {
    saved: Option<String>,
}

fn settings_sheet(hub: &Hub, form: Form, is_saved: bool) -> Result<Sheet> {
    let config = hub.project.config()?;
    let seats = [&config.cardinals[..], config.dean.as_slice(), &config.devils, &config.reviewers, &config.spares];
    let seats = seats.map(|members| members.iter().map(|member| config.seat(member)).collect());
    Ok(Sheet::Settings { form, seats, budget: config.cap().into(), is_saved })
}

async fn settings(State(hub): State<Arc<Hub>>, Query(query): Query<Saved>) -> Reply {
    let Ok(document) = goal::open(&hub.project) else { return Ok(Redirect::to("file").into_response()) };
    let sheet = settings_sheet(&hub, Form::of(goal::read(&document)), query.saved.is_some())?;
    Ok(show_sheet(&hub, sheet).await?.into_response())
}

async fn save_settings(State(hub): State<Arc<Hub>>, posted: Posted) -> Reply {
    let mut form = form_of(posted);
    let change = |document: &mut _| goal::fill(document, &goal::changes(&mut form, goal::read(document))?);
    let saved = edit(&hub, Then::TakeIn { new_providers: false }, change).await;
    go_on(&hub, saved, "settings?saved", form, |form| settings_sheet(&hub, form, false)).await
}

/// With no name, a new one.
#[derive(Deserialize)]
struct Which {
    role: String,
    name: Option<String>,
}

fn seat_sheet(hub: &Hub, Which { role, name }: Which, form: Form) -> Result<Sheet> {
    let mut providers: Vec<_> = hub.project.config()?.providers.into_keys().collect();
    let known: Vec<_> = Provider::well_known().map(|(name, _)| name).filter(|name| !providers.contains(name)).collect();
    providers.extend(known);
    Ok(Sheet::Seat(Box::new(SeatSheet { role, name, form, providers, runners: &config::RUNNERS })))
}

async fn seat(State(hub): State<Arc<Hub>>, Query(which): Query<Which>) -> Rendered {
    let form = match &which.name {
        Some(name) => Form::of(seats::read(&goal::open(&hub.project)?, &which.role, name)?),
        None => Form { typed: seats::run_by(&goal::suggest::agents()[0]), ..Form::default() },
    };
    show_sheet(&hub, seat_sheet(&hub, which, form)?).await
}

async fn save_seat(State(hub): State<Arc<Hub>>, Query(which): Query<Which>, posted: Posted) -> Reply {
    let mut form = form_of(posted);
    let new_providers = form.typed.remove("new_providers").is_some();
    let name = which.name.clone().unwrap_or(form.get("name").trim().into());
    let is_at_work = which.role == "cardinals" && hub.engine.state().run.phase == Phase::Running;
    let then = match is_at_work && which.name.is_none() {
        true => Then::Start { lanes: vec![name.clone()], new_providers },
        false => Then::TakeIn { new_providers },
    };
    let change = |document: &mut _| match &which.name {
        Some(name) => {
            let changes = goal::changes(&mut form, seats::read(document, &which.role, name)?)?;
            seats::edit(document, &which.role, name, &changes)
        }
        None => seats::add(document, &which.role, &form.typed),
    };
    let saved = edit(&hub, then, change).await;
    let next = if is_at_work { format!("lanes/{name}") } else { "settings?saved".into() };
    go_on(&hub, saved, &next, form, |form| seat_sheet(&hub, which, form)).await
}

/// A Cardinal's session ends, and its work stays on its branch.
async fn retire(State(hub): State<Arc<Hub>>, Query(Which { role, name }): Query<Which>) -> Reply {
    let name = name.unwrap_or_default();
    edit(&hub, Then::TakeIn { new_providers: false }, |document| seats::remove(document, &role, &name)).await?;
    let has_lane = hub.engine.state().lane(&name).is_some();
    if has_lane {
        hub.engine.send(Command::Pause { lanes: vec![name], now: true }).await?;
    }
    Ok(Redirect::to(if has_lane { "lanes" } else { "settings?saved" }).into_response())
}

/// The file itself is not sent twice.
fn revision(text: &str) -> Answers {
    goal::answers([("revision", &crate::token::hash(text))])
}

async fn file(State(hub): State<Arc<Hub>>) -> Rendered {
    let text = hub.project.config_text().map_err(anyhow::Error::from)?;
    let error = hub.project.config().err().map(|error| error.to_string());
    show_sheet(&hub, Sheet::File(Form { typed: goal::answers([("text", &text)]), shown: revision(&text), error })).await
}

async fn save_file(State(hub): State<Arc<Hub>>, posted: Posted) -> Reply {
    let mut form = form_of(posted);
    let write = || {
        ensure!(
            form.shown == revision(&hub.project.config_text()?),
            "Nothing is saved, as {CONFIG_FILE} was edited after this page was opened. Copy your changes, and open the page again."
        );
        let text = form.get("text").replace("\r\n", "\n");
        config::parse(&text).map_err(|error| anyhow::anyhow!("{CONFIG_FILE}:{error}"))?;
        goal::write_text(&hub.project, &text)
    };
    let saved = rewrite(&hub, Then::TakeIn { new_providers: form.typed.contains_key("new_providers") }, write).await;
    form.typed.remove("new_providers");
    go_on(&hub, saved, "settings?saved", form, |form| Ok(Sheet::File(form))).await
}
