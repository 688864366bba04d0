//! The documents behind `conclave status --json`, `GET /api/v1/status` and the board. They are a public interface.

use anyhow::Result;
use conclave_protocol::*;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::project::Project;
use crate::store::Store;
use crate::{clock, coord};

const PINGS: u32 = 3;

#[derive(Serialize, ToSchema)]
pub struct Status {
    name: String,
    goal: String,
    /// Null while no server runs.
    url: Option<String>,
    phase: Phase,
    /// `finish_line`, or the key of the cap that is reached.
    halt: Option<&'static str>,
    /// Whether the whole team is stopped.
    stopped: bool,
    unit: Option<String>,
    baseline: Option<f64>,
    /// The number on the base branch.
    merged: Option<f64>,
    /// The number with every proved win.
    best: Option<f64>,
    target: Option<f64>,
    spent_usd: f64,
    estimated_usd: f64,
    budget_usd: f64,
    budget_hours: f64,
    sandbox: Confinement,
    questions: Vec<Question>,
    /// Where the run may send anything.
    providers: Vec<String>,
    limits: Vec<ProviderLimit>,
    notices: Vec<String>,
    cardinals: Vec<Cardinal>,
    rulings: Vec<Ruling>,
    /// The open ones, and the latest 100.
    wins: Vec<WinStatus>,
    /// Lines of the board, as COORD.md has them.
    claims: Vec<String>,
    requests: Vec<String>,
    pings: Vec<String>,
}

#[derive(Serialize, ToSchema)]
struct ProviderLimit {
    provider: String,
    kind: LimitKind,
    until: Option<String>,
    cause: String,
}

#[derive(Serialize, ToSchema)]
struct WinStatus {
    id: WinId,
    lane: String,
    summary: String,
    commit: Oid,
    state: WinState,
    /// Null for the goal's own.
    measure: Option<String>,
    before: Option<f64>,
    after: Option<f64>,
    reason: Option<String>,
    patch: Option<Oid>,
    approved: bool,
    merged_as: Option<Oid>,
}

#[derive(Serialize, ToSchema)]
struct Cardinal {
    name: String,
    runner: String,
    model: Option<String>,
    billing: String,
    status: String,
    pid: Option<u32>,
    /// Null on this machine.
    host: Option<String>,
    paused: bool,
    spent_usd: f64,
    last_commit: String,
    state_head: Vec<String>,
    sessions: u32,
    running: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    started: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    last_exit: Option<i32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    last_outcome: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    last_duration_s: Option<i64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    last_end: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    last_log: Option<String>,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub struct BoardLine {
    pub id: PostId,
    pub at: String,
    pub section: Section,
    pub sender: String,
    pub text: String,
    pub win: Option<WinId>,
    pub withdrawn: bool,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize, utoipa::IntoParams)]
#[into_params(parameter_in = Query)]
pub struct BoardQuery {
    /// Only this one, without what is withdrawn.
    pub section: Option<Section>,
    /// Only lines with a lower id.
    pub before: Option<PostId>,
    /// How many of the latest. The default is 100, and the limit 100,000.
    pub last: Option<u32>,
}

/// Oldest first.
pub async fn board(
    store: &Store,
    run: &Run,
    BoardQuery { section, before, last }: BoardQuery,
) -> Result<Vec<BoardLine>> {
    let posts = store.board(run.board(), section, before, last.unwrap_or(RECENT as u32).min(100_000)).await?;
    let line = |Post { id, at, section, sender, text, win, is_withdrawn, .. }| BoardLine {
        id,
        at: clock::stamp(at),
        section,
        sender,
        text,
        win,
        withdrawn: is_withdrawn,
    };
    Ok(posts.into_iter().map(line).collect())
}

/// `url` is absent while no server runs.
pub async fn status(project: &Project, store: &Store, url: Option<&str>) -> Result<Status> {
    let snapshot = store.snapshot().await?;
    let run = &snapshot.run;
    let lines = async |section, limit| -> Result<Vec<String>> {
        Ok(store.posts_in(run.board(), section, limit).await?.iter().map(coord::line_of).collect())
    };
    let config = if run.phase == Phase::Empty { project.config().ok() } else { None };
    let (name, goal) = config.as_ref().map_or((&run.name, &run.goal), |it| (&it.conclave.name, &it.conclave.goal));
    let unstarted = config.iter().flat_map(|config| config.cardinals.iter().map(|member| config.seat(member)));
    let unstarted: Vec<_> = unstarted.map(|seat| Lane { name: seat.name.clone(), seat, ..Lane::default() }).collect();

    let mut cardinals = Vec::new();
    for lane in snapshot.lanes.iter().chain(&unstarted) {
        let last = match lane.running() {
            Some(_) => store.lane_sessions(run.id, &lane.name, 1).await?.pop(),
            None => lane.session.clone(),
        };
        cardinals.push(cardinal(project, run, lane, last.as_ref(), url.is_some()));
    }
    let all_paused = conclave_protocol::all_paused(&snapshot.lanes);
    let limit = |provider: &String| {
        let Limit { kind, until, cause, .. } = run.limit(provider, clock::now())?.clone();
        Some(ProviderLimit { provider: provider.clone(), kind, until: until.map(clock::stamp), cause })
    };
    Ok(Status {
        name: if name.is_empty() { project.folder_name() } else { name.clone() },
        goal: goal.clone(),
        url: url.map(String::from),
        phase: run.phase,
        halt: run.halt.map(|halt| if let Halt::Cap(cap) = halt { cap.key() } else { "finish_line" }),
        stopped: run.phase == Phase::Ended || run.phase == Phase::Running && (run.halt.is_some() || all_paused),
        unit: run.metric.as_ref().map(|metric| metric.unit.clone()),
        baseline: run.baseline_value(),
        merged: run.reading(&run.base.tree),
        best: snapshot.best_value(),
        target: run.metric.as_ref().and_then(|metric| metric.target),
        spent_usd: run.spent.total.dollars(),
        estimated_usd: run.spent.estimated.dollars(),
        budget_usd: run.budget.usd().dollars(),
        budget_hours: run.budget.hours(),
        sandbox: run.confinement,
        questions: run.questions.clone(),
        providers: run.providers.iter().cloned().collect(),
        limits: run.limits.keys().filter_map(limit).collect(),
        notices: run.warnings().collect(),
        cardinals,
        rulings: snapshot.rulings(),
        wins: snapshot.wins.iter().map(win).collect(),
        claims: lines(Section::Claims, RECENT as u32).await?,
        requests: lines(Section::Requests, RECENT as u32).await?,
        pings: lines(Section::Pings, PINGS).await?,
    })
}

fn win(win: &Win) -> WinStatus {
    let comparison = win.proof.comparison.as_ref();
    WinStatus {
        id: win.id,
        lane: win.lane.clone(),
        summary: win.summary.clone(),
        commit: win.commit.clone(),
        state: win.state,
        measure: comparison.map(|it| it.metric.name.clone()).filter(|name| !name.is_empty()),
        before: comparison.map(|it| it.before),
        after: comparison.map(|it| it.after),
        reason: win.reason.clone().or(win.merge_error.clone()),
        patch: win.change().map(|change| change.patch.clone()),
        approved: win.is_approved(),
        merged_as: win.merged_as.clone(),
    }
}

fn cardinal(project: &Project, run: &Run, lane: &Lane, last: Option<&Session>, is_served: bool) -> Cardinal {
    let now = clock::now();
    let running = lane.running().filter(|_| is_served);
    let last_commit =
        lane.head.as_ref().map(|head| format!("{} ago: {}", show::duration(now.seconds_since(head.at)), head.subject));
    let ended = last.and_then(|session| Some((session, session.end.as_ref()?)));
    Cardinal {
        name: lane.name.clone(),
        runner: lane.seat.runner.clone(),
        model: lane.seat.model.clone(),
        billing: lane.seat.billing.clone(),
        status: if is_served || lane.running().is_none() { lane.status(run, now) } else { "interrupted".into() },
        pid: running.and_then(|session| session.pid),
        host: running.and_then(|session| session.host.clone()),
        paused: lane.pause.is_some() && run.started_at.is_some(),
        spent_usd: lane.spent.total.dollars(),
        last_commit: last_commit.unwrap_or_default(),
        state_head: lane.head.as_ref().map(|head| head.state.clone()).unwrap_or_default(),
        sessions: lane.sessions(),
        running: running.is_some(),
        started: running.map(|session| clock::stamp(session.started_at)),
        last_exit: ended.map(|(_, end)| end.exit_code.unwrap_or(-1)),
        last_outcome: ended.map(|(_, end)| end.outcome.describe()),
        last_duration_s: ended.map(|(session, end)| end.at.seconds_since(session.started_at).round() as i64),
        last_end: ended.map(|(_, end)| clock::stamp(end.at)),
        last_log: ended.map(|(session, _)| project.transcript_path(session.id).to_string_lossy().into()),
    }
}
