//! Commands that start, pause and end a run.

use anyhow::{Result, bail, ensure};
use conclave_protocol::*;

use super::server::{connect, connect_to, seat_address};
use super::source::Source;
use super::status::way_on;
use super::terminal::{Style, say, say_in, table, wait};
use crate::client::Client;
use crate::clock;
use crate::daemon::Home;
use crate::git::UserRepo;
use crate::project::Project;

pub async fn check() -> Result<()> {
    let (_, snapshot) = configure_and_report(&Project::require().await?, Action::Check).await?;
    snapshot.run.warnings().for_each(|warning| say(format!("! {warning}")));
    say(match snapshot.run.phase {
        Phase::Running => "The run is under way, and has taken in conclave.toml.",
        _ => "Nothing has been spent. `conclave start` sets the team to work.",
    });
    Ok(())
}

pub async fn start(lanes: Vec<String>, new_providers: bool) -> Result<()> {
    let action = Action::Start { lanes, new_providers };
    match seat_address() {
        Some(address) => Client::new(address)?.act(&action).await.map(drop),
        None => {
            let project = Project::require().await?;
            let config = project.config()?;
            let is_commissioned = Source::find().await?.snapshot().await?.run.work.is_some();
            match !is_commissioned
                && config.cardinals.is_empty()
                && config.dean.is_some()
                && !config.conclave.goal.trim().is_empty()
            {
                true => super::dean::ask("Plan a run for the goal.".into()).await,
                false => start_in(&project, action).await.map(drop),
            }
        }
    }
}

/// Unlike `start`, it never begins a new run with a new budget.
pub async fn resume(lanes: Vec<String>) -> Result<()> {
    let phase = Source::find().await?.snapshot().await?.run.phase;
    ensure!(phase != Phase::Ended, "The run has ended. `conclave start` begins a new one, with a new budget.");
    start(lanes, false).await
}

pub async fn start_in(project: &Project, action: Action) -> Result<Client> {
    let (client, snapshot) = configure_and_report(project, action).await?;
    let (run, config) = (&snapshot.run, project.config()?);
    say(format!("Run {}. Budget: {}.", run.id, run.budget.describe()));
    let started: Vec<_> =
        snapshot.lanes.iter().filter(|lane| lane.pause.is_none() || lane.running().is_some()).collect();
    let seats = started.iter().map(|lane| (&lane.seat, Task::Work.role()));
    let seats = seats
        .chain(run.dean.iter().filter(|_| config.dean.is_some()).map(|seat| (seat, DEAN)))
        .chain(run.devils.iter().map(|seat| (seat, "devil")))
        .chain(run.reviewer.iter().map(|seat| (seat, "reviewer")));
    table(
        &seats
            .map(|(seat, role)| [seat.name.clone(), role.into(), seat.label(), seat.billing.clone()])
            .collect::<Vec<_>>(),
    );
    if let Some(remote) = UserRepo::new(project).remote_for(&run.base_branch).await.filter(|_| config.pace.push) {
        say(format!(
            "Its branches, which hold all of {}, are pushed to {remote}. `push = false` under [loop] stops that.",
            run.base_branch
        ));
    }
    run.warnings().for_each(|warning| say(format!("! {warning}")));
    let held_back = snapshot.lanes.iter().find(|lane| matches!(lane.pause, Some(Pause::SessionLimit | Pause::Cap(_))));
    match (run.halt, held_back) {
        (Some(Halt::Settled), _) => say(format!("There is nothing to go on with. {}", way_on(Halt::Settled))),
        (Some(halt), _) => bail!("The team is not working, as {}. {}", halt.describe(), way_on(halt)),
        (None, Some(lane)) if started.is_empty() => {
            bail!(
                "Nobody is working: {} is {}. Raise that in conclave.toml.",
                lane.name,
                lane.status(run, clock::now())
            )
        }
        (None, _) => say(format!("The team is at work. `conclave open` shows it at {}", client.url())),
    }
    Ok(client)
}

/// Hands conclave.toml to the server, and waits for the baseline.
pub async fn configure(client: &Client, action: &Action) -> Result<Snapshot> {
    client.act(action).await?;
    wait(client, "Checking the base", |snapshot| snapshot.run.phase != Phase::Checking).await
}

async fn configure_and_report(project: &Project, action: Action) -> Result<(Client, Snapshot)> {
    project.config()?;
    let home = Home::of(project);
    let was_running = home.running().is_some();
    let client = connect_to(project).await?;
    let had_started = client.get::<Snapshot>("snapshot").await?.run.phase == Phase::Running;
    let configured = configure(&client, &action).await;
    // The next try then gets a server with the user's corrected environment.
    if configured.is_err() && !was_running && !had_started {
        client.shut_down(&home).await?;
    }
    let snapshot = configured?;
    if let Some(baseline) = snapshot.run.baseline.as_ref().filter(|_| !had_started) {
        report(&snapshot.run, baseline)?;
    }
    Ok((client, snapshot))
}

pub fn print_checks(checks: &[Check]) {
    for Check { name, result, detail, .. } in checks {
        let style = match result {
            CheckResult::Passed => Style::Good,
            CheckResult::Failed => Style::Bad,
            CheckResult::Flagged | CheckResult::NotRun => Style::Warning,
        };
        say_in(style, result.mark(), &format!(" {name}: {detail}"));
    }
}

pub fn failure_of(check: &Check) -> String {
    let output: String = check.output.lines().map(|line| format!("\n  | {line}")).collect();
    format!("{}: {}{output}", check.name, check.detail)
}

pub fn require_checked(run: &Run) -> Result<()> {
    run.baseline.iter().filter(|_| run.phase == Phase::CheckFailed).try_for_each(|baseline| report(run, baseline))
}

fn report(run: &Run, baseline: &Baseline) -> Result<()> {
    if let Some(check) = baseline.checks.iter().find(|check| check.failed()) {
        bail!("The check of {} failed, so nothing was started. {}", run.base_branch, failure_of(check));
    }
    print_checks(&baseline.checks);
    if let Some((metric, value)) = run.metric.as_ref().zip(baseline.value) {
        say(format!(
            "Baseline on {}: {}, with noise of ±{}.",
            run.base_branch,
            metric.show(value),
            show::percent(baseline.noise)
        ));
    }
    say(format!("A proof will take about {}.", show::duration(baseline.proof_seconds.ceil())));
    Ok(())
}

pub async fn pause(lanes: Vec<String>, now: bool) -> Result<()> {
    let client = connect().await?;
    client.act(&Action::Pause { lanes: lanes.clone(), now }).await?;
    let is_working = |snapshot: &Snapshot| {
        snapshot.lanes.iter().any(|lane| lane.running().is_some() && (lanes.is_empty() || lanes.contains(&lane.name)))
    };
    let snapshot = wait(&client, "Saving the sessions' work", |snapshot| !now || !is_working(snapshot)).await?;
    say(match is_working(&snapshot) {
        true => "Paused. Running sessions finish first; `conclave pause --now` ends them.",
        false => "Paused, with all work kept. `conclave resume` goes on.",
    });
    Ok(())
}

#[derive(clap::Args)]
pub struct BudgetArgs {
    /// Dollars, for the whole run
    #[arg(long)]
    usd: Option<f64>,
    /// Hours, from the run's start
    #[arg(long)]
    hours: Option<f64>,
    /// Dollars in one UTC day
    #[arg(long)]
    day_usd: Option<f64>,
    /// Hours of work in one UTC day
    #[arg(long)]
    day_hours: Option<f64>,
    /// Dollars for each lane
    #[arg(long)]
    lane_usd: Option<f64>,
    /// Hours of sessions for each lane
    #[arg(long)]
    lane_hours: Option<f64>,
}

pub async fn set_budget(BudgetArgs { usd, hours, day_usd, day_hours, lane_usd, lane_hours }: BudgetArgs) -> Result<()> {
    let client = connect().await?;
    client.act(&Action::SetBudget(Caps { usd, hours, day_usd, day_hours, lane_usd, lane_hours })).await?;
    let run = client.get::<Snapshot>("snapshot").await?.run;
    say(format!("The budget is {}. {} is spent.", run.budget.describe(), run.spent.total));
    Ok(())
}
