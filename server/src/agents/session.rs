//! One session of any seat, from its token to its report. A lane's work is kept however it ended.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use conclave_engine::config::Config;
use conclave_engine::{Command, SessionReport, State, Worked};
use conclave_protocol::{EntryKind, Outcome, Session, SessionId, Task};

use super::clone::{LaneClone, Leftovers, Tip};
use super::launch::{Agent, require_launchable};
use super::seats::Pass;
use super::transcripts::Transcript;
use super::watch::Ended;
use super::{advice, brief};
use crate::bench::Builds;
use crate::gateway::Upstream;
use crate::hosts::{self, Errand, Lost, Visit};
use crate::hub::Hub;
use crate::secrets;
use crate::supervisor::caught;

pub const UNSAVED: &str = "its work is in its clone, but could not be committed";
/// How long a session's report waits for its last calls, so that it shows their cost.
const SETTLING: Duration = Duration::from_secs(1);

pub async fn run_session(hub: &Hub, id: SessionId) {
    let state = hub.engine.state();
    let Some(session) = state.session(id) else { return };
    let _its_clone = match session.task {
        Task::Work => Some(hub.locks.take(&crate::locks::of_clone(&session.seat.name)).await),
        _ => None,
    };
    let member = state.config.member_in(&session.seat);
    let upstream = member.and_then(|member| Upstream::for_member(&hub.project, &state.config, &member).ok()).flatten();
    let pass = hub.seats.admit(session, upstream);
    let failed = |error: anyhow::Error| {
        let outcome = if error.is::<Lost>() { Outcome::Lost } else { Outcome::Failed };
        outcome(secrets::hide(&format!("{error:#}")))
    };

    let transcript = hub.transcripts.append_to(id);
    let (mut start, mut visit) = (None, None);
    let ended = match (&transcript, session.stop) {
        // It was running when the last server ended, and only its work is left to save.
        (_, Some(stop)) => Ok(Outcome::Stopped(stop).into()),
        (Ok(transcript), None) => caught(run(hub, &state, session, &pass, transcript, &mut start, &mut visit)).await,
        (Err(error), None) => Err(anyhow::anyhow!("its transcript cannot be written: {error}")),
    };
    let Ended { outcome, exit_code, answer, trouble } = ended.unwrap_or_else(|error| failed(error).into());
    let mut report = SessionReport { outcome, exit_code, head: None, work: Worked::Nothing, answer, trouble };

    let _in_order = pass.occupant.reading_head.lock().await;
    // What a lost host still has is taken in by the lane's next session there.
    let is_within_reach = !matches!(report.outcome, Outcome::Lost(_)) && (visit.is_some() || session.host.is_none());
    if session.task == Task::Work
        && is_within_reach
        && let Err(error) = caught(keep_work(hub, session, &pass, start, &mut report)).await
    {
        report.outcome = failed(error.context(UNSAVED));
    }
    if session.task == Task::Work
        && let Err(error) = crate::actions::release(hub, &session.seat.name, "").await
    {
        tracing::error!("cannot release the claims of {}: {error:#}", session.seat.name);
    }
    drop(visit);
    let settled = hub.engine.until(|state| state.calls.values().all(|call| call.session != id).then_some(()));
    tokio::time::timeout(SETTLING, settled).await.ok();
    let stop = hub.engine.state().session(id).and_then(|session| session.stop);
    if let Ok(transcript) = &transcript {
        transcript.add(EntryKind::Note, &format!("Session {} {}", session.number, report.conclusion(stop).describe()));
    }
    let (seat, role, outcome) = (&session.seat.name, session.task.role(), report.conclusion(stop).describe());
    tracing::info!(session = id.0, seat, role, outcome, "session ended");
    hub.engine.report(Command::SessionEnded { session: id, report }).await;
}

/// Sets `start` to where a lane stood when its agent began, and `visit` to its host.
async fn run(
    hub: &Hub,
    state: &State,
    session: &Session,
    pass: &Pass<'_>,
    transcript: &Transcript<'_>,
    start: &mut Option<Tip>,
    visit: &mut Option<Arc<Visit>>,
) -> Result<Ended> {
    let config = &state.config;
    let member = &config.member_in(&session.seat).context("it is no longer in conclave.toml")?;
    require_launchable(hub, config, member, session.task)?;
    tokio::select! {
        arrived = arrive(hub, config, &member.host, session) => *visit = arrived?,
        stop = hub.engine.until(|state| state.session(session.id)?.stop) => return Ok(Outcome::Stopped(stop).into()),
    }
    visit.as_ref().map(|visit| pass.occupant.visit.set(Arc::downgrade(visit)));
    let builds = &visit.clone().map_or(hub.builds.clone(), Builds::on);
    let agent = Agent { hub, config, member, session, pass, transcript, builds };
    if matches!(session.task, Task::Deliberate | Task::Draft) {
        return super::deliberation::call(&agent, state).await;
    }
    if session.task != Task::Work {
        return advice::give(&agent, state).await;
    }
    let clone = LaneClone::of(hub, &pass.occupant)?;
    *start = Some(clone.sync(session.id).await?);
    let brief = brief::for_cardinal(hub, &hub.engine.state(), session, agent.runner()?.runs_commands()).await?;
    tokio::select! {
        ended = agent.run(&clone.place, brief) => ended,
        () = clone.keep_fetching(&pass.occupant) => unreachable!("it never returns"),
    }
}

async fn arrive(hub: &Hub, config: &Config, host: &str, session: &Session) -> Result<Option<Arc<Visit>>> {
    let placed = |host, queued| hub.engine.report(Command::Placed { session: session.id, host, queued });
    let slot = &format!("{}-{}", session.task.role(), session.seat.name);
    let errand = Errand { host, slot, session: Some(session.id), is_exclusive: false };
    let visit = hosts::visit(hub, config, errand, |why| placed(host.into(), Some(why))).await?;
    if let Some(visit) = &visit {
        placed(visit.label.clone(), None).await;
    }
    Ok(visit)
}

async fn keep_work(
    hub: &Hub,
    session: &Session,
    pass: &Pass<'_>,
    start: Option<Tip>,
    report: &mut SessionReport,
) -> Result<()> {
    let is_finished = report.outcome == Outcome::Finished;
    let leftovers = if is_finished { Leftovers::TrackedAndNotes } else { Leftovers::All };
    report.answer.clear();
    let clone = LaneClone::of(hub, &pass.occupant)?;
    let Some(end) = clone.save(leftovers).await? else { return Ok(()) };
    report.work = match start {
        Some(start) if start.code != end.code => Worked::Code,
        Some(start) if start.head.commit != end.head.commit => Worked::NotesOnly,
        _ => Worked::Nothing,
    };
    // An agent that got its work done only talked about limits.
    report.trouble.take_if(|_| is_finished && report.work != Worked::Nothing);
    report.head = Some(end.head.clone());
    // A piece's builder that has ended by itself has said that it is done, though an earlier session did the work.
    let is_a_piece = hub.engine.state().config.spec(&session.seat.name).is_some();
    let cannot_offer = report.work == Worked::Code && !super::runners::named(&session.seat.runner)?.runs_commands();
    if is_finished && (is_a_piece || cannot_offer) {
        let (summary, offered) = (end.head.subject.clone(), clone.offered(end).await?);
        if offered.change.before != offered.change.after {
            hub.engine.report(Command::Offer { session: session.id, summary, offered }).await;
        }
    }
    Ok(())
}
