//! The sessions that only answer: the Dean, Devils, reviewers, planners, saboteurs and the doctor's ping.

use anyhow::{Context, Result};
use conclave_engine::State;
use conclave_protocol::{Oid, Outcome, Task, Trees};

use super::launch::Agent;
use super::watch::Ended;
use super::{brief, faults};
use crate::bench::Scratch;
use crate::clock;

const PING: &str = "Answer with the one word: pong";

pub async fn give(agent: &Agent<'_>, state: &State) -> Result<Ended> {
    let (hub, session, base) = (agent.hub, agent.session, &state.run.base);
    let best = state.best_tree().unwrap_or(&base.tree);
    let (brief, before, after) = match session.task {
        Task::Devil(round) => (brief::for_devil(hub, state, session, round).await?, &base.tree, best),
        Task::Review(win) => {
            let win = state.wins.get(&win).context("the win is no longer open")?;
            let trees = &win.change().context("the win has no change")?.trees;
            (brief::for_reviewer(hub, state, session, win).await?, &trees.before, &trees.after)
        }
        Task::Dean(counsel) => (brief::for_dean(hub, state, session, counsel).await?, &base.tree, best),
        Task::Plan(counsel) => (brief::for_dean(hub, state, session, counsel).await?, &base.tree, &base.tree),
        Task::Round(_) => (brief::for_planner(hub, state, session).await?, &base.tree, best),
        Task::Audit(_) => {
            let stage = state.stage().context("there is no stage")?;
            (brief::for_auditor(hub, state, session, stage).await?, &stage.before, &stage.head)
        }
        Task::Fault(win, control) => {
            let trees = &state.wins.get(&win).and_then(|win| win.change()).context("the win is no longer open")?.trees;
            (faults::brief(state, win, control)?, &trees.before, &trees.after)
        }
        Task::Ping | Task::Checks | Task::Work | Task::Deliberate | Task::Draft => {
            (PING.into(), &base.tree, &base.tree)
        }
    };
    let scratch = desk(agent, &base.commit, Trees { before: before.clone(), after: after.clone() }).await?;
    if let Task::Fault(win, control) = session.task {
        let disarmed = super::tree_in(hub, &scratch.place, &base.commit).await?;
        let ended = agent.run(&scratch.place, brief).await?;
        if ended.outcome == Outcome::Finished && ended.trouble.is_none() {
            faults::take(hub, state, (win, control), disarmed, &scratch.place).await?;
        }
        return Ok(ended);
    }
    let ended = agent.run(&scratch.place, brief).await?;
    if let Task::Dean(counsel) | Task::Plan(counsel) = session.task
        && ended.outcome == Outcome::Finished
        && ended.trouble.is_none()
        && !ended.answer.trim().is_empty()
    {
        crate::dean::hear(hub, state, counsel, &scratch.place, &ended.answer).await;
    }
    Ok(ended)
}

/// A place with a checkout of a change. Seats that only read share one, which is made once.
pub async fn desk(agent: &Agent<'_>, parent: &Oid, trees: Trees) -> Result<Scratch> {
    let (hub, key) = (agent.hub, (parent.clone(), trees));
    let (parent, Trees { before, after }) = key.clone();
    let check_out = async {
        let scratch = agent.builds.scratch();
        // Two commits, so that `git show` is the change under review.
        let commit = hub.mirror.with(move |objects| {
            let under = objects.commit(&before, &[&parent], "The code before the change", clock::now())?;
            objects.commit(&after, &[&under], "The change", clock::now())
        });
        hub.sandbox.git(&scratch.place, &["disarmed", &commit.await?.0], false).await?;
        Ok(scratch)
    };
    if !agent.session.seat.has_tools() {
        Ok(agent.builds.scratch())
    } else if agent.session.task.may_write() || agent.builds.visit.is_some() {
        check_out.await
    } else {
        hub.builds.shared(key, check_out).await
    }
}
