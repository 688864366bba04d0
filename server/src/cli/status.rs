//! `conclave status`.

use std::io::IsTerminal;
use std::time::Duration;

use anyhow::Result;
use conclave_protocol::*;

use super::server::connect;
use super::source::Source;
use super::terminal::{Style, say, say_in, say_json, table};
use crate::clock;

const SHOWN_WINS: usize = 12;
const SHOWN_POSTS: [(Section, usize); 3] = [(Section::Claims, 8), (Section::Requests, 8), (Section::Pings, 3)];
const FRAME: Duration = Duration::from_millis(200);

pub async fn status(json: bool, watch: bool) -> Result<()> {
    if watch {
        return follow(json).await;
    }
    let source = Source::find().await?;
    if json {
        return say_json(&source.status().await?);
    }
    print_status(&source.snapshot().await?, matches!(source, Source::Server(_)));
    Ok(())
}

async fn follow(json: bool) -> Result<()> {
    let client = connect().await?;
    let (changes, mut latest) = tokio::sync::watch::channel(Snapshot::default());
    let draw = async {
        while latest.changed().await.is_ok() {
            let snapshot = latest.borrow_and_update().clone();
            if json {
                say(client.get::<serde_json::Value>("status").await?.to_string());
            } else {
                print!("{}", if std::io::stdout().is_terminal() { "\x1b[H\x1b[2J" } else { "\n" });
                print_status(&snapshot, true);
            }
            tokio::time::sleep(FRAME).await;
        }
        Ok(())
    };
    tokio::select! {
        drawn = draw => drawn,
        followed = client.until(|snapshot| changes.send(snapshot.clone()).is_err()) => followed.map(drop),
    }
}

pub fn print_status(snapshot: &Snapshot, is_served: bool) {
    let (run, now) = (&snapshot.run, clock::now());
    if run.phase == Phase::Empty {
        return say("Not started. `conclave start` checks the goal and sets the team to work.");
    }
    say_in(Style::Heading, &format!("{}: {}", run.name, run.goal), "");
    if let Some(metric) = &run.metric {
        let figures = [
            ("baseline", run.baseline_value()),
            (run.base_branch.as_str(), run.reading(&run.base.tree)),
            ("best", snapshot.best_value()),
            ("finish line", metric.target),
        ];
        let known = figures.iter().filter_map(|(name, value)| Some(format!("{name} {}", metric.show((*value)?))));
        say(format!("  {}", known.collect::<Vec<_>>().join(" · ")));
    }
    say(format!("  {} spent in {}, of {}", run.spent.total, show::duration(run.elapsed_s(now)), run.budget.describe()));
    match run.phase {
        Phase::Running | Phase::Checking if !is_served => {
            say("  The server is not running. `conclave open` starts it, and the run goes on.")
        }
        Phase::Checking => say("  The base is being checked."),
        Phase::CheckFailed => say("  The check of the base failed. `conclave check` shows why."),
        Phase::Planning => say("  It is being planned, and has not started."),
        Phase::Ended => say("  The run has ended."),
        Phase::Empty | Phase::Ready | Phase::Running => {}
    }
    for notice in run.warnings() {
        say_in(Style::Warning, "  ! ", &notice);
    }

    say_in(Style::Heading, "\nLanes", "");
    let lane_row = |lane: &Lane| {
        let status = if is_served || lane.running().is_none() { lane.status(run, now) } else { "interrupted".into() };
        let doing = match lane.last_end().map(|end| &end.outcome) {
            Some(Outcome::Finished) | None => lane.activity.clone(),
            Some(outcome) => outcome.describe(),
        };
        [lane.name.clone(), lane.occupant(), status, lane.spent.total.to_string(), show::clip(&doing, 80)]
    };
    table(&snapshot.lanes.iter().map(lane_row).collect::<Vec<_>>());

    let recent = snapshot.wins.len().saturating_sub(SHOWN_WINS);
    let wins = snapshot.wins.iter().enumerate().filter(|(index, win)| *index >= recent || win.state.is_open());
    for (place, (_, win)) in wins.enumerate() {
        if place == 0 {
            say_in(Style::Heading, "\nWins", "");
        }
        say(format!(
            "  #{} {} · {} · {}\n      {}",
            win.id,
            win.state.word(),
            win.lane,
            win.summary,
            snapshot.verdict(win)
        ));
    }

    for (section, count) in SHOWN_POSTS {
        let latest: Vec<_> = snapshot
            .posts
            .iter()
            .rev()
            .filter(|post| post.section == section && !post.is_withdrawn)
            .take(count)
            .collect();
        if !latest.is_empty() {
            say_in(Style::Heading, &format!("\n{}", section.title()), "");
        }
        latest.iter().rev().for_each(|post| say(format!("  {}: {}", post.sender, show::clip(&post.text, 200))));
    }
    print_rulings(snapshot);
}

pub fn print_rulings(snapshot: &Snapshot) {
    let (run, rulings) = (&snapshot.run, snapshot.rulings());
    if !rulings.is_empty() {
        say_in(Style::Warning, "\nNeeds you", "");
    }
    for id in rulings.iter().filter_map(|ruling| ruling.win) {
        let along: Vec<_> = snapshot.taken_along(id).iter().map(|under| format!("#{under}")).collect();
        let along = if along.is_empty() { String::new() } else { format!(" (takes {} along)", show::some(&along)) };
        say(format!("  conclave approve {id}{along}, or conclave reject {id} \"why\""));
    }
    if rulings.iter().any(|ruling| ruling.kind == "plan") {
        say("  conclave approve plan, or conclave reject plan \"why\"");
    }
    for Question { id, lane, text, options } in &run.questions {
        say(format!("  {lane} asks: {text} {}\n    conclave answer {id} \"…\"", options.join(" / ")));
    }
    snapshot.gate().into_iter().for_each(super::drive::print_gate);
    snapshot.counsels.iter().for_each(super::dean::print_proposals);
    for (provider, limit) in run.limits.iter().filter(|(_, limit)| limit.until.is_none()) {
        say(format!(
            "  {provider}: {}. {} Mend that, then run `conclave approve login:{provider}`.",
            limit.kind.words(),
            limit.cause
        ));
    }
    for lane in &snapshot.lanes {
        match lane.pause {
            Some(Pause::Cap(cap)) => say(format!("  {}: {}. {}", lane.name, cap.reached(), way_on(Halt::Cap(cap)))),
            Some(Pause::Blocked) => {
                say(format!("  {0} keeps failing its reviews. `conclave resume {0}` lets it go on.", lane.name))
            }
            _ => {}
        }
    }
    if let Some(halt) = run.halt {
        say(format!("  The team has stopped, as {}. {}", halt.describe(), way_on(halt)));
        if halt == Halt::Settled && run.work.as_ref().is_some_and(|work| work.rounds.is_some()) {
            say("  `conclave rounds --rounds N` asks for more rounds.");
        }
    }
}

pub fn way_on(halt: Halt) -> String {
    match halt {
        Halt::FinishLine => {
            "`conclave approve finish` merges all and ends; `conclave reject finish \"why\"` goes on.".into()
        }
        Halt::Settled => "`conclave approve finish` merges all and ends.".into(),
        Halt::Cap(cap) => {
            let flag = cap.key().replace('_', "-");
            format!("Raise it with `conclave budget --{flag} N`, or run `conclave end`.")
        }
    }
}
