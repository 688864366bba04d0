//! A plan in rounds: its flags, its profile, and the seats that it gets where conclave.toml names none.

use anyhow::{Context, Result, ensure};
use conclave_engine::config::{Commission, Config, Member, Mode, Rounds, buddy};
use conclave_engine::{Intent, Refusal, Reply};
use conclave_protocol::{Phase, Task};

use super::{make_room, read_text};
use crate::configure::configure_for;
use crate::hub::Hub;
use crate::project::{Project, expand_home};
use crate::{agents, goal};

pub const USUAL_PLAN: &str = "docs/loop/GOALS.md";
pub const USUAL_PROFILE: &str = "docs/loop/LOOP.md";
const MAX_LANES_AT_ONCE: usize = 12;

pub struct Flags {
    pub plan: Option<String>,
    pub mode: Option<String>,
    pub rounds: Option<u32>,
    pub local: bool,
}

pub async fn begin(hub: &Hub, flags: Flags) -> Result<Reply> {
    let state = hub.engine.state();
    let recorded = state.config.commission.clone().filter(|it| it.rounds.is_some() && state.run.phase != Phase::Ended);
    let done = state
        .run
        .work
        .iter()
        .flat_map(|work| &work.stages)
        .filter(|it| recorded.is_some() && it.step == conclave_protocol::Step::Done)
        .count();
    let commission = commission(hub, recorded.clone(), flags, done as u32)
        .map_err(|error| Refusal::Invalid(format!("{error:#}")))?;
    let mode = |commission: &Commission| commission.rounds.as_ref().map(|rounds| rounds.mode).unwrap_or_default();
    let widens = recorded
        .as_ref()
        .is_some_and(|old| ![mode(old), Mode::ClaudeOnly].contains(&mode(&commission)) && mode(old) != Mode::Full);
    if recorded.is_none() {
        make_room(hub).await?;
    }
    configure_for(hub, Some(commission), Intent::Start(Vec::new()), widens).await
}

/// Only a flag that is given replaces the recorded one, and nothing takes `--local` back.
fn commission(hub: &Hub, recorded: Option<Commission>, flags: Flags, done: u32) -> Result<Commission> {
    let config = hub.project.config()?;
    let mut commission = recorded.unwrap_or_else(|| presets(hub, &config));
    let old = commission.rounds.take();
    let named = |word: &String| Mode::ALL.into_iter().find(|mode| mode.word().eq_ignore_ascii_case(word));
    let mode = flags
        .mode
        .as_ref()
        .map(|word| {
            named(word).with_context(|| format!("`{word}` is no mode. Use full, no-codex, no-grok or claude-only."))
        })
        .transpose()?;
    ensure!(flags.rounds != Some(0), "Give one round at least.");
    let path =
        flags.plan.or(old.as_ref().map(|old| old.path.clone())).or(config.profile.plan).unwrap_or(USUAL_PLAN.into());
    let plan = read_text(&hub.project.root.join(expand_home(&path)))
        .map_err(|cause| anyhow::anyhow!("The plan {path} cannot be read: {cause}. --plan names another."))?;
    ensure!(!plan.trim().is_empty(), "The plan {path} is empty.");
    let old = old.unwrap_or_default();
    commission.goal = format!("Build {path}");
    commission.rounds = Some(Rounds {
        plan,
        mode: mode.unwrap_or(old.mode),
        is_local: flags.local || old.is_local,
        last: flags.rounds.map(|more| done.saturating_add(more)).or(old.last),
        path,
    });
    Ok(commission)
}

/// The Buddy System's seats, of those that could start on this machine. Finding that out sends nothing.
fn presets(hub: &Hub, config: &Config) -> Commission {
    let mut commission =
        Commission { max_lanes: MAX_LANES_AT_ONCE, audit: config.verify.review, ..Commission::default() };
    let model = |variable: &str, usual: &str| std::env::var(variable).unwrap_or(usual.into());
    let able = |seats: &[(&str, &str, String)]| {
        let member = |(name, runner, model): &(&str, &str, String)| Member {
            name: name.to_string(),
            runner: runner.to_string(),
            model: Some(model.clone()),
            cheap: model == "haiku",
            ..Member::default()
        };
        seats
            .iter()
            .map(member)
            .filter(|it| agents::require_launchable(hub, config, it, Task::Ping).is_ok())
            .collect::<Vec<_>>()
    };
    if config.cardinals.is_empty() {
        let (sol, grok) = (model("CODEX_MODEL", "gpt-6.1-sol"), model("GROK_MODEL", "grok-4.7"));
        commission.over.builders = able(&[
            ("sonnet", "claude", "sonnet".into()),
            ("sol", "codex", sol.clone()),
            ("haiku", "claude", "haiku".into()),
        ]);
        commission.over.reviewers = able(&[
            ("grok-reviewer", "grok", grok),
            ("sol-reviewer", "codex", sol),
            ("opus-reviewer", "claude", "opus".into()),
        ]);
        commission.over.planner =
            able(&[("astra", "codex", "gpt-6-astra".into()), ("opus", "claude", "opus".into())]).into_iter().next();
    }
    commission
}

/// Writes what it can read into conclave.toml, over no setting that is there, and names the rest.
pub fn import(project: &Project, path: &std::path::Path) -> Result<Option<Vec<String>>> {
    let text = read_text(path).map_err(|cause| anyhow::anyhow!("{} cannot be read: {cause}.", path.display()))?;
    let Some(buddy::Imported { mut answers, mut unread }) = buddy::import(&text) else { return Ok(None) };
    let mut document = goal::open(project)?;
    let present = goal::read(&document);
    let kept = answers
        .extract_if(.., |key, _| !present[key].is_empty())
        .filter(|(key, text)| key != "conclave.name" && present[key] != text.trim());
    unread.extend(kept.map(|(key, _)| format!("{key}: conclave.toml has its own")));
    // With a table of its own, it is not imported again.
    answers
        .entry("profile.plan".into())
        .or_insert(Some(&present["profile.plan"][..]).filter(|it| !it.is_empty()).unwrap_or(USUAL_PLAN).into());
    goal::fill(&mut document, &answers)?;
    goal::write(project, &document)?;
    Ok(Some(unread))
}
