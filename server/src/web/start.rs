//! The three steps to a working team: the commands, their trial, and who works for how much. Each step is kept in
//! conclave.toml, so any of them can be reloaded.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use axum::Router;
use axum::extract::State;
use axum::response::{IntoResponse, Redirect};
use axum::routing::get;
use conclave_app::{Sheet, StartSheet, TeamSheet};
use conclave_protocol::{Better, Form, Phase, Trial, show};
use regex::Regex;

use super::render::show_sheet;
use super::settings::{Posted, Reply, form_of, go_on};
use crate::goal::edit::{Then, edit};
use crate::goal::{self, seats, suggest};
use crate::hub::Hub;

pub fn routes() -> Router<Arc<Hub>> {
    Router::new()
        .route("/start", get(commands).post(try_commands))
        .route("/trial", get(trial).post(choose_number))
        .route("/team", get(team).post(start_team))
}

fn commands_sheet(hub: &Hub, form: Form, found: suggest::Commands) -> Result<Sheet> {
    let suggest::Commands { setups, gates, benchmarks } = found;
    let repository = hub.project.root.display().to_string();
    Ok(Sheet::Start(Box::new(StartSheet { repository, form, agents: suggest::agents(), setups, gates, benchmarks })))
}

async fn commands(State(hub): State<Arc<Hub>>) -> Reply {
    let Some(document) = goal::open(&hub.project).ok().filter(|_| hub.engine.state().run.phase != Phase::Running)
    else {
        return Ok(Redirect::to("settings").into_response());
    };
    let (mut form, found) = (Form::of(goal::read(&document)), suggest::commands(&hub.project).await);
    if form.get("conclave.goal").is_empty() {
        let unset: Vec<_> = found.answers().into_iter().filter(|(key, _)| form.get(key).is_empty()).collect();
        form.typed.extend(unset);
    }
    Ok(show_sheet(&hub, commands_sheet(&hub, form, found)?).await?.into_response())
}

async fn try_commands(State(hub): State<Arc<Hub>>, posted: Posted) -> Reply {
    let mut form = form_of(posted);
    let change = |document: &mut _| {
        ensure!(
            hub.engine.state().run.phase != Phase::Running,
            "A run is under way. Change it in Settings, or end it first."
        );
        goal::fill(document, &goal::changes(&mut form, goal::read(document))?)
    };
    let mut tried = edit(&hub, Then::Nothing, change).await;
    if tried.is_ok() {
        form.shown = goal::read(&goal::open(&hub.project)?);
        tried = crate::configure::try_commands(&hub).await;
    }
    let found = suggest::commands(&hub.project).await;
    go_on(&hub, tried, "trial", form, |form| commands_sheet(&hub, form, found)).await
}

async fn trial(State(hub): State<Arc<Hub>>) -> Reply {
    let Some(trial) = hub.trials.latest() else { return Ok(Redirect::to("start").into_response()) };
    let refresh = (!trial.is_over).then_some([("refresh", "1")]);
    let is_measured = hub.project.config().is_ok_and(|config| config.measure.is_some());
    Ok((refresh, show_sheet(&hub, Sheet::Trial { trial, is_measured }).await?).into_response())
}

/// With no pattern, the command is timed.
async fn choose_number(State(hub): State<Arc<Hub>>, posted: Posted) -> Reply {
    let (pattern, trial) = (form_of(posted).get("pattern").to_owned(), hub.trials.latest().unwrap_or_default());
    let (unit, better) = match trial.choices.iter().find(|choice| choice.pattern == pattern) {
        Some(choice) => (choice.unit.as_str(), choice.better),
        None if pattern.is_empty() => (if seconds(&trial) < Some(1.0) { "ms" } else { "s" }, Better::Lower),
        None => return Ok(Redirect::to("trial").into_response()),
    };
    let chosen = [("measure.pattern", pattern.as_str()), ("measure.unit", unit), ("measure.better", better.word())];
    let change = |document: &mut _| {
        let mut changes = goal::answers(chosen);
        match goal::read(document)["measure.pattern"] == pattern && !pattern.is_empty() {
            true => changes.clear(),
            // The old finish line was for another number.
            false => drop(changes.insert("measure.target".into(), String::new())),
        }
        goal::fill(document, &changes)
    };
    edit(&hub, Then::Nothing, change).await?;
    Ok(Redirect::to("team").into_response())
}

fn seconds(trial: &Trial) -> Option<f64> {
    trial.steps.last()?.result.clone()?.ok()
}

fn team_sheet(hub: &Hub, form: Form) -> Result<TeamSheet> {
    let (config, trial) = (hub.project.config()?, hub.trials.latest().unwrap_or_default());
    let value = config.measure.as_ref().and_then(|measure| match &measure.pattern {
        Some(pattern) => trial.choices.iter().find(|choice| choice.pattern == *pattern).map(|choice| choice.value),
        None => Some(seconds(&trial)? * measure.units_per_second()?),
    });
    let seats = config.cardinals.iter().map(|member| config.seat(member)).collect();
    Ok(TeamSheet { form, value, seats, agents: suggest::agents(), budget: config.cap() })
}

async fn team(State(hub): State<Arc<Hub>>) -> Reply {
    let mut sheet = team_sheet(&hub, Form::of(goal::read(&goal::open(&hub.project)?)))?;
    let form = &mut sheet.form;
    let doubles =
        Regex::new(r"(?i)\b(twice|2[x×]|halve|half|double)\b").is_ok_and(|it| it.is_match(form.get("conclave.goal")));
    if let Some(value) = sheet.value.filter(|_| doubles && form.get("measure.target").is_empty()) {
        let target = if form.get("measure.better") == "higher" { value * 2.0 } else { value / 2.0 };
        form.typed.insert("measure.target".into(), show::number(target));
    }
    form.typed.extend(goal::answers([("agent", "0"), ("lanes", "cardinal-1\ncardinal-2")]));
    Ok(show_sheet(&hub, Sheet::Team(Box::new(sheet))).await?.into_response())
}

async fn start_team(State(hub): State<Arc<Hub>>, posted: Posted) -> Reply {
    let mut form = form_of(posted);
    let then = match form.typed.remove("only_check") {
        Some(_) => Then::Check,
        None => Then::Start { lanes: Vec::new(), new_providers: false },
    };
    let change = |document: &mut _| {
        goal::fill(document, &goal::changes(&mut form, goal::read(document))?)?;
        for line in form.get("lanes").lines().filter(|line| !line.trim().is_empty()) {
            let mut seat = match form.get("agent").parse::<usize>() {
                Ok(index) => seats::run_by(suggest::agents().get(index).context("There is no such agent.")?),
                Err(_) => goal::answers([("runner", "custom"), ("command", form.get("command"))]),
            };
            let (name, lane) = line.split_once(':').unwrap_or((line, ""));
            seat.extend(goal::answers([("name", name), ("lane", lane), ("model", form.get("model"))]));
            seats::add(document, "cardinals", &seat)?;
        }
        Ok(())
    };
    let started = edit(&hub, then, change).await;
    go_on(&hub, started, "./", form, |form| Ok(Sheet::Team(Box::new(team_sheet(&hub, form)?)))).await
}
