//! `conclave rounds`, and the wizard for its profile.

use super::server::connect_to;
use super::server::{ensure_config, project};
use super::terminal::{Style, ask, is_interactive, say, say_in};
use super::work::{conclude, follow, for_the_server, start};
use crate::project::Project;
use crate::{goal, work};
use anyhow::{Result, bail};
use conclave_protocol::*;
use std::path::PathBuf;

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
            plan.map_or(Ok(work::rounds::USUAL_PLAN.into()), |path| for_the_server(project, path))?,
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
