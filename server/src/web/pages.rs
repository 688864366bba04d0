//! Loads what each page shows.

use std::sync::Arc;

use axum::Router;
use axum::extract::{Path, Query, State};
use axum::http::Method;
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::get;
use conclave_app::{LaneDetails, Page, Sheet};
use conclave_protocol::*;
use serde::Deserialize;

use super::api::{self, commit_of, diff_of};
use super::failure::Failure;
use super::render::{self, Rendered, show, show_sheet};
use crate::hub::Hub;

const PAST_SESSIONS: u32 = 30;
const MAX_SEARCH_CHARS: usize = 200;
const PAST_ROUNDS: u32 = 20;
/// The browser asks for the others.
const DIFFS_IN_THE_PAGE: usize = 3;

pub fn routes() -> Router<Arc<Hub>> {
    Router::new()
        .route("/", get(overview))
        .route("/rulings", get(rulings))
        .route("/wins/{id}", get(win))
        .route("/lanes", get(async |State(hub): State<Arc<Hub>>| show(&hub, Page::Lanes).await))
        .route("/lanes/{name}", get(lane))
        .route("/dean", get(async |State(hub): State<Arc<Hub>>| show(&hub, Page::Dean).await))
        .route("/work", get(async |State(hub): State<Arc<Hub>>| show(&hub, Page::Work).await))
        .route("/board", get(board))
        .route("/devils", get(devils))
        .route("/ideas", get(ideas))
        .route("/cost", get(cost))
        .route("/doctor", get(doctor).post(doctor))
        .route("/sessions/{id}", get(session))
        .route("/commits/{id}", get(commit))
        .route("/runs", get(runs))
        .route("/runs/{id}", get(past_run))
}

async fn overview(State(hub): State<Arc<Hub>>) -> Result<Response, Failure> {
    let state = hub.engine.state();
    Ok(match state.run.phase {
        Phase::Planning
            if state.counsels.is_empty() && state.drive.as_ref().is_some_and(|it| it.run == state.run.id) =>
        {
            Redirect::to("drive").into_response()
        }
        Phase::Empty => Redirect::to("start").into_response(),
        Phase::Planning => Redirect::to("dean").into_response(),
        _ => show(&hub, Page::Overview).await?.into_response(),
    })
}

async fn rulings(State(hub): State<Arc<Hub>>) -> Rendered {
    let snapshot = hub.store.snapshot().await?;
    let mut diffs = Vec::new();
    for win in snapshot.rulings().iter().filter_map(|ruling| snapshot.win(ruling.win?)).take(DIFFS_IN_THE_PAGE) {
        diffs.extend(
            win.change().map(|change| change.patch.clone()).zip(Some(diff_of(&hub, win, DiffPlace::default()).await?)),
        );
    }
    Ok(render::page(Page::Rulings { diffs }, snapshot))
}

async fn win(State(hub): State<Arc<Hub>>, Path(id): Path<WinId>, Query(from): Query<DiffPlace>) -> Rendered {
    let win = hub.store.win(id).await?;
    show(&hub, Page::Win { diff: diff_of(&hub, &win, from).await?, win: Box::new(win) }).await
}

async fn commit(State(hub): State<Arc<Hub>>, Path(id): Path<Oid>, Query(from): Query<DiffPlace>) -> Rendered {
    let (head, diff) = commit_of(&hub, id, from).await?;
    show(&hub, Page::Commit { head, diff }).await
}

async fn lane(State(hub): State<Arc<Hub>>, Path(name): Path<String>) -> Rendered {
    let snapshot = hub.store.snapshot().await?;
    let lane = snapshot.lane(&name).ok_or_else(|| Failure::missing("lane"))?;
    let shown = lane.session.as_ref().map(|session| session.id);
    let details = LaneDetails {
        transcript: shown.map(|session| hub.transcripts.page_before(session, None)).transpose()?.unwrap_or_default(),
        shown,
        sessions: hub.store.lane_sessions(lane.run, &name, PAST_SESSIONS).await?,
        branch: api::branch(State(hub.clone()), Path(name.clone())).await?.0,
        name,
    };
    Ok(render::page(Page::Lane(Box::new(details)), snapshot))
}

#[derive(Deserialize)]
struct BoardQuery {
    before: Option<PostId>,
}

async fn board(State(hub): State<Arc<Hub>>, Query(query): Query<BoardQuery>) -> Rendered {
    let older = match query.before {
        Some(before) => Some(hub.store.board(hub.engine.state().run.board(), None, Some(before), RECENT as u32).await?),
        None => None,
    };
    show(&hub, Page::Board { older }).await
}

#[derive(Deserialize)]
struct DevilsQuery {
    round: Option<RoundId>,
}

async fn devils(State(hub): State<Arc<Hub>>, Query(query): Query<DevilsQuery>) -> Rendered {
    let chosen = match query.round {
        Some(id) => Some(Box::new(hub.store.round(id).await?.ok_or_else(|| Failure::missing("round"))?)),
        None => None,
    };
    let rounds = hub.store.rounds(hub.engine.state().run.id, PAST_ROUNDS).await?.into_iter().rev();
    let past =
        rounds.map(|round| (round.id, round.at, format!("{}: {}", round.progress(), show::clip(&round.brief, 100))));
    show(&hub, Page::Devils { chosen, past: past.collect() }).await
}

#[derive(Deserialize)]
struct Search {
    #[serde(default)]
    q: String,
}

async fn ideas(State(hub): State<Arc<Hub>>, Query(Search { q }): Query<Search>) -> Rendered {
    let ideas = hub.store.search(|idea: &Idea| idea.matches(&q)).await?;
    let wins = if q.trim().is_empty() { Vec::new() } else { hub.store.search(|win: &Win| win.matches(&q)).await? };
    show(&hub, Page::Ideas { query: q, ideas, wins }).await
}

async fn cost(State(hub): State<Arc<Hub>>) -> Rendered {
    show(&hub, Page::Cost(hub.store.cost(hub.engine.state().run.id).await?)).await
}

/// A ping costs money, so only a POST makes one.
async fn doctor(State(hub): State<Arc<Hub>>, method: Method) -> Rendered {
    show_sheet(&hub, Sheet::Doctor(crate::doctor::check_seats(&hub, method == Method::POST).await)).await
}

#[derive(Deserialize)]
struct SessionQuery {
    before: Option<u64>,
    from: Option<u64>,
    #[serde(default)]
    q: String,
}

async fn session(
    State(hub): State<Arc<Hub>>,
    Path(id): Path<SessionId>,
    Query(query): Query<SessionQuery>,
) -> Rendered {
    let running = hub.engine.state().session(id).cloned();
    let session = Box::new(running.or(hub.store.session(id).await?).ok_or_else(|| Failure::missing("session"))?);
    if !query.q.trim().is_empty() {
        let words: String = query.q.trim().chars().take(MAX_SEARCH_CHARS).collect();
        return show_sheet(&hub, Sheet::Search { session, found: hub.transcripts.search(id, &words).await?, words })
            .await;
    }
    let transcript = match query.from {
        Some(from) => hub.transcripts.page_from(id, from)?,
        None => hub.transcripts.page_before(id, query.before)?,
    };
    let has_later = transcript.end < hub.transcripts.length(id);
    show(&hub, Page::Session { session, transcript, later: query.before.or(query.from).map(|_| has_later) }).await
}

async fn runs(State(hub): State<Arc<Hub>>) -> Rendered {
    show_sheet(&hub, Sheet::Runs(hub.store.runs().await?)).await
}

async fn past_run(State(hub): State<Arc<Hub>>, Path(id): Path<RunId>) -> Rendered {
    let past = Box::new(hub.store.past(id).await?.ok_or_else(|| Failure::missing("run"))?);
    show_sheet(&hub, Sheet::PastRun { past, marks: hub.store.marks(id).await? }).await
}
