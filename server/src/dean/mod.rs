//! The Dean's side of the server: questions in, and proposals carried out once the Pope has accepted them.

mod plan;

use anyhow::Result;
use conclave_engine::orders::{self, Advice, Order};
use conclave_engine::{Command, Intent, Refusal, Reply, State};
use conclave_protocol::{CounselId, DEAN, Idea, Phase, show};

use crate::configure::configure;
use crate::goal::edit::{Then, edit};
use crate::goal::{self, seats};
use crate::hub::Hub;
use crate::sandbox::Place;

/// Its sessions are paid from a run, so one is opened if there is none that could pay.
pub async fn ask(hub: &Hub, text: String) -> Result<Reply> {
    let state = hub.engine.state();
    let needs_a_run = match state.run.phase {
        Phase::Empty | Phase::Planning => true,
        Phase::Ended => !state.dean_can_answer() && !state.follows_base(),
        Phase::Checking | Phase::CheckFailed | Phase::Ready | Phase::Running => false,
    };
    if needs_a_run && !text.trim().is_empty() {
        let agent = goal::suggest::agents().remove(0);
        if hub.project.config()?.dean_seat().is_none() && agent.is_ready() {
            edit(hub, Then::Nothing, |document| seats::add(document, DEAN, &seats::run_by(&agent))).await?;
        }
        if hub.project.config()?.dean_seat().is_some() {
            configure(hub, Intent::Plan, false).await?;
        }
    }
    hub.engine.send(Command::AskDean(text)).await
}

/// Reads a session's answer, and sees for itself what that rests on. `place` is the session's checkout.
pub async fn hear(hub: &Hub, state: &State, counsel: CounselId, place: &Place, answer: &str) {
    let heard = async {
        let mut advice = orders::read(answer).map_err(anyhow::Error::msg)?;
        advice.ideas = ideas_of(hub, &advice.orders).await?;
        if let ([Order::Plan(proposed)], false) = (&advice.orders[..], state.run.phase == Phase::Running) {
            orders::check_plan(proposed)?;
            (advice.commit, advice.findings) = plan::try_out(hub, state, place, proposed).await?;
        }
        anyhow::Ok(Box::<Advice>::new(advice))
    };
    let advice = heard.await.map_err(|error| crate::secrets::hide(&format!("{error:#}")));
    hub.engine.report(Command::Counselled { counsel, advice }).await;
}

async fn ideas_of(hub: &Hub, orders: &[Order]) -> Result<Vec<Idea>> {
    let mut ideas = Vec::new();
    for order in orders {
        if let Order::SendIdea { idea, .. } = order {
            ideas.push(crate::actions::untried_idea(hub, *idea).await?);
        }
    }
    Ok(ideas)
}

pub async fn accept(hub: &Hub, counsel: CounselId, proposal: usize, to_edit: bool) -> Result<Reply> {
    let state = hub.engine.state();
    let order = state.proposed(counsel, proposal)?;
    let (before, ideas) = (&state.counsels[&counsel], ideas_of(hub, std::slice::from_ref(&order)).await?);
    // First, so that a second tap finds nothing to accept.
    hub.engine.send(Command::RuleOnProposal { counsel, proposal, accepts: true, ideas }).await?;
    let written = match &order {
        Order::Plan(accepted) => plan::adopt(hub, accepted, before.proposals[proposal].commit.as_ref(), to_edit).await,
        Order::AddLane(charge) => {
            let then = Then::Start { lanes: vec![charge.lane.clone()], new_providers: false };
            edit(hub, then, |document| seats::add_lane(document, &plan::answers_of(charge))).await
        }
        Order::Rule { text } => {
            let add = |document: &mut _| {
                let rules = format!("{}\n{}", goal::read(document)["conclave.rules"], show::one_line(text));
                goal::fill(document, &goal::answers([("conclave.rules", &rules)]))
            };
            edit(hub, Then::TakeIn { new_providers: false }, add).await
        }
        _ => Ok(()),
    };
    if written.is_err() {
        hub.engine.report(Command::Reopen(before.clone().into())).await;
    }
    Ok(written.map(|()| Reply::Done).map_err(|error| Refusal::Conflict(format!("{error:#}")))?)
}
