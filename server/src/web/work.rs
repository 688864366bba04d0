//! The forms that begin a batch or a plan in rounds.

use std::sync::Arc;

use anyhow::Context;
use axum::Router;
use axum::extract::{Query, State};
use axum::routing::get;
use conclave_app::Sheet;
use conclave_protocol::{Answers, Form, Phase};

use super::render::{Rendered, show_sheet};
use super::settings::{Posted, Reply, form_of, go_on};
use crate::goal::edit::{Then, edit};
use crate::hub::Hub;
use crate::{goal, work};

pub fn routes() -> Router<Arc<Hub>> {
    Router::new().route("/batch", get(batch)).route("/rounds", get(rounds).post(begin_rounds))
}

async fn batch(State(hub): State<Arc<Hub>>, Query(typed): Query<Answers>) -> Rendered {
    let (mut form, state) = (Form { typed, ..Form::default() }, hub.engine.state());
    let paths: Vec<_> = form.get("paths").lines().filter(|line| !line.trim().is_empty()).map(String::from).collect();
    let waiting =
        state.config.commission.as_ref().and_then(|it| it.plan.clone()).filter(|_| state.run.phase == Phase::Ready);
    let mut plan = waiting.map(|plan| (plan, "start", Vec::new()));
    if !paths.is_empty() {
        let planned = work::batch::plan(&hub.project, &hub.store, &paths).await;
        form.error = planned.as_ref().err().map(|error| format!("{error:#}"));
        plan = planned.ok().map(|(plan, _)| {
            (plan.clone(), "batch", vec![("paths", serde_json::json!(paths).to_string()), ("approved", plan.digest)])
        });
    }
    show_sheet(&hub, Sheet::Batch(form, plan.map(Box::new))).await
}

async fn rounds(State(hub): State<Arc<Hub>>) -> Rendered {
    show_sheet(&hub, Sheet::Rounds(Form::of(goal::read(&goal::open(&hub.project)?)))).await
}

async fn begin_rounds(State(hub): State<Arc<Hub>>, posted: Posted) -> Reply {
    let mut form = form_of(posted);
    let begun = async {
        let given = |key: &str| Some(form.get(key).trim().to_owned()).filter(|text| !text.is_empty());
        let rounds =
            given("rounds").map(|count| count.parse().ok().context("Rounds takes a whole number.")).transpose()?;
        let flags = work::rounds::Flags {
            plan: given("profile.plan"),
            mode: given("mode"),
            rounds,
            local: given("local").is_some(),
        };
        edit(&hub, Then::Nothing, |document| goal::fill(document, &goal::changes(&mut form, goal::read(document))?))
            .await?;
        work::rounds::begin(&hub, flags).await.map(drop)
    };
    let begun = begun.await;
    go_on(&hub, begun, "./", form, |form| Ok(Sheet::Rounds(form))).await
}
