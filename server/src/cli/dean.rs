//! `conclave dean`: a question for the engine's Dean, or the user's own agent in its place.

use std::os::unix::process::CommandExt;

use anyhow::{Context, Result, anyhow};
use conclave_engine::config::{Member, ProviderKind};
use conclave_protocol::{Action, Counsel, CounselId, DEAN, Snapshot};
use serde_json::json;

use super::server::connect;
use super::terminal::{Style, say, say_in, table, wait};
use crate::client::Client;
use crate::project::Project;
use crate::{agents, goal, secrets};

pub async fn ask(text: String) -> Result<()> {
    let client = connect().await?;
    let id = client.act(&Action::AskDean { text }).await?.counsel;
    let answered =
        |snapshot: &Snapshot| snapshot.counsels.iter().find(|it| Some(it.id) == id && it.answer.is_some()).cloned();
    let snapshot = wait(&client, "The Dean is thinking", |snapshot| answered(snapshot).is_some()).await?;
    let counsel = answered(&snapshot).context("its answer is gone")?;
    if !counsel.figures.is_empty() {
        say_in(Style::Heading, "The engine: ", &counsel.figures);
    }
    say(counsel
        .answer
        .clone()
        .transpose()
        .map_err(|cause| anyhow!("The Dean gave no answer: {cause}"))?
        .unwrap_or_default());
    print_proposals(&counsel);
    Ok(())
}

pub fn print_proposals(counsel: &Counsel) {
    for (index, proposal) in counsel.open_proposals() {
        say_in(Style::Heading, "  The Dean proposes: ", &proposal.title);
        table(&proposal.details.iter().map(|(name, text)| [format!("  {name}"), text.clone()]).collect::<Vec<_>>());
        if proposal.commit.is_some() {
            say("    Read its files first: `conclave open` shows them.");
        }
        say(format!("    conclave approve dean:{0}.{index}, or conclave reject dean:{0}.{index} no", counsel.id));
    }
}

pub fn proposal_id(id: &str) -> Result<(CounselId, usize)> {
    let parts =
        id.split_once('.').and_then(|(counsel, index)| Some((CounselId(counsel.parse().ok()?), index.parse().ok()?)));
    parts.with_context(|| format!("`dean:{id}` is not a proposal's id. `conclave status` lists what waits for you."))
}

pub async fn accept(client: &Client, id: &str) -> Result<()> {
    let (counsel, proposal) = proposal_id(id)?;
    let snapshot = super::run::configure(client, &Action::Accept { counsel, proposal, to_edit: false }).await?;
    super::run::require_checked(&snapshot.run)?;
    say("Accepted.");
    Ok(())
}

/// It runs as the user does, outside the sandbox and the meter.
pub async fn open_agent() -> Result<()> {
    let project = Project::require().await?;
    let config = project.config()?;
    agents::write_playbooks(&project, &config)?;
    let installed = || Member { runner: goal::suggest::agents()[0].runner.into(), ..Member::default() };
    let member = config.dean.clone().unwrap_or_else(installed);
    let prompt = format!(
        "You are the Dean of this repository's Conclave, and I am its Pope. Read .conclave/{}, and work that way, with the `conclave` \
         program: `conclave --help` lists what it does. Approve, merge or raise a budget only when I tell you to. Begin with `conclave status`.",
        agents::DEAN_FILE
    );
    let tools = json!({"mcpServers": {"conclave": {"command": std::env::current_exe()?, "args": ["mcp"]}}}).to_string();
    let (model_flag, before_prompt): (_, &[&str]) = match member.runner.as_str() {
        "claude" => ("--model", &["--mcp-config", &tools, "--"]),
        "codex" => ("-m", &[]),
        "gemini" => ("-m", &["-i"]),
        "opencode" => ("-m", &["--prompt"]),
        _ => {
            say(format!("Give your agent this:\n\n{prompt}"));
            return Ok(());
        }
    };
    let mut command = std::process::Command::new(&member.runner);
    command
        .args(member.model.iter().flat_map(|model| [model_flag, model]))
        .args(&member.args)
        .args(before_prompt)
        .arg(prompt);
    if let Some(provider) = member.provider.as_ref().and_then(|name| config.providers.get(name)) {
        let (keys, addresses): (&[_], &[_]) = match (provider.kind, provider.is_first_party()) {
            (ProviderKind::Anthropic, true) => (&["ANTHROPIC_API_KEY"], &[]),
            (ProviderKind::Anthropic, false) => {
                (&["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"], &["ANTHROPIC_BASE_URL"])
            }
            (ProviderKind::Openai, _) => (&["OPENAI_API_KEY"], &["OPENAI_BASE_URL", "OPENAI_API_BASE"]),
            (ProviderKind::Gemini, _) => (&["GEMINI_API_KEY"], &["GOOGLE_GEMINI_BASE_URL"]),
        };
        // Without a key of its own, the CLI would send the user's login or another key to this address.
        let key = match &provider.api_key_env {
            Some(name) => Some(
                std::env::var(name)
                    .ok()
                    .with_context(|| format!("The Dean's provider needs {name}, which is not set."))?,
            ),
            None => provider.login.is_none().then(|| "none".into()),
        };
        command.envs(key.iter().flat_map(|key| keys.iter().map(move |name| (name, key))));
        command.envs(provider.base_url.iter().flat_map(|url| addresses.iter().map(move |name| (name, url))));
    }
    command.envs(member.env.iter().map(|(name, value)| (name, secrets::expand(value))));
    command.envs([("CONCLAVE_ROLE", DEAN), ("CONCLAVE_NAME", DEAN)]).env("CONCLAVE_ROOT", &project.root);
    Err(command.current_dir(&project.root).exec()).with_context(|| format!("cannot run `{}`", member.runner))
}
