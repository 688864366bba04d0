//! `conclave batch` and `conclave rounds`.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use conclave_protocol::*;

use super::run::{configure, print_checks, report};
use super::server::connect_to;
use super::source::Source;
use super::terminal::{Style, ask, confirm, is_interactive, say, say_in, say_json, wait};
use crate::client::Client;
use crate::project::Project;
use crate::store::Store;
use crate::{goal, work};

#[derive(clap::Args)]
pub struct BatchArgs {
    /// PRDs, or folders of them. With none, say how the present batch stands
    paths: Vec<PathBuf>,
    /// Only show the plan
    #[arg(long, requires = "paths")]
    dry_run: bool,
    /// Print that plan as JSON
    #[arg(long, requires = "dry_run")]
    json: bool,
    /// Approve the plan without being asked
    #[arg(short, long)]
    yes: bool,
}

#[derive(clap::Args)]
pub struct RoundsArgs {
    /// The plan [default: `plan` under [profile], or docs/loop/GOALS.md]
    #[arg(long, value_name = "PATH")]
    plan: Option<PathBuf>,
    /// The most providers that it may use
    #[arg(long, value_parser = ["full", "no-codex", "no-grok", "claude-only"])]
    mode: Option<String>,
    /// Push nothing, and open no pull request
    #[arg(long)]
    local: bool,
    /// Stop after this many more rounds
    #[arg(long, value_name = "N")]
    rounds: Option<u32>,
    /// Only ask for the profile, and write it to conclave.toml
    #[arg(long, exclusive = true)]
    setup: bool,
    /// Only read the profile from a file's `## Buddy System` table
    #[arg(long, value_name = "PATH", exclusive = true)]
    import: Option<PathBuf>,
}

pub async fn project() -> Result<Project> {
    match Project::find().await? {
        Some(project) => Ok(project),
        None => Project::containing(&std::env::current_dir()?).await,
    }
}

pub async fn ensure_config(project: &Project) -> Result<()> {
    if !project.config_path().exists() {
        goal::write(project, &goal::new_document(project).await?)?;
        say(format!("Wrote {}", project.config_path().display()));
    }
    Ok(())
}

/// From the repository's root where it is inside that, since the server runs there.
fn for_the_server(project: &Project, path: &PathBuf) -> Result<String> {
    let whole = path.canonicalize().or_else(|_| std::path::absolute(path))?;
    Ok(whole
        .strip_prefix(&project.root)
        .ok()
        .filter(|it| !it.as_os_str().is_empty())
        .unwrap_or(&whole)
        .to_string_lossy()
        .into())
}

pub async fn batch(BatchArgs { paths, dry_run, json, yes }: BatchArgs) -> Result<()> {
    if paths.is_empty() {
        return conclude(&Source::find().await?.snapshot().await?);
    }
    let project = match project().await {
        Err(_) if dry_run => Project::outside_git(std::env::current_dir()?),
        found => found?,
    };
    let paths = paths.iter().map(|path| for_the_server(&project, path)).collect::<Result<Vec<_>>>()?;
    let (plan, _) = work::batch::plan(&project, &Store::read(&project.private).await?, &paths).await?;
    if json {
        return say_json(&plan);
    }
    print_plan(&plan);
    if dry_run || plan.prds.is_empty() {
        return Ok(());
    }
    let is_approved = yes || is_interactive() && confirm("Build these, and run those commands in the sandbox?", false)?;
    if is_interactive() && !is_approved {
        bail!("Nothing was started.");
    }
    ensure_config(&project).await?;
    let client = connect_to(&project).await?;
    start(&client, Action::Batch { paths, approved: is_approved.then_some(plan.digest) }).await?;
    if !is_approved {
        bail!(
            "The plan waits for you, and nothing has been spent. Run `conclave approve plan`, or approve it in the dashboard."
        );
    }
    conclude(&follow(&client).await?)
}

fn print_plan(plan: &BatchPlan) {
    for (heading, prds) in plan.columns() {
        say_in(Style::Heading, heading, "");
        for (index, prd) in prds.iter().enumerate() {
            let (corner, side) = if index + 1 == prds.len() { ("└", " ") } else { ("├", "│") };
            say(format!("{corner} {}", prd.path));
            prd.facts()
                .for_each(|(name, lines)| say(format!("{side}   {name}: {}", lines.join(&format!("\n{side}     ")))));
        }
    }
    plan.skipped
        .iter()
        .for_each(|prd| say(format!("Skipped {}: {}", prd.path, prd.skipped.as_deref().unwrap_or_default())));
    plan.terms.iter().for_each(|(name, text)| say_in(Style::Heading, &format!("{name}: "), text));
}

pub async fn rounds(RoundsArgs { plan, mode, local, rounds, setup, import }: RoundsArgs) -> Result<()> {
    let project = project().await?;
    ensure_config(&project).await?;
    let usual = Some(project.root.join(work::rounds::USUAL_PROFILE)).filter(|path| path.exists());
    let is_new = project.config()?.profile == Default::default();
    if let Some(path) = import.as_ref().or(usual.as_ref().filter(|_| is_new && !setup)) {
        match work::rounds::import(&project, path)? {
            Some(unread) => {
                say(format!("Took the profile in {} into conclave.toml.", path.display()));
                unread.iter().for_each(|row| say_in(Style::Warning, "Not read. ", row));
            }
            None if import.is_some() => bail!("{} has no table under `## Buddy System`.", path.display()),
            None => {}
        }
    }
    if setup || is_interactive() && import.is_none() && project.config()?.profile == Default::default() {
        wizard(&project, plan.as_ref()).await?;
    }
    if setup || import.is_some() {
        return Ok(());
    }
    let (client, plan) = (connect_to(&project).await?, plan.map(|path| for_the_server(&project, &path)).transpose()?);
    start(&client, Action::Rounds { plan, mode, rounds, local }).await?;
    conclude(&follow(&client).await?)
}

async fn wizard(project: &Project, plan: Option<&PathBuf>) -> Result<()> {
    let mut document = goal::open(project)?;
    let (present, identity) = (goal::read(&document), crate::git::UserRepo::new(project).identity().await);
    let gate = goal::suggest::commands(project).await.gates.into_iter().next().unwrap_or_default();
    let questions = [
        (
            "profile.plan",
            "The plan",
            plan.map_or(Ok("docs/loop/GOALS.md".into()), |path| for_the_server(project, path))?,
        ),
        ("profile.author", "Who the commits are by", format!("{} <{}>", identity.name, identity.email)),
        ("verify.gates", "The gate: a command that must pass", gate),
        ("profile.ratchet", "A pattern that no added line may match", String::new()),
        ("verify.security_critical", "Security-critical paths, with commas between", String::new()),
        ("delivery.via", "Deliver by merge, branch or pr", "merge".into()),
        ("loop.push", "May it push: true or false", "false".into()),
    ];
    let mut answers = Answers::new();
    for (key, question, usual) in questions {
        let usual = if key == "loop.push" && answers.get("delivery.via").is_some_and(|via| via == "pr") {
            "true".into()
        } else {
            usual
        };
        let default = Some(present[key].replace('\n', ", ")).filter(|it| !it.is_empty()).unwrap_or(usual);
        let answer = ask(question, &default)?;
        let is_kept = answer == default && !present[key].is_empty();
        let answer = if key == "verify.security_critical" { answer.replace(',', "\n") } else { answer };
        answers.extend((!is_kept).then_some((key.into(), answer)));
    }
    goal::fill(&mut document, &answers)?;
    goal::write(project, &document)
}

async fn start(client: &Client, action: Action) -> Result<()> {
    let Snapshot { run, .. } = configure(client, &action).await?;
    run.baseline
        .as_ref()
        .filter(|_| run.phase == Phase::CheckFailed)
        .map(|baseline| report(&run, baseline))
        .transpose()?;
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
            lane.pause.is_some() || snapshot.wins.iter().any(|win| win.lane == lane.name && win.hold.is_some())
        };
        let active: Vec<_> = snapshot
            .lanes
            .iter()
            .filter(|lane| lane.piece.as_ref().is_some_and(|it| it.state == PieceState::Active))
            .collect();
        let is_checking = snapshot.wins.iter().any(|win| win.state == WinState::Checking && win.hold.is_none());
        let is_stuck =
            !active.is_empty() && !is_checking && active.iter().all(|lane| lane.running().is_none() && is_held(lane));
        snapshot.run.phase != Phase::Running
            || snapshot.run.halt.is_some()
            || snapshot.run.blocked.is_some()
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
            _ => (Style::Warning, format!("{} {}", piece.reason.as_deref().unwrap_or_default(), lane.way_to_resume())),
        };
        say_in(style, piece.state.word(), &format!(" {name}: {}", what.trim()));
    }
    work.stages.iter().for_each(|stage| print_checks(&stage.checks));
    work.end.iter().for_each(|end| say(format!("It has stopped, as {}.", end.as_ref().unwrap_or_else(|cause| cause))));
    super::status::print_rulings(snapshot);
    Ok(())
}

/// Exits with 0 where all is delivered, 1 where some is open, and 2 where all the rest is blocked.
fn conclude(snapshot: &Snapshot) -> Result<()> {
    print_report(snapshot)?;
    let states = || snapshot.lanes.iter().filter_map(|lane| Some(lane.piece.as_ref()?.state));
    match snapshot.run.work.as_ref().and_then(|work| work.end.as_ref()) {
        Some(Ok(_)) if states().all(|state| state == PieceState::Delivered) => Ok(()),
        Some(_) if states().all(PieceState::is_settled) => std::process::exit(2),
        _ => std::process::exit(1),
    }
}
