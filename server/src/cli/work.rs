//! Starts work that is built piece by piece, follows it, and reports on it.

use std::path::PathBuf;

use anyhow::{Context, Result};
use conclave_protocol::*;

use super::run::{configure, print_checks, require_checked};
use super::terminal::{Style, say, say_in, wait};
use crate::client::Client;
use crate::project::Project;

/// From the repository's root where it is inside that, since the server runs there.
pub fn for_the_server(project: &Project, path: &PathBuf) -> Result<String> {
    let whole = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    Ok(whole
        .strip_prefix(&project.root)
        .ok()
        .filter(|it| !it.as_os_str().is_empty())
        .unwrap_or(&whole)
        .to_string_lossy()
        .into())
}

pub async fn start(client: &Client, action: Action) -> Result<()> {
    let Snapshot { run, .. } = configure(client, &action).await?;
    require_checked(&run)?;
    run.work
        .iter()
        .flat_map(|work| &work.rounds)
        .for_each(|flags| say(format!("Run {}: {flags}. Budget: {}.", run.id, run.budget.describe())));
    Ok(())
}

/// Until it is all settled, or nothing can go on without the Pope. The run does not need this command to stay.
pub async fn follow(client: &Client) -> Result<Snapshot> {
    let pieces = |snapshot: &Snapshot| {
        snapshot
            .lanes
            .iter()
            .filter_map(|lane| Some((lane.name.clone(), lane.piece.as_ref()?.state)))
            .collect::<Vec<_>>()
    };
    let is_over = |snapshot: &Snapshot| {
        let is_held = |lane: &Lane| {
            let is_locked_out = snapshot.run.limits.get(&lane.seat.provider).is_some_and(|limit| limit.until.is_none());
            lane.pause.is_some()
                || is_locked_out && lane.next_session_at <= crate::clock::now()
                || snapshot.wins.iter().any(|win| win.lane == lane.name && win.hold.is_some())
        };
        let active: Vec<_> = snapshot
            .lanes
            .iter()
            .filter(|lane| lane.piece.as_ref().is_some_and(|it| it.state == PieceState::Active))
            .collect();
        let is_checking = snapshot.wins.iter().any(|win| win.state == WinState::Checking && win.hold.is_none());
        let is_stuck = (!active.is_empty() || snapshot.run.is_paused)
            && !is_checking
            && active.iter().all(|lane| lane.running().is_none() && is_held(lane));
        snapshot.run.phase != Phase::Running
            || snapshot.run.halt.is_some()
            || snapshot.run.blocked.is_some()
            || snapshot.run.is_locked_out
            || is_stuck
    };
    let mut told = Vec::new();
    loop {
        let snapshot = wait(client, "Building", |snapshot| is_over(snapshot) || pieces(snapshot) != told).await?;
        let news = pieces(&snapshot).into_iter().filter(|piece| piece.1 != PieceState::Queued && !told.contains(piece));
        news.for_each(|(lane, state)| say(format!("{lane}: {}", state.word())));
        told = pieces(&snapshot);
        if is_over(&snapshot) {
            if let Err(error) = client.post::<String>("branches/push").await {
                say_in(Style::Warning, "! ", &format!("{error:#}"));
            }
            return client.get("snapshot").await;
        }
    }
}

pub fn print_report(snapshot: &Snapshot) -> Result<()> {
    let work =
        snapshot.run.work.as_ref().context("The present run builds no PRDs. Name some: `conclave batch docs/PRDs`.")?;
    say("");
    for (lane, piece) in snapshot.lanes.iter().filter_map(|lane| Some((lane, lane.piece.as_ref()?))) {
        let name = if piece.source.is_empty() { &lane.name } else { &piece.source };
        let (style, what) = match (piece.state, piece.win) {
            (PieceState::Delivered, Some(id)) => {
                let pull = snapshot.run.pulls.iter().find(|pull| pull.wins.contains(&id));
                let commit = snapshot.win(id).map(|win| format!(", commit {}", win.commit.short())).unwrap_or_default();
                (
                    Style::Good,
                    format!(
                        "win #{id}{commit} on {}{}",
                        lane_branch(&lane.name),
                        pull.map(|it| format!(", {}", it.url.as_ref().unwrap_or(&it.branch))).unwrap_or_default()
                    ),
                )
            }
            (PieceState::Active, _) => {
                let offer = snapshot.wins.iter().rfind(|win| win.lane == lane.name && win.state == WinState::Checking);
                (
                    Style::Warning,
                    offer.map_or(lane.status(&snapshot.run, crate::clock::now()), |win| {
                        format!("#{}: {}", win.id, snapshot.verdict(win))
                    }),
                )
            }
            _ => (Style::Warning, format!("{} {}", piece.reason.as_deref().unwrap_or_default(), lane.way_to_resume())),
        };
        say_in(style, piece.state.word(), &format!(" {name}: {}", what.trim()));
    }
    for stage in &work.stages {
        work.rounds.iter().for_each(|_| say_in(Style::Heading, &format!("Round {}: ", stage.number), &stage.title));
        print_checks(&stage.checks);
    }
    work.end.iter().for_each(|end| say(format!("It has stopped, as {}.", end.as_ref().unwrap_or_else(|cause| cause))));
    super::status::print_rulings(snapshot);
    Ok(())
}

/// Exits with 0 where all is delivered, 1 where some is open, and 2 where all the rest is blocked.
pub fn conclude(snapshot: &Snapshot) -> Result<()> {
    print_report(snapshot)?;
    let states = || snapshot.lanes.iter().filter_map(|lane| Some(lane.piece.as_ref()?.state));
    match snapshot.run.work.as_ref().and_then(|work| work.end.as_ref()) {
        Some(Ok(_)) if states().all(|state| state == PieceState::Delivered) => Ok(()),
        Some(_) if states().all(PieceState::is_settled) => std::process::exit(2),
        _ => std::process::exit(1),
    }
}
