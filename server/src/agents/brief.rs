//! What each role is told at the start of a session. No brief grows with the length of the run.

use anyhow::{Context, Result};
use askama::Template;
use conclave_engine::State;
use conclave_engine::config::{Config, Criterion, Member, Spec};
use conclave_protocol::*;

use super::playbooks;
use crate::hub::Hub;
use crate::{clock, token};

const OWN_WINS: u32 = 6;
const PAST_PIECES: usize = 150;
const PAST_WINS: u32 = 15;
/// Rulings on wins are decisions too, and there may be many since the last one in words.
const DECISIONS: u32 = 1000;
const DECISIONS_CHARS: usize = 16_000;
const POSTS_A_SECTION: u32 = 8;
const EARLIER_COUNSELS: usize = 4;
const IDEAS: u32 = 30;
const SUGGESTED_IDEAS: u32 = 6;
const STATE_CHARS: usize = 6000;
const ALL_STATES_CHARS: usize = 24_000;
const DIFF_CHARS: usize = 2_000_000;
const PERSONA: &str = "a sceptical senior engineer who has seen many optimisations fail";

/// What every brief says of the goal.
struct Goal<'a> {
    config: &'a Config,
    run: &'a Run,
    best: Option<f64>,
}

impl<'a> Goal<'a> {
    fn of(state: &'a State) -> Self {
        Self {
            config: &state.config,
            run: &state.run,
            best: state.best_tree().and_then(|tree| state.run.reading(tree)),
        }
    }
}

#[derive(Template)]
#[template(path = "cardinal.md", escape = "none")]
struct Cardinal<'a> {
    goal: Goal<'a>,
    member: Member,
    playbook: String,
    lane_file: String,
    lane: &'a Lane,
    session: &'a Session,
    runs_commands: bool,
    time: String,
    idea: Option<&'a Idea>,
    suggestions: Vec<Idea>,
    own_wins: Vec<Win>,
    dead_ends: Vec<String>,
    decisions: Vec<Post>,
    board: Vec<Post>,
}

#[derive(Template)]
#[template(path = "builder.md", escape = "none")]
struct Builder<'a> {
    goal: Goal<'a>,
    member: Member,
    spec: &'a Spec,
    lane: &'a Lane,
    session: &'a Session,
    runs_commands: bool,
    time: String,
    own_wins: Vec<Win>,
    decisions: Vec<Post>,
}

#[derive(Template)]
#[template(path = "planner.md", escape = "none")]
struct Planner<'a> {
    goal: Goal<'a>,
    stage: &'a Stage,
    plan: &'a str,
    has_checkout: bool,
    files: Vec<String>,
    lanes: &'a [Lane],
    decisions: Vec<Post>,
}

pub async fn for_planner(hub: &Hub, state: &State, session: &Session) -> Result<String> {
    let (stage, rounds) = state.stage().zip(state.config.rounds()).context("no round is being planned")?;
    let tree = stage.before.clone();
    let brief = Planner {
        goal: Goal::of(state),
        plan: &rounds.plan,
        has_checkout: session.seat.has_tools(),
        files: hub.mirror.with(move |objects| objects.outline(&tree)).await?,
        lanes: &state.lanes[state.lanes.len().saturating_sub(PAST_PIECES)..],
        decisions: decisions(hub, state.run.id).await?,
        stage,
    };
    Ok(brief.render()?)
}

pub async fn for_cardinal(hub: &Hub, state: &State, session: &Session, runs_commands: bool) -> Result<String> {
    let (store, run, name) = (&hub.store, state.run.id, &session.seat.name);
    let lane = state.lane(name).context("the lane is gone")?;
    let own_wins = store.lane_wins(run, name, OWN_WINS).await?;
    let (decisions, board) = (decisions(hub, run).await?, board(hub, run).await?);
    let (member, time) =
        (state.cardinal(name).context("it is no longer in conclave.toml")?, clock::stamp(clock::now()));
    if let Some(spec) = state.config.spec(name) {
        return Ok(Builder {
            goal: Goal::of(state),
            member,
            spec,
            lane,
            session,
            runs_commands,
            time,
            own_wins,
            decisions,
        }
        .render()?);
    }
    let mut suggestions = store.ideas_in(run, IdeaState::Untried, SUGGESTED_IDEAS).await?;
    suggestions.retain(|idea| idea.round == state.ids.round);
    let brief = Cardinal {
        goal: Goal::of(state),
        member,
        playbook: playbooks::of_cardinals(&hub.project)?,
        lane_file: playbooks::of_lane(&hub.project, name)?,
        time,
        idea: lane.idea.and_then(|idea| state.ideas.get(&idea)),
        dead_ends: dead_ends(hub, run, &own_wins).await?,
        lane,
        session,
        runs_commands,
        suggestions,
        own_wins,
        decisions,
        board,
    };
    Ok(brief.render()?)
}

/// The latest that there is room for.
async fn decisions(hub: &Hub, run: RunId) -> Result<Vec<Post>> {
    let (mut posts, mut room) = (hub.store.posts_in(run, Section::Decisions, DECISIONS).await?, DECISIONS_CHARS);
    posts.retain(|post| post.win.is_none());
    let fits = |post: &&Post| room.checked_sub(post.text.chars().count() + 3).map(|left| room = left).is_some();
    let kept = posts.iter().rev().take_while(fits).count();
    Ok(posts.split_off(posts.len() - kept))
}

async fn board(hub: &Hub, run: RunId) -> Result<Vec<Post>> {
    let mut board = Vec::new();
    for section in [Section::Claims, Section::Handoffs, Section::Requests] {
        board.extend(hub.store.posts_in(run, section, POSTS_A_SECTION).await?);
    }
    Ok(board)
}

/// One line for each of the latest changes and ideas that failed, but for those that are told of elsewhere.
async fn dead_ends(hub: &Hub, run: RunId, told: &[Win]) -> Result<Vec<String>> {
    let why = |reason: &Option<String>| show::clip(reason.as_deref().unwrap_or_default(), 300);
    let mut lines = Vec::new();
    for state in [WinState::Refuted, WinState::Rejected] {
        let wins = hub.store.wins_in(run, state, PAST_WINS).await?.into_iter();
        let untold = wins.filter(|win| told.iter().all(|told| told.id != win.id));
        lines.extend(untold.map(|win| format!("{}: \"{}\". {}", win.lane, win.summary, why(&win.reason))));
    }
    let ideas = hub.store.ideas_in(run, IdeaState::DeadEnd, IDEAS).await?;
    lines.extend(ideas.iter().map(|idea| format!("The idea \"{}\". {}", idea.title, why(&idea.outcome))));
    Ok(lines)
}

/// What the whole team has done.
struct Record<'a> {
    history: Vec<Win>,
    dead_ends: Vec<String>,
    states: Vec<(&'a Lane, String)>,
}

impl<'a> Record<'a> {
    async fn of(hub: &Hub, state: &'a State) -> Result<Self> {
        let run = state.run.id;
        let mut history = Vec::new();
        for state in [WinState::Merged, WinState::Proved, WinState::Inconclusive] {
            history.extend(hub.store.wins_in(run, state, PAST_WINS).await?);
        }
        history.sort_by_key(|win| win.id);
        let heads: Vec<_> = state.lanes.iter().map(|lane| (lane.head.clone(), state_file(&lane.name))).collect();
        let room = STATE_CHARS.min(ALL_STATES_CHARS / heads.len().max(1));
        let read = move |objects: &crate::git::Objects| {
            let each = heads.iter().map(|(head, file)| head.as_ref().map(|head| objects.text(&head.commit, file)));
            Ok(each.map(|text| show::clip(&text.unwrap_or_default(), room)).collect::<Vec<_>>())
        };
        let states = state.lanes.iter().zip(hub.mirror.with(read).await?).collect();
        Ok(Self { history, dead_ends: dead_ends(hub, run, &[]).await?, states })
    }
}

#[derive(Template)]
#[template(path = "dean.md", escape = "none")]
struct Dean<'a> {
    goal: Goal<'a>,
    state: &'a State,
    counsel: &'a Counsel,
    playbook: String,
    is_planning: bool,
    has_checkout: bool,
    files: Vec<String>,
    record: Record<'a>,
    ideas: Vec<Idea>,
    decisions: Vec<Post>,
    board: Vec<Post>,
    earlier: Vec<Counsel>,
    /// A deliberation's, where the question names its file.
    sealed_plan: Option<String>,
}

pub async fn for_dean(hub: &Hub, state: &State, session: &Session, id: CounselId) -> Result<String> {
    let (run, tree) = (state.run.id, state.run.base.tree.clone());
    let mut earlier = hub.store.snapshot().await?.counsels;
    earlier.retain(|counsel| counsel.answer.as_ref().is_some_and(Result::is_ok));
    let question = state.counsels.get(&id).and_then(|counsel| counsel.question.as_deref()).unwrap_or_default();
    let named = state.drive.as_ref().and_then(Drive::sealed_plan).filter(|path| question.contains(path));
    let brief = Dean {
        sealed_plan: named.map(|path| crate::drive::focus::read(&hub.project.root, &path)).transpose()?,
        goal: Goal::of(state),
        counsel: state.counsels.get(&id).context("it is no longer asked")?,
        playbook: playbooks::of_dean(&hub.project)?,
        is_planning: matches!(session.task, Task::Plan(_)),
        has_checkout: session.seat.has_tools(),
        files: hub.mirror.with(move |objects| objects.outline(&tree)).await?,
        record: Record::of(hub, state).await?,
        ideas: hub.store.ideas_in(run, IdeaState::Untried, IDEAS / 2).await?,
        decisions: decisions(hub, run).await?,
        board: board(hub, run).await?,
        earlier: earlier.split_off(earlier.len().saturating_sub(EARLIER_COUNSELS)),
        state,
    };
    Ok(brief.render()?)
}

#[derive(Template)]
#[template(path = "devil.md", escape = "none")]
struct Devil<'a> {
    goal: Goal<'a>,
    persona: &'a str,
    has_checkout: bool,
    question: &'a str,
    record: Record<'a>,
}

pub async fn for_devil(hub: &Hub, state: &State, session: &Session, round: RoundId) -> Result<String> {
    let own = state.config.devils.iter().find(|devil| devil.name == session.seat.name);
    let brief = Devil {
        goal: Goal::of(state),
        persona: own.and_then(|devil| devil.persona.as_deref()).unwrap_or(PERSONA),
        has_checkout: session.seat.has_tools(),
        question: &state.rounds.get(&round).context("the round is over")?.brief,
        record: Record::of(hub, state).await?,
    };
    Ok(brief.render()?)
}

#[derive(Template)]
#[template(path = "reviewer.md", escape = "none")]
struct Reviewer<'a> {
    goal: Goal<'a>,
    win: &'a Win,
    task: String,
    criteria: &'a [Criterion],
    is_security_review: bool,
    has_checkout: bool,
    /// New for each review, so that the change cannot hold a line that seems to end it.
    fence: String,
    diff: String,
}

pub async fn for_reviewer(hub: &Hub, state: &State, session: &Session, win: &Win) -> Result<String> {
    let spec = state.config.spec(&win.lane);
    review(
        hub,
        state,
        session,
        win,
        spec.map(|spec| spec.text.clone()).unwrap_or_default(),
        spec.map_or(&[], |spec| &spec.criteria),
    )
    .await
}

/// A stage is reviewed as if it were one win.
pub async fn for_auditor(hub: &Hub, state: &State, session: &Session, stage: &Stage) -> Result<String> {
    let change =
        Change { trees: Trees { before: stage.before.clone(), after: stage.head.clone() }, ..Change::default() };
    let proof = Proof { change: Some(change), ..Proof::default() };
    let whole = Win { summary: stage.title.clone(), proof, reviews: stage.reviews.clone(), ..Win::default() };
    let built = state
        .lanes
        .iter()
        .filter(|lane| lane.wins > 0 && lane.piece.as_ref().is_some_and(|piece| piece.stage == stage.number));
    let lines = built
        .map(|lane| format!("- {}\n", lane.purpose))
        .chain(stage.risks.iter().map(|risk| format!("A risk: {risk}\n")));
    let task = format!(
        "Several lanes' work, each part of which has been reviewed. Look at how the parts fit together.\n{}",
        lines.collect::<String>()
    );
    review(hub, state, session, &whole, task, &[]).await
}

async fn review(
    hub: &Hub,
    state: &State,
    session: &Session,
    win: &Win,
    task: String,
    criteria: &[Criterion],
) -> Result<String> {
    let trees = win.change().context("the win has no change")?.trees.clone();
    let diff = hub.mirror.with(move |objects| objects.patch_text(&trees)).await?;
    let has_checkout = session.seat.has_tools();
    anyhow::ensure!(has_checkout || diff.len() <= DIFF_CHARS, "the change is too large for a reviewer with no tools");
    let brief = Reviewer {
        goal: Goal::of(state),
        is_security_review: win.reviews.iter().any(|it| it.session == Some(session.id) && it.focus == Focus::Security),
        fence: token::new_token()[..12].into(),
        diff: show::clip(&diff, DIFF_CHARS),
        has_checkout,
        win,
        task,
        criteria,
    };
    Ok(brief.render()?)
}
