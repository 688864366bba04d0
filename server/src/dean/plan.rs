//! The Dean's plan for a run: tried by the engine before the Pope sees it, and written down once they accept it.

use anyhow::{Context, Result, bail, ensure};
use conclave_engine::config::{self, Config};
use conclave_engine::orders::{Charge, Plan};
use conclave_engine::{State, scope};
use conclave_protocol::{Answers, Base, Oid, Task, show};
use toml_edit::{Array, DocumentMut};

use crate::goal::edit::{Then, edit};
use crate::goal::{self, seats};
use crate::hub::Hub;
use crate::sandbox::Place;
use crate::{agents, bench, clock};

const MAX_FILES: usize = 10;
const MESSAGE: &str = "Add a benchmark and a check of its output";

pub fn answers_of(Charge { lane, purpose, paths }: &Charge) -> Answers {
    goal::answers([("name", lane), ("lane", &show::one_line(purpose)), ("paths", &paths.join("\n"))])
}

/// The Pope's gates, protected files and other lanes stay.
fn write(document: &mut DocumentMut, plan: &Plan) -> Result<()> {
    let (present, text) = (goal::read(document), |text: &Option<String>| text.clone().unwrap_or_default());
    let mut changes = goal::answers([
        ("measure.command", &text(&plan.benchmark)),
        ("measure.pattern", &text(&plan.pattern)),
        ("measure.better", plan.better.map_or("", |better| better.word())),
        ("measure.unit", &text(&plan.unit)),
        ("measure.target", &text(&plan.target.map(|target| target.to_string()))),
        ("conclave.goal", &plan.goal),
    ]);
    // What a plan leaves unsaid of the Pope's own benchmark stays as it is.
    if plan.benchmark.as_ref().is_none_or(|command| *command == present["measure.command"]) {
        changes.retain(|_, text| !text.is_empty());
    }
    for (key, items) in
        [("gates", &plan.gates), ("protected", &plan.files)].into_iter().filter(|(_, items)| !items.is_empty())
    {
        let table = document.entry("verify").or_insert_with(toml_edit::table);
        let list = table[key].or_insert(toml_edit::value(Array::new())).as_array_mut().context("it is not a list")?;
        list.extend(items.iter().filter(|item| !list.iter().any(|old| old.as_str() == Some(item))).collect::<Vec<_>>());
    }
    let numbers = [("budget.usd", plan.usd), ("budget.hours", plan.hours)];
    changes.extend(numbers.into_iter().filter_map(|(key, number)| Some((key.into(), number?.to_string()))));
    changes.extend(plan.setup.clone().map(|setup| ("verify.setup".into(), setup)));
    changes.retain(|key, text| present[key] != *text);
    goal::fill(document, &changes)?;
    for charge in &plan.lanes {
        match seats::read(document, "cardinals", &charge.lane) {
            Ok(_) => seats::edit(document, "cardinals", &charge.lane, &answers_of(charge))?,
            Err(_) => seats::add_lane(document, &answers_of(charge))?,
        }
    }
    Ok(())
}

/// The commit of its files, and what the card says beyond the plan's own words. An error goes back to the Dean.
pub async fn try_out(
    hub: &Hub,
    state: &State,
    place: &Place,
    plan: &Plan,
) -> Result<(Option<Oid>, Vec<(String, String)>)> {
    let mut document = goal::open(&hub.project)?;
    write(&mut document, plan)?;
    let config = config::parse(&document.to_string())
        .map_err(|it| anyhow::anyhow!("In `{}`, {}. {}", it.source_line, it.cause, it.suggestion))?;
    for (charge, other) in plan.lanes.iter().flat_map(|charge| config.cardinals.iter().map(move |it| (charge, it))) {
        if let Some((own, its)) = scope::collision(&charge.paths, &other.paths).filter(|_| charge.lane != other.name) {
            bail!("Lanes may share no file, but {own} of `{}` overlaps {its} of `{}`.", charge.lane, other.name);
        }
    }
    let seat = config.cardinal(&plan.lanes[0].lane).context("its first lane is gone")?;
    agents::require_launchable(hub, &config, seat, Task::Work).context("Its lanes could not start")?;
    let mut findings =
        vec![("Agent".to_owned(), config.seat(seat).label()), ("Budget".into(), config.cap().describe())];
    if let Some(metric) = config.measure.as_ref().map(|measure| measure.metric("")) {
        let line = metric.target.map_or("none".into(), |target| metric.show(target));
        findings.push(("Finish line".into(), format!("{line}; {} is better", metric.better.word())));
    }

    let mut base = hub.mirror.fetch_base(&hub.user, &state.run.base_branch).await?;
    let commit = take_files(hub, state, place, &plan.files, &base).await?;
    if let Some(commit) = commit.clone() {
        findings.push((
            "New files".into(),
            format!("{}, committed to {} if you accept", plan.files.join(", "), state.run.base_branch),
        ));
        base = hub.mirror.with(move |objects| Ok(Base { tree: objects.tree_of(&commit)?, commit })).await?;
    }
    findings.push(("The engine's trial".into(), trial(hub, config, base).await?));
    Ok((commit, findings))
}

async fn take_files(hub: &Hub, state: &State, place: &Place, files: &[String], base: &Base) -> Result<Option<Oid>> {
    if files.is_empty() {
        return Ok(None);
    }
    ensure!(files.len() <= MAX_FILES, "A plan may add {MAX_FILES} files.");
    if let Some(path) = files
        .iter()
        .find(|path| scope::normal(path) != **path || path.contains("..") || scope::is_protected_by_nature(path))
    {
        bail!("A plan cannot add {path}. Name a benchmark or a check, from the repository's root.");
    }
    let named: Vec<_> = files.iter().map(|path| format!("./{path}")).collect();
    let args = ["save", &state.run.base.commit.0, "plan"].into_iter().chain(named.iter().map(String::as_str));
    let taken = agents::receive(hub, place, &args.collect::<Vec<_>>(), false).await?;
    let (files, base) = (files.to_vec(), base.clone());
    let commit = move |objects: &crate::git::Objects| {
        objects.commit(&objects.with_new_files(&base.tree, &taken, &files)?, &[&base.commit], MESSAGE, clock::now())
    };
    hub.mirror.with(commit).await.map(Some)
}

async fn trial(hub: &Hub, config: Config, base: Base) -> Result<String> {
    // Commands that nobody has accepted must get no more than the Dean's own session had.
    if config.verify.hidden.is_some()
        || !config.verify.copy.is_empty()
        || !config.sandbox.network && config.verify.setup.is_some()
    {
        return Ok("not run until you accept, since its commands would get your data or the network".into());
    }
    let (mut state, metric) = (State::default(), config.measure.as_ref().map(|measure| measure.metric("")));
    (state.run.base, state.config) = (base, config.into());
    let trial = bench::try_once(hub, &state).await;
    let failed = trial.steps.iter().find_map(|step| Some((step, step.result.clone()?.err()?)));
    if let Some((step, cause)) = failed {
        let end = &step.output[step.output.ceil_char_boundary(step.output.len().saturating_sub(2000))..];
        bail!("On a clean checkout with only your `files` added, `{}` {cause}\n{end}", step.command);
    }
    Ok(match metric.zip(trial.value) {
        Some((metric, Ok(value))) => format!("the gates pass, and one run gives {}", metric.show(value)),
        Some((_, Err(cause))) => bail!("The benchmark {cause}"),
        None => "the gates pass; nothing is measured".into(),
    })
}

pub async fn adopt(hub: &Hub, plan: &Plan, files: Option<&Oid>, to_edit: bool) -> Result<()> {
    if let Some(commit) = files.cloned() {
        let (_lock, branch) = (hub.base_lock.lock().await, hub.engine.state().run.base_branch.clone());
        let base = hub.mirror.fetch_base(&hub.user, &branch).await?;
        let Base { commit: parent, tree } = base.clone();
        let rebased = hub.mirror.with(move |objects| {
            let applied = objects.apply(&objects.change_of(&commit)?, &tree)?;
            ensure!(
                applied.conflicts.is_empty(),
                "You have made {} meanwhile. Ask the Dean again.",
                show::some(&applied.conflicts)
            );
            (applied.tree != tree).then(|| objects.commit(&applied.tree, &[&parent], MESSAGE, clock::now())).transpose()
        });
        if let Some(rebased) = rebased.await? {
            hub.user
                .land(&hub.mirror, &branch, &base.commit, &[rebased])
                .await
                .context("Its files cannot be committed")?;
        }
    }
    let lanes = plan.lanes.iter().map(|charge| charge.lane.clone()).collect();
    let then = if to_edit { Then::Check } else { Then::Start { lanes, new_providers: false } };
    edit(hub, then, |document| write(document, plan)).await
}
