//! Deliberation: beginning one, its gates, and handing its code to the proof.

pub mod focus;
pub mod roster;

use anyhow::{Context, Result, ensure};
use conclave_engine::config::paircode::FocusSettings;
use conclave_engine::config::{Commission, Draft, Spec, is_amount};
use conclave_engine::{Command, Finding, Intent, Refusal, Reply, State};
use conclave_protocol::*;

use self::focus::Focus;
use crate::configure::{configure, configure_for};
use crate::hub::Hub;
use crate::{agents, secrets};

const MAX_ROUNDS: u32 = 50;

/// Its calls are paid from a run, so one is opened where none is. That also takes in conclave.toml and the base.
async fn find_a_run(hub: &Hub) -> Result<()> {
    let state = hub.engine.state();
    state.require_no_drive()?;
    if matches!(state.run.phase, Phase::Empty | Phase::Planning)
        || state.run.phase == Phase::Ended && !state.follows_base()
    {
        configure(hub, Intent::Plan, false).await?;
    }
    Ok(())
}

pub async fn begin(hub: &Hub, request: DriveRequest) -> Result<Reply> {
    let _one_at_a_time = hub.config_lock.lock().await;
    find_a_run(hub).await?;
    let drive = prepare(hub, &hub.engine.state(), request).map_err(|error| Refusal::Invalid(format!("{error:#}")))?;
    hub.engine.send(Command::Drive(drive.into())).await
}

pub async fn resume(hub: &Hub) -> Result<Reply> {
    if hub.engine.state().drive.as_ref().is_some_and(|drive| matches!(drive.end, Some(Err(_)))) {
        find_a_run(hub).await?;
    }
    hub.engine.send(Command::ResumeDrive).await
}

/// Writes to the focus's folder only once nothing can refuse it.
fn prepare(hub: &Hub, state: &State, request: DriveRequest) -> Result<Drive> {
    let rounds =
        [request.research_rounds.unwrap_or(2), request.plan_rounds.unwrap_or(2), request.execute_rounds.unwrap_or(1)];
    ensure!(
        rounds != [0; 3] && rounds.iter().all(|count| *count <= MAX_ROUNDS),
        "Give a stage from 1 to {MAX_ROUNDS} rounds."
    );
    ensure!(request.timeout_s.is_none_or(is_amount), "The timeout is a number of seconds above 0.");
    let topic = request.topic.as_deref().map(|topic| secrets::hide(topic.trim()));
    topic.as_deref().map(focus::require_a_topic).transpose()?;
    let builds = rounds[Matter::Execute as usize] > 0;
    ensure!(
        !builds || !state.follows_base(),
        "A run is under way or has open wins, so nothing else can be built. Rule on those and run `conclave end`, or give `--execute-rounds 0`."
    );
    let settings = if topic.is_some() { FocusSettings::default() } else { Focus::active(&hub.project)?.settings()? };
    let (config, task) = (&state.config, if builds { Task::Work } else { Task::Deliberate });
    let (alpha, peers) =
        (roster::alpha(config, &request)?, roster::peers(&hub.project, config, &request.peers, &settings)?);
    let can_start = |seat: &Seat, task| {
        let member = config.member_in(seat).context("it has no agent")?;
        agents::require_launchable(hub, config, &member, task).with_context(|| format!("`{}` cannot start", seat.name))
    };
    can_start(&alpha, task)?;
    peers.iter().map(|(seat, _)| can_start(seat, Task::Deliberate)).reduce(Result::or).transpose()?;
    let focus =
        topic.as_ref().map_or_else(|| Focus::active(&hub.project), |topic| Focus::open(&hub.project, topic, topic))?;
    let stages = Matter::ALL.into_iter().zip(rounds).filter(|(_, rounds)| *rounds > 0);
    stages.clone().try_for_each(|(matter, _)| focus.set_aside(matter))?;
    let title =
        topic.unwrap_or(focus.text()?.lines().next().unwrap_or_default().trim_start_matches("# FOCUS — ").into());
    Ok(Drive {
        topic: show::clip(&show::one_line(&title), 200),
        rules: focus.settings().map(|settings| settings.rules).unwrap_or_default(),
        debates: stages.map(|(matter, rounds)| Debate { matter, rounds, ..Debate::default() }).collect(),
        timeout_s: request.timeout_s,
        folder: focus.folder,
        alpha,
        peers,
        ..Drive::default()
    })
}

/// Its files are renamed, or the next call would meet them again.
pub async fn answer_gate(hub: &Hub, text: String) -> Result<Reply> {
    let _no_watcher_meanwhile = hub.config_lock.lock().await;
    let files = hub.engine.state().drive.as_ref().and_then(|drive| drive.gate.clone()).unwrap_or_default().files;
    let reply = hub.engine.send(Command::AnswerGate(text.clone())).await?;
    for file in files.iter().filter(|file| hub.project.root.join(file).exists()) {
        let asked = focus::read(&hub.project.root, file).unwrap_or_default();
        let (folder, name) = file.rsplit_once('/').unwrap_or_default();
        focus::write(
            &hub.project.root,
            &format!("{folder}/ANSWERED-{name}"),
            &format!("{asked}\n\n## Answer\n\n{text}\n"),
        )?;
        std::fs::remove_file(hub.project.root.join(file))?;
    }
    Ok(reply)
}

pub async fn notice_a_removed_gate(hub: &Hub) {
    let is_removed = || {
        let state = hub.engine.state();
        let files = state.open_drive().and_then(|drive| drive.gate.as_ref()).map_or(&[][..], |gate| &gate.files);
        !files.is_empty() && !files.iter().any(|file| hub.project.root.join(file).exists())
    };
    if is_removed()
        && let Ok(_lock) = hub.config_lock.try_lock()
    {
        hub.engine.report(Command::GateRemoved).await;
    }
}

pub async fn seal(hub: &Hub, state: &State) -> Result<Finding> {
    let (drive, debate) =
        state.drive.as_ref().and_then(|drive| Some((drive, drive.debate()?))).context("there is nothing to seal")?;
    let focus = Focus::of(&hub.project, drive);
    focus.seal(debate.matter)?;
    // A server that was killed may have got this far.
    let is_handed_over = state.config.specs().iter().any(|spec| spec.lane.starts_with(&drive.lane_prefix()));
    if debate.matter == Matter::Execute && !is_handed_over {
        let commission =
            commission(hub, state, drive, debate, focus.outcome(Matter::Plan)?.map_or_else(|| focus.text(), Ok)?)
                .await?;
        if state.run.phase != Phase::Planning {
            crate::work::make_room(hub).await?;
        }
        configure_for(hub, Some(commission), Intent::Start(Vec::new()), false).await?;
    }
    Ok(Finding::Saved(focus.folder))
}

/// A lane for alpha's code, and one for each fork. The other seats review them.
async fn commission(hub: &Hub, state: &State, drive: &Drive, debate: &Debate, plan: String) -> Result<Commission> {
    let forks = drive.peers.iter().filter(|(_, mode)| *mode == PeerMode::FullFork).map(|(seat, _)| seat);
    let mut commission =
        Commission { goal: drive.topic.clone(), max_lanes: 1 + drive.peers.len(), ..Commission::default() };
    for seat in [&drive.alpha].into_iter().chain(forks) {
        let Some(commit) = debate.draft_of(&seat.name).cloned() else { continue };
        let (head, trees) =
            hub.mirror.with(move |objects| Ok((objects.head(&commit, "")?, objects.change_of(&commit)?))).await?;
        let (lane, draft) = (drive.lane_prefix() + &seat.name, Some(Draft { seat: seat.clone(), head, trees }));
        commission.specs.push(Spec {
            lane,
            title: drive.topic.clone(),
            text: plan.clone(),
            stage: 1,
            draft,
            ..Spec::default()
        });
    }
    if state.config.verify.review {
        let seats =
            drive.peers.iter().map(|(seat, _)| seat).chain((commission.specs.len() > 1).then_some(&drive.alpha));
        commission.over.reviewers = seats.filter_map(|seat| state.config.member_in(seat)).collect();
    }
    Ok(commission)
}
