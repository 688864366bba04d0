//! Devils, and their ideas.

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use conclave_protocol::*;

use super::server::connect;
use super::source::read_store;
use super::terminal::{say, say_json, table, wait};
use crate::project::Project;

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
    let id = client.act(&Action::Devils { brief: conclave_protocol::show::plain(&brief), only }).await?.round;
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
