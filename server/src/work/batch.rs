//! A batch of PRDs: finding them, and the plan that the Pope approves.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use conclave_engine::batch::{self, Batch};
use conclave_engine::config::{Commission, Config, Spec, linchpin};
use conclave_engine::{Intent, Refusal, Reply, scope};
use conclave_protocol::{BatchPlan, PlannedPrd, WinState, show};

use super::{MAX_LANES_AT_ONCE, installed_builder, make_room, read_text};
use crate::configure::configure_for;
use crate::hub::Hub;
use crate::project::{Project, expand_home};
use crate::store::Store;
use crate::token;

const MAX_PRDS: usize = 2000;

fn markdown_in(folder: &Path, found: &mut Vec<PathBuf>) -> Result<()> {
    let mut entries: Vec<_> = std::fs::read_dir(folder)
        .with_context(|| format!("cannot read {}", folder.display()))?
        .collect::<Result<_, _>>()?;
    entries.sort_by_key(std::fs::DirEntry::file_name);
    for entry in entries
        .iter()
        .filter(|entry| !entry.file_name().to_string_lossy().starts_with('.') && entry.file_name() != "node_modules")
    {
        if entry.file_type()?.is_dir() {
            markdown_in(&entry.path(), found)?;
        } else if entry
            .path()
            .extension()
            .is_some_and(|ending| ["md", "markdown"].iter().any(|it| ending.eq_ignore_ascii_case(it)))
        {
            found.push(entry.path());
        }
        ensure!(found.len() <= MAX_PRDS, "There are more than {MAX_PRDS} Markdown files. Name fewer folders.");
    }
    Ok(())
}

/// Each by its path from the repository's root, once.
fn read_all(project: &Project, paths: &[String]) -> Result<Vec<(String, Result<String, String>)>> {
    let (mut found, mut seen) = (Vec::new(), BTreeSet::new());
    for path in paths.iter().map(|path| project.root.join(expand_home(path.trim()))) {
        match path.canonicalize() {
            Ok(folder) if folder.is_dir() => markdown_in(&folder, &mut found)?,
            whole => found.push(whole.unwrap_or(path)),
        }
    }
    ensure!(!found.is_empty(), "There is no Markdown file in {}.", paths.join(", "));
    found.retain(|path| seen.insert(path.clone()));
    Ok(found
        .iter()
        .map(|path| (path.strip_prefix(&project.root).unwrap_or(path).to_string_lossy().into(), read_text(path)))
        .collect())
}

/// The PRDs whose work an earlier run has merged, each with its text then.
async fn merged_before(store: &Store) -> Result<Vec<(String, String, String)>> {
    let mut merged = Vec::new();
    for run in store.runs().await?.iter().filter(|run| run.work.is_some()) {
        let config = store.config(run.id).await?;
        for win in store.wins_in(run.id, WinState::Merged, u32::MAX).await? {
            merged.extend(
                config
                    .spec(&win.lane)
                    .map(|spec| (spec.source.clone(), spec.text.clone(), format!("run {} has merged it", run.id))),
            );
        }
    }
    Ok(merged)
}

pub async fn plan(project: &Project, store: &Store, paths: &[String]) -> Result<(BatchPlan, Commission)> {
    let mut config = if project.config_path().exists() { project.config()? } else { Config::default() };
    let merged = merged_before(store).await?;
    let built_before = |spec: &Spec| {
        let unticked = |text: &str| text.replace("[x]", "[ ]").replace("[X]", "[ ]");
        merged.iter().find(|it| it.0 == spec.source && unticked(&it.1) == unticked(&spec.text)).map(|it| it.2.clone())
    };
    let batch = batch::plan(read_all(project, paths)?, built_before).map_err(anyhow::Error::msg)?;
    if let [only] = &batch.prds[..]
        && let Some(cause) = &only.spec.error
    {
        bail!("{} cannot be read: {cause}.", only.spec.source);
    }
    let mut commission = Commission {
        goal: format!("Build {}", show::count(batch.prds.len(), "PRD")),
        specs: batch.prds.iter().map(|prd| Spec { stage: 1, ..prd.spec.clone() }).collect(),
        max_lanes: MAX_LANES_AT_ONCE,
        ..Commission::default()
    };
    apply_linchpin(project, &batch, &mut commission)?;
    if config.cardinals.is_empty() && commission.over.builders.is_empty() {
        commission.over.builders.extend(installed_builder());
    }
    config.commission(commission.clone());
    let mut plan = describe(&batch, &config);
    for prd in &mut plan.prds {
        prd.note =
            merged.iter().find(|it| it.0 == prd.path).map(|it| format!("{}, and it has been edited since", it.2));
    }
    Ok((plan, commission))
}

fn apply_linchpin(project: &Project, batch: &Batch, commission: &mut Commission) -> Result<()> {
    let folder = std::env::var_os("LINCHPIN_CONFIG_DIR").map_or(project.root.clone(), PathBuf::from);
    let [settings, models] = [".linchpin.toml", ".linchpin-models.toml"].map(|name| {
        let path = folder.join(name);
        path.exists()
            .then(|| read_text(&path).map_err(|cause| anyhow::anyhow!("{name} cannot be read: {cause}.")))
            .transpose()
    });
    let Some(settings) = settings? else { return Ok(()) };
    let is_complex = batch.prds.iter().any(|prd| prd.is_complex);
    let is_parallel =
        linchpin::apply(&settings, &models?.unwrap_or_default(), is_complex, commission).map_err(anyhow::Error::msg)?;
    let in_the_way = batch.groups.iter().find(|group| group.len() > 1 || batch.prds[group[0]].spec.files.is_empty());
    if let Some(group) = in_the_way.filter(|_| is_parallel) {
        let names: Vec<_> = group.iter().map(|index| batch.prds[*index].spec.source.clone()).collect();
        bail!(
            "`execution` in .linchpin.toml is \"parallel\", but these share files or list none: {}.",
            show::some(&names)
        );
    }
    Ok(())
}

fn describe(Batch { prds, skipped, groups }: &Batch, config: &Config) -> BatchPlan {
    let (is_protected, sources) = (
        scope::asked_about(config),
        prds.iter().map(|prd| (&prd.spec.lane, &prd.spec.source)).collect::<std::collections::HashMap<_, _>>(),
    );
    let planned = |prd: &conclave_engine::prd::Prd, skipped: Option<&String>| {
        let Spec { lane, source, title, files, after, gates, controls, criteria, missing, error, .. } =
            prd.spec.clone();
        let commands = controls.iter().flat_map(|control| control.command.iter().chain(&control.mutation));
        PlannedPrd {
            protected: files.iter().filter(|path| is_protected(path)).cloned().collect(),
            after: after.iter().map(|lane| sources[lane].clone()).collect(),
            depends_on: prd.depends_on.clone(),
            controls: commands.cloned().collect(),
            criteria: criteria.into_iter().map(|criterion| criterion.text).collect(),
            skipped: skipped.cloned(),
            note: None,
            path: source,
            lane,
            title,
            files,
            gates,
            missing,
            error,
        }
    };
    let builders: Vec<_> = config.builders().map(|member| config.seat(member)).collect();
    let named = |seats: &[conclave_protocol::Seat], none: &str| {
        Some(
            seats
                .iter()
                .map(|seat| format!("{} ({}, {})", seat.member, seat.label(), seat.billing))
                .collect::<Vec<_>>()
                .join(", "),
        )
        .filter(|it| !it.is_empty())
        .unwrap_or(none.into())
    };
    let no_review = if config.verify.review {
        "no other model, so each delivery will wait for you"
    } else {
        "none, as you have set"
    };
    let terms = [
        ("Builders", named(&builders, "none yet: add a Cardinal")),
        ("Reviewers", named(&config.reviewer_seats(&builders[..builders.len().min(1)]), no_review)),
        ("At once", show::count(config.commission.as_ref().map_or(0, |it| it.max_lanes), "lane")),
        ("Budget", config.cap().describe()),
        (
            "Gates of every PRD",
            Some(config.verify.gates.join("; ")).filter(|it| !it.is_empty()).unwrap_or("none".into()),
        ),
        ("Delivery", crate::watchers::pulls::describe(config).into()),
    ];
    let mut plan = BatchPlan {
        prds: prds.iter().map(|prd| planned(prd, None)).collect(),
        skipped: skipped.iter().map(|(prd, why)| planned(prd, Some(why))).collect(),
        groups: groups.clone(),
        terms: terms.map(|(name, text)| (name.into(), text)).into(),
        digest: String::new(),
    };
    let texts: Vec<_> = prds.iter().map(|prd| &prd.spec.text).collect();
    plan.digest = token::hash(serde_json::json!([plan, texts]).to_string())[..16].into();
    plan
}

pub async fn begin(hub: &Hub, paths: &[String], approved: Option<String>) -> Result<Reply> {
    let (plan, mut commission) =
        plan(&hub.project, &hub.store, paths).await.map_err(|error| Refusal::Invalid(format!("{error:#}")))?;
    ensure!(
        !plan.prds.is_empty(),
        Refusal::Invalid("Every one of those files is skipped, so there is nothing to build.".into())
    );
    ensure!(
        approved.as_ref().is_none_or(|digest| *digest == plan.digest),
        Refusal::Conflict("The plan has changed since you saw it. Look at it again.".into())
    );
    commission.plan = Some(plan);
    make_room(hub).await?;
    configure_for(
        hub,
        Some(commission),
        if approved.is_some() { Intent::Start(Vec::new()) } else { Intent::Check },
        false,
    )
    .await
}
