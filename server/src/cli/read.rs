//! Commands that only read. They work with the server down.

use anyhow::{Context, Result};
use conclave_protocol::*;
use serde_json::Value;

use super::server::seat_address;
use super::terminal::{say, table};
use crate::agents::Transcripts;
use crate::client::Client;
use crate::daemon::Home;
use crate::project::Project;
use crate::store::Store;
use crate::{clock, status};

const SHOWN_WINS: usize = 12;

enum Source {
    Server(Client),
    Files(Project, Store),
}

impl Source {
    async fn find() -> Result<Self> {
        if let Some(address) = seat_address() {
            return Client::new(address).map(Self::Server);
        }
        let project = Project::require().await?;
        if let Some(address) = Home::of(&project).running() {
            return Client::new(address).map(Self::Server);
        }
        super::server::require_something_to_serve(&project)?;
        let store = Store::read(&project.private).await?;
        Ok(Self::Files(project, store))
    }

    async fn snapshot(&self) -> Result<Snapshot> {
        match self {
            Self::Server(client) => client.get("snapshot").await,
            Self::Files(_, store) => store.snapshot().await,
        }
    }
}

pub async fn snapshot() -> Result<Snapshot> {
    Source::find().await?.snapshot().await
}

pub async fn status(json: bool) -> Result<()> {
    let source = Source::find().await?;
    if !json {
        print_status(&source.snapshot().await?, matches!(source, Source::Server(_)));
        return Ok(());
    }
    let document: Value = match &source {
        Source::Server(client) => client.get("status").await?,
        Source::Files(project, store) => status::status(project, store, None).await?,
    };
    say(serde_json::to_string_pretty(&document)?);
    Ok(())
}

pub fn print_status(snapshot: &Snapshot, is_served: bool) {
    let (run, now) = (&snapshot.run, clock::now());
    if run.phase == Phase::Empty {
        return say("Not started. `conclave start` checks the goal and sets the team to work.");
    }
    say(format!("{}: {}", run.name, run.goal));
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
        Phase::Ended => say("  The run has ended."),
        Phase::Empty | Phase::Ready | Phase::Running => {}
    }
    for notice in run.warnings() {
        say(format!("  ! {notice}"));
    }

    say("\nLanes");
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
        let heading = if place == 0 { "\nWins\n" } else { "" };
        say(format!(
            "{heading}  #{} {} · {} · {}\n      {}",
            win.id,
            win.state.word(),
            win.lane,
            win.summary,
            snapshot.verdict(win)
        ));
    }

    let rulings = snapshot.rulings();
    if !rulings.is_empty() {
        say("\nNeeds you");
    }
    for id in rulings.iter().filter_map(|ruling| ruling.win) {
        let along: Vec<_> = snapshot.taken_along(id).iter().map(|under| format!("#{under}")).collect();
        let along = if along.is_empty() { String::new() } else { format!(" (takes {} along)", show::some(&along)) };
        say(format!("  conclave approve {id}{along}, or conclave reject {id} \"why\""));
    }
    for Question { id, lane, text, options } in &run.questions {
        say(format!("  {lane} asks: {text} {}\n    conclave answer {id} \"…\"", options.join(" / ")));
    }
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
    }
}

pub fn way_on(halt: Halt) -> String {
    match halt {
        Halt::FinishLine => {
            "`conclave approve finish` merges all and ends; `conclave reject finish \"why\"` goes on.".into()
        }
        Halt::Cap(cap) => {
            let flag = cap.key().replace('_', "-");
            format!("Raise it with `conclave budget --{flag} N`, or run `conclave end`.")
        }
    }
}

pub async fn runs() -> Result<()> {
    let runs = Store::read(&Project::require().await?.private).await?.runs().await?;
    if runs.is_empty() {
        say("No run has been started here.");
    }
    let row = |run: &Run| {
        let started = clock::stamp(run.started_at.unwrap_or_default());
        [
            run.id.to_string(),
            started,
            run.spent.total.to_string(),
            run.result(),
            show::clip(&show::one_line(&run.goal), 80),
        ]
    };
    table(&runs.iter().rev().map(row).collect::<Vec<_>>());
    Ok(())
}

pub async fn board(section: Option<Section>) -> Result<()> {
    let Snapshot { mut posts, run, .. } = snapshot().await?;
    // Who ruled what is never out of reach.
    if section == Some(Section::Decisions) && seat_address().is_none() {
        posts = Store::read(&Project::require().await?.private)
            .await?
            .posts_in(run.id, Section::Decisions, u32::MAX)
            .await?;
    }
    let posts: Vec<_> = posts.iter().filter(|post| section.is_none_or(|section| post.section == section)).collect();
    if posts.is_empty() {
        say("Nothing has been posted lately.");
    }
    for post in posts {
        say(format!("{} {:8} {}: {}", clock::stamp(post.at), post.section.noun(), post.sender, post.text));
    }
    Ok(())
}

pub async fn logs(name: &str, count: usize, follow: bool) -> Result<()> {
    let (project, source) = (Project::require().await?, Source::find().await?);
    let snapshot = source.snapshot().await?;
    let names = || snapshot.lanes.iter().map(|lane| lane.name.as_str()).collect::<Vec<_>>().join(", ");
    let lane = snapshot.lane(name).with_context(|| format!("There is no lane `{name}`. There are: {}.", names()))?;
    let session = lane.session.as_ref().with_context(|| format!("`{name}` has had no session yet."))?.id;
    say(project.transcript_path(session).display().to_string());

    let transcripts = Transcripts::new(project);
    let mut page = transcripts.page_before(session, None)?;
    let (end, mut pages, mut found) = (page.end, Vec::new(), 0);
    loop {
        let lines: Vec<_> = page.entries.iter().flat_map(entry_lines).collect();
        found += lines.len();
        pages.push(lines);
        if found >= count || page.start == 0 || page.entries.is_empty() {
            break;
        }
        page = transcripts.page_before(session, Some(page.start))?;
    }
    pages.into_iter().rev().flatten().skip(found.saturating_sub(count)).for_each(say);
    if let (true, Source::Server(client)) = (follow, &source) {
        let print = |page: TranscriptPage| {
            page.entries.iter().flat_map(entry_lines).for_each(say);
            None::<()>
        };
        client.listen(&format!("sessions/{session}/live?after={end}"), print).await?;
    }
    Ok(())
}

fn entry_lines(entry: &Entry) -> impl Iterator<Item = String> {
    let prefix = match entry.kind {
        EntryKind::Brief => "> ",
        EntryKind::Command => "$ ",
        EntryKind::Error => "! ",
        EntryKind::Note => "# ",
        EntryKind::Edit | EntryKind::Tool => "* ",
        EntryKind::Output | EntryKind::Unknown => "  ",
        EntryKind::Message | EntryKind::Thinking => "",
    };
    entry.text.lines().map(move |line| format!("{prefix}{line}"))
}
