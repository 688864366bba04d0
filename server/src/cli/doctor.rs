//! `conclave doctor`.

use super::run::{configure, failure_of, print_checks};
use crate::client::Client;
use crate::daemon::Home;
use crate::git::Git;
use crate::project::Project;
use anyhow::{Result, bail, ensure};
use conclave_engine::config::CONFIG_FILE;
use conclave_protocol::*;

/// The first with `rev-parse --path-format`.
const OLDEST_GIT: (u32, u32) = (2, 31);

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
