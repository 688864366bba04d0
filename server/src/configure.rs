//! Hands conclave.toml to the engine, after finding what would keep its run from working.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail, ensure};
use conclave_engine::config::{CONFIG_FILE, Commission, Config, HostKind};
use conclave_engine::{Command, Intent, Refusal, Reply, State, scope};
use conclave_protocol::{Base, Phase, Task, lane_branch};

use crate::hub::Hub;
use crate::project::expand_home;
use crate::{agents, coord, secrets, takeover, watchers};

fn cannot_start(error: anyhow::Error) -> Refusal {
    Refusal::Invalid(format!("{error:#}"))
}

/// Runs the file's commands for the Pope to watch, and begins no run.
pub async fn try_commands(hub: &Arc<Hub>) -> Result<()> {
    let (mut config, mut state) = (hub.project.config()?, State::default());
    hub.confine(hub.sandbox.choose(config.sandbox.kind).await?).await?;
    secrets::learn(&hub.project, &config);
    state.run.base = find_base(hub, &mut config).await?;
    state.config = config.into();
    hub.trials.begin(hub.clone(), state);
    Ok(())
}

async fn find_base(hub: &Hub, config: &mut Config) -> Result<Base> {
    let branch = &mut config.conclave.base_branch;
    if branch.is_empty() {
        let state = hub.engine.state();
        *branch = if state.follows_base() { state.run.base_branch.clone() } else { hub.user.default_branch().await };
    }
    let base = hub.mirror.fetch_base(&hub.user, branch).await.map_err(cannot_start)?;
    require_files(hub, config, &base).await.map_err(cannot_start)?;
    Ok(base)
}

/// A batch or a plan in rounds stays what its run builds, with the flags that it was given, until that run ends.
pub async fn configure(hub: &Hub, intent: Intent, new_providers: bool) -> Result<Reply> {
    let state = hub.engine.state();
    let commission = state.config.commission.clone().filter(|_| state.run.phase != Phase::Ended);
    configure_for(hub, commission, intent, new_providers).await
}

pub async fn configure_for(
    hub: &Hub,
    commission: Option<Commission>,
    intent: Intent,
    new_providers: bool,
) -> Result<Reply> {
    let mut config = hub.project.config()?;
    commission.into_iter().for_each(|commission| config.commission(commission));
    hub.trials.end();
    if let Intent::Start(names) = &intent {
        require_startable(hub, &config, names).map_err(cannot_start)?;
    }
    let confinement = hub.sandbox.choose(config.sandbox.kind).await.map_err(cannot_start)?;
    secrets::learn(&hub.project, &config);
    if matches!(intent, Intent::Start(_)) && hub.engine.state().run.phase != Phase::Running {
        for (name, _) in config.hosts_in_use().filter(|(_, host)| host.kind == HostKind::Ssh).collect::<Vec<_>>() {
            crate::doctor::visit(hub, &config, name).await.map_err(cannot_start)?;
        }
    }
    secrets::withhold(&mut config);
    agents::write_playbooks(&hub.project, &config).map_err(cannot_start)?;
    let about = &mut config.conclave;
    if about.name.is_empty() {
        about.name = hub.project.folder_name();
    }
    if let Intent::Start(names) = &intent {
        takeover::worktrees(hub).await.map_err(cannot_start)?;
        let starting = config.cardinals.iter().filter(|member| names.is_empty() || names.contains(&member.name));
        watchers::files::remove_stop_flags(&hub.project, starting.map(|member| member.name.as_str()));
    }
    // So that what was just typed there is in the first brief.
    coord::sync(hub).await;
    let _reading_base = hub.base_lock.lock().await;
    let base = find_base(hub, &mut config).await?;
    let (state, mut deleted) = (hub.engine.state(), Vec::new());
    for lane in state.lanes.iter().filter(|lane| state.run.phase == Phase::Ended && lane.head.is_some()) {
        deleted.extend(hub.user.tip(&lane_branch(&lane.name)).await.is_none().then(|| lane.name.clone()));
    }
    // Before the engine starts anything under the new config, and undone if it refuses that.
    let before = hub.sandbox.confinement();
    hub.confine(confinement).await.map_err(cannot_start)?;
    let command = Command::Configure { config: Box::new(config), base, intent, new_providers, deleted, confinement };
    let sent = hub.engine.send(command).await;
    if sent.is_err() {
        hub.confine(before).await?;
    }
    sent
}

/// Finds the files that conclave.toml names and that a sandbox would not have.
async fn require_files(hub: &Hub, config: &Config, base: &Base) -> Result<()> {
    if let Some(path) = config
        .sandbox
        .read
        .iter()
        .chain(&config.sandbox.write)
        .find(|path| !expand_home(path).is_absolute() || !expand_home(path).exists() && config.hosts.is_empty())
    {
        bail!("[sandbox] lists {path}. Give the whole path of something that exists.");
    }
    let copied = scope::matcher(&config.verify.copy)?;
    if let Some(hidden) = hub.project.hidden(config) {
        ensure!(hidden.exists(), "`hidden` under [verify] names {}, which does not exist.", hidden.display());
        let inside = hidden.strip_prefix(&hub.project.root).ok().map(|path| path.to_string_lossy().into_owned());
        let was_committed = match &inside {
            Some(path) => !hub
                .user
                .git()
                .args(["rev-list", "-1", &base.commit.0, "--", &format!("./{path}")])
                .text()
                .await?
                .is_empty(),
            None => false,
        };
        let is_copied = inside.is_some_and(|path| {
            copied.is_match(&path) || config.verify.copy.iter().any(|it| Path::new(it).starts_with(&path))
        });
        ensure!(
            !was_committed && !is_copied && !hub.sandbox.exposes(config, &hidden),
            "{} would not be hidden: agents can read it, in git's history or through [sandbox] or `copy`. Move it elsewhere.",
            hidden.display()
        );
    }
    let words = config.members().flat_map(|member| &member.command).map(|word| word.trim_start_matches("./"));
    let in_checkout =
        |word: &&str| Path::new(word).is_relative() && !word.contains("venv/") && hub.project.root.join(word).is_file();
    let named: Vec<_> = words.filter(in_checkout).filter(|word| !copied.is_match(word)).map(String::from).collect();
    let tree = base.tree.clone();
    if let Some(path) =
        hub.mirror.with(move |objects| Ok(named.into_iter().find(|path| !objects.has_path(&tree, path)))).await?
    {
        bail!(
            "Agents work in clones of {}, which has no {path}. Commit it, or list it in `copy` under [verify].",
            config.conclave.base_branch
        );
    }
    Ok(())
}

pub fn require_a_team(config: &Config) -> Result<()> {
    if config.conclave.goal.trim().is_empty() {
        bail!("There is no goal. Set `goal` under [conclave] in {CONFIG_FILE}.");
    }
    if config.commission.is_some()
        && config.builders().next().is_none()
        && config.specs().iter().all(|it| it.draft.is_none())
    {
        bail!(
            "No agent can build this. Add a [[cardinals]] table to {CONFIG_FILE}, of a provider that the mode allows."
        );
    }
    if config.cardinals.is_empty() && config.commission.is_none() {
        bail!(
            "There is no Cardinal to do the work. Add a [[cardinals]] table to {CONFIG_FILE}, or have `conclave dean \"Plan it\"` propose some."
        );
    }
    if let Some((name, _)) =
        config.hosts_in_use().next().filter(|_| config.rounds().is_some_and(|rounds| rounds.is_local))
    {
        bail!("`--local` keeps all on this machine, but {CONFIG_FILE} has work run on the host {name}.");
    }
    Ok(())
}

/// Finds, before anything starts, what would make every session fail.
fn require_startable(hub: &Hub, config: &Config, names: &[String]) -> Result<()> {
    require_a_team(config)?;
    if let Some(name) = config.judge.as_ref().and_then(|judge| judge.token_env.as_ref()) {
        ensure!(
            std::env::var_os(name).is_some(),
            "The judge needs {name}. Set it, run `conclave shutdown`, and start again."
        );
    }
    let starting = config.cardinals.iter().filter(|member| names.is_empty() || names.contains(&member.name));
    let starting = starting.chain(config.builders());
    for (member, task) in starting.map(|it| (it, Task::Work)).chain(config.reviewers.iter().map(|it| (it, Task::Ping)))
    {
        agents::require_launchable(hub, config, member, task)
            .with_context(|| format!("`{}` cannot start", member.name))?;
    }
    Ok(())
}
