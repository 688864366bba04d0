//! Devils, their ideas, the cost and the doctor.

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use conclave_engine::config::CONFIG_FILE;
use conclave_protocol::*;
use futures_util::TryStreamExt;

use super::run::{configure, failure_of, print_checks};
use super::server::connect;
use super::terminal::{say, say_json, table, wait};
use crate::client::Client;
use crate::daemon::Home;
use crate::git::Git;
use crate::project::Project;
use crate::store::Store;
use crate::{clock, cost};

/// The first with `rev-parse --path-format`.
const OLDEST_GIT: (u32, u32) = (2, 31);

#[derive(clap::Args)]
pub struct DevilsArgs {
    /// What to ask them [default: what the team is missing]
    words: Vec<String>,
    /// Read the brief from a file instead
    #[arg(short, long)]
    file: Option<PathBuf>,
    /// Ask only this Devil; may be given several times
    #[arg(long, value_name = "NAME")]
    only: Vec<String>,
    /// Print the whole round
    #[arg(long)]
    print: bool,
}

pub async fn devils(DevilsArgs { words, file, only, print }: DevilsArgs) -> Result<()> {
    let brief = match file {
        Some(file) => std::fs::read_to_string(&file).with_context(|| format!("cannot read {}", file.display()))?,
        None => words.join(" "),
    };
    let client = connect().await?;
    // They need a run to be charged to, and one that has not started takes in the file anew.
    if client.get::<Snapshot>("snapshot").await?.run.started_at.is_none() {
        client.act(&Action::Check).await?;
        wait(&client, "Checking the base", |snapshot| snapshot.run.phase != Phase::Checking).await?;
    }
    let id = client.act(&Action::Devils { brief: brief.trim_start_matches('\u{feff}').into(), only }).await?.round;
    let is_saved =
        |snapshot: &Snapshot| snapshot.round.as_ref().is_some_and(|it| Some(it.id) == id && it.file.is_some());
    let snapshot = wait(&client, "The Devils are answering", is_saved).await?;
    let round = snapshot.round.context("the round is gone")?;
    for Answer { seat, result, .. } in &round.answers {
        let failure = result.clone().and_then(Result::err).map(|cause| format!(" failed: {cause}"));
        say(format!("{} ({}){}", seat.name, seat.label(), failure.unwrap_or_default()));
        let own = snapshot.ideas.iter().filter(|idea| idea.round == round.id && idea.devil == seat.name);
        own.for_each(|idea| say(format!("  idea {}: {}", idea.id, idea.title)));
    }
    let file = round
        .file
        .clone()
        .unwrap_or(Ok(String::new()))
        .map_err(|cause| anyhow::anyhow!("The round was not saved: {cause}"))?;
    let path = Project::require().await?.root.join(file);
    say(if print { format!("\n{}", std::fs::read_to_string(&path)?) } else { format!("Saved as {}", path.display()) });
    ensure!(round.answered() > 0, "Every Devil failed. `conclave doctor --ping` says how to mend them.");
    Ok(())
}

async fn read_store() -> Result<Store> {
    Store::read(&Project::require().await?.private).await
}

pub async fn ideas(words: Vec<String>, send: Option<Vec<String>>, json: bool) -> Result<()> {
    if let Some([idea, lane]) = send.as_deref() {
        let idea =
            IdeaId(idea.trim_start_matches('#').parse().with_context(|| format!("`{idea}` is not an idea's number"))?);
        connect().await?.act(&Action::SendIdea { idea, lane: lane.clone() }).await?;
        say(format!("Idea {idea} is the task of one of {lane}'s next sessions."));
        return Ok(());
    }
    let query = words.join(" ");
    let found = read_store().await?.search(|idea: &Idea| idea.matches(&query)).await?;
    if json {
        return say_json(&found);
    }
    if found.is_empty() {
        say("There are no such ideas. `conclave devils` asks for some.");
    }
    let row = |idea: Idea| {
        let outcome = idea.outcome.map(|outcome| format!(": {outcome}")).unwrap_or_default();
        [
            idea.id.to_string(),
            idea.state.word().into(),
            idea.lane.unwrap_or_default(),
            format!("{}{outcome}", idea.title),
        ]
    };
    table(&found.into_iter().rev().map(row).collect::<Vec<_>>());
    Ok(())
}

pub async fn cost(json: bool, csv: bool) -> Result<()> {
    let store = read_store().await?;
    let snapshot = store.snapshot().await?;
    let (run, now) = (&snapshot.run, clock::now());
    if csv {
        return cost::csv(store, run.id).try_for_each(async |rows| Ok(std::io::stdout().write_all(&rows)?)).await;
    }
    let cost = store.cost(run.id).await?;
    if json {
        let shares = |shares: &[Share]| -> Vec<_> {
            shares.iter().map(|it| serde_json::json!({"name": it.name, "usd": it.usd.dollars(), "calls": it.calls, "tokens": it.tokens})).collect()
        };
        let cuts: serde_json::Map<_, _> =
            cost.cuts().map(|(name, cut)| (name.to_lowercase(), shares(cut).into())).into_iter().collect();
        return say_json(&cuts);
    }
    say(format!(
        "Spent {}, of which {} is estimated. The budget is {}.",
        run.spent.total,
        run.spent.estimated,
        run.budget.describe()
    ));
    if let Some(rate) = cost.burn_rate(run, now) {
        let end =
            cost.runs_out(run, now).map(|at| format!(", which lasts {} more", show::duration(at.seconds_since(now))));
        say(format!("It burns {} an hour{}.", Usd::from_dollars(rate), end.unwrap_or_default()));
    }
    if let Some((percent, price)) = snapshot.price_of_a_percent() {
        say(format!("Each of the {} percent proved has cost {price}.", show::number(percent)));
    }
    for (name, shares) in cost.cuts().into_iter().filter(|(_, shares)| !shares.is_empty()) {
        say(format!("\n{name}"));
        table(
            &shares
                .iter()
                .map(|it| [show::one_line(&it.name), it.usd.to_string(), show::count(it.calls as usize, "call")])
                .collect::<Vec<_>>(),
        );
    }
    Ok(())
}

pub async fn doctor(ping: bool) -> Result<()> {
    let mut checks = Vec::new();
    let mut add = |name: &str, result: Result<String>| {
        let (result, detail) =
            result.map_or_else(|it| (CheckResult::Failed, format!("{it:#}")), |it| (CheckResult::Passed, it));
        checks.push(Check::new(name, result, detail));
        print_checks(&checks[checks.len() - 1..]);
    };
    add("git", git_version().await);
    let project = Project::require().await?;
    let config = project.config()?;
    add(CONFIG_FILE, crate::configure::require_a_team(&config).map(|()| config.cap().describe()));

    let home = Home::of(&project);
    let was_running = home.running().is_some();
    let client = Client::new(home.ensure_running().await?)?;
    let mut found = Vec::new();
    match configure(&client, &Action::Check).await {
        Ok(snapshot) => {
            add("Sandbox", Ok(snapshot.run.confinement.name().into()));
            found.extend(snapshot.run.baseline.iter().flat_map(|baseline| baseline.checks.clone()));
            found.extend(client.post::<Vec<Check>>(&format!("doctor?ping={ping}")).await?);
        }
        Err(error) => add("Repository and sandbox", Err(error)),
    }
    print_checks(&found);
    checks.extend(found);
    // The next command then gets a server with the user's corrected environment.
    if !was_running && client.get::<Snapshot>("snapshot").await?.run.phase != Phase::Running {
        client.shut_down(&home).await?;
    }
    match checks.iter().filter(|check| check.failed()).collect::<Vec<_>>().as_slice() {
        [] => Ok(()),
        [only] => bail!("{}", failure_of(only)),
        several => bail!("{} need mending; see above.", show::count(several.len(), "thing")),
    }
}

async fn git_version() -> Result<String> {
    let text = Git::at(".".as_ref()).arg("--version").text().await?;
    let mut numbers = text.split([' ', '.']).filter_map(|part| part.parse::<u32>().ok());
    ensure!(numbers.next().zip(numbers.next()) >= Some(OLDEST_GIT), "{text} is too old. Install 2.31 or later.");
    Ok(text)
}
