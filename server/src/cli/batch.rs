//! `conclave batch`.

use super::server::connect_to;
use super::server::{ensure_config, project};
use super::source::Source;
use super::terminal::{Style, confirm, is_interactive, say, say_in, say_json};
use super::work::{conclude, follow, for_the_server, start};
use crate::project::Project;
use crate::store::Store;
use crate::work;
use anyhow::{Result, bail};
use conclave_protocol::*;
use std::path::PathBuf;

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

pub async fn batch(BatchArgs { paths, dry_run, json, yes }: BatchArgs) -> Result<()> {
    if paths.is_empty() {
        let source = Source::find().await?;
        let snapshot = source.snapshot().await?;
        if snapshot.run.phase == Phase::Running && snapshot.run.halt.is_none() && matches!(source, Source::Files(..)) {
            say("The server is not running. `conclave resume` starts it, and the run goes on.");
        }
        return conclude(&snapshot);
    }
    let project = match project().await {
        Err(_) if dry_run => Project::outside_git(std::env::current_dir()?),
        found => found?,
    };
    let paths = paths.iter().map(|path| for_the_server(&project, path)).collect::<Result<Vec<_>>>()?;
    let store = Store::read(&project.private).await?;
    let ((plan, _), present) = (work::batch::plan(&project, &store, &paths).await?, store.snapshot().await?);
    let is_in_it =
        |prd: &PlannedPrd| present.lanes.iter().filter_map(|lane| lane.piece.as_ref()).any(|it| it.source == prd.path);
    if !dry_run && present.run.phase == Phase::Running && !plan.prds.is_empty() && plan.prds.iter().all(is_in_it) {
        say("That batch is under way, with the PRDs as they were when it began.");
        return conclude(&follow(&connect_to(&project).await?).await?);
    }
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
