//! Measures one tree by itself: the baseline, the spread between builds, and a fresh reading.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Instant;

use anyhow::Result;
use conclave_engine::config::Measure;
use conclave_engine::{Finding, scope, verdict};
use conclave_protocol::{Baseline, Check, CheckResult, Oid, show};
use rand::seq::SliceRandom;

use super::{Bench, GATES, MEASUREMENT, new_seed, outcome};

const RUNS: usize = 5;
const MORE_BUILDS: usize = 4;

impl Bench<'_> {
    pub async fn baseline(self, tree: &Oid) -> Result<Finding> {
        // The user may have changed what a build takes from outside the tree.
        self.hub.builds.forget().await;
        let mut baseline = Baseline { tree: tree.clone(), ..Baseline::default() };
        if let Err(mut check) = outcome(self.try_base(&mut baseline).await)? {
            check.detail = format!("{}. {}", check.detail, self.advice(tree, &check).await?);
            baseline.checks.push(check);
        }
        Ok(Finding::Baseline(baseline))
    }

    async fn try_base(self, baseline: &mut Baseline) -> Result<()> {
        let started = Instant::now();
        let build = self.build(&baseline.tree).await?;
        baseline.checks.push(self.gates(&build).await?);
        baseline.proof_seconds = started.elapsed().as_secs_f64();
        for (name, measure) in self.state.config.all_measures() {
            let (runs, seconds_a_run) = self.repeat(measure, &baseline.tree).await?;
            let margin = verdict::margin(std::slice::from_ref(&runs));
            baseline.margins.insert(name.into(), margin);
            baseline.proof_seconds += seconds_a_run * 2.0 * measure.win_test(Some(margin)).fewest_pairs() as f64;
            let (value, noise) = (verdict::median(&runs), verdict::noise(&runs));
            let mut detail = format!("{RUNS} runs");
            if name.is_empty() {
                (baseline.value, baseline.noise, baseline.runs) = (Some(value), noise, runs);
            } else {
                baseline.others.insert(name.into(), value);
                detail =
                    format!("{name} is {}, with noise of ±{}", measure.metric(name).show(value), show::percent(noise));
            }
            baseline.checks.push(Check::new(MEASUREMENT, CheckResult::Passed, detail));
        }
        if baseline.margins.is_empty() {
            baseline.checks.push(Check::new(
                MEASUREMENT,
                CheckResult::NotRun,
                "there is no [measure], so wins are not measured",
            ));
        }
        Ok(())
    }

    /// The values, and how long each took with all that surrounds it.
    async fn repeat(self, measure: &Measure, tree: &Oid) -> Result<(Vec<f64>, f64)> {
        let there = self.on_host_of(measure);
        let build = there.build(tree).await?;
        let _locks = self.hold_locks().await;
        let (mut values, started) = (Vec::new(), Instant::now());
        for run in 1..=RUNS {
            self.say(format!("measuring, run {run} of {RUNS}")).await;
            values.push(there.measure(measure, &build, new_seed()).await?.value);
        }
        Ok((values, started.elapsed().as_secs_f64() / RUNS as f64))
    }

    /// What to do about a command that fails on the base, though it may work in the user's own shell.
    async fn advice(self, tree: &Oid, check: &Check) -> Result<String> {
        let (root, branch) = (self.hub.project.root.clone(), &self.state.run.base_branch);
        let copied = scope::matcher(&self.state.config.verify.copy)?;
        let mentioned = format!("{} {}", check.detail, check.output).replace(&format!("{}/", root.display()), "");
        let tree = tree.clone();
        let uncommitted = self.hub.mirror.with(move |objects| {
            let words = mentioned.split(|c: char| c.is_whitespace() || "`'\":,()".contains(c));
            let mut paths = words.map(|word| word.trim_start_matches("./")).filter(|it| Path::new(it).is_relative());
            let is_missing =
                |path: &&str| root.join(path).is_file() && !objects.has_path(&tree, path) && !copied.is_match(path);
            Ok(paths
                .find(|path| !path.starts_with("..") && !path.contains("venv/") && is_missing(path))
                .map(str::to_owned))
        });
        Ok(match uncommitted.await? {
            Some(path) => format!(
                "Checks run on a clean checkout of {branch}, which has no {}. Commit it, or list it in `copy` under [verify].",
                show::one_line(&path)
            ),
            None if check.detail.contains("exited with 127") => {
                "The sandbox has the programs on the server's PATH. Install it there, or in `setup` under [verify]."
                    .into()
            }
            None if check.detail.ends_with("did not become ready") => {
                "Its output is below. It must listen on $CONCLAVE_PORT, and `ready` must be an http:// address or a command.".into()
            }
            None if check.detail.contains("was stopped after") => {
                "Raise `timeout_min` under [verify] if it needs longer.".into()
            }
            None if check.name == MEASUREMENT && check.detail.contains("` printed ") => {
                "Make `pattern` match the one number that counts in the output below.".into()
            }
            None => format!(
                "It ran in a sandbox, on a clean checkout of {branch}{}. Install what it needs in `setup` under [verify], \
                 and list data from outside the repository in `read` under [sandbox].",
                if check.name == GATES { ", where every gate must pass" } else { "" }
            ),
        })
    }

    /// Compares several builds of one tree, since the win test's bound covers only run-to-run noise.
    pub async fn calibrate(self, tree: &Oid) -> Result<Finding> {
        let (mut margins, mut by_host) = (BTreeMap::new(), BTreeMap::new());
        for (name, measure) in self.state.config.all_measures() {
            let there = self.on_host_of(measure);
            let builds: &mut Vec<_> = by_host.entry(there.host).or_default();
            while builds.len() <= MORE_BUILDS {
                let build =
                    if builds.is_empty() { there.build(tree).await? } else { there.build_anew(tree).await?.into() };
                builds.push((build, Vec::new()));
            }
            let _locks = self.hold_locks().await;
            for round in 1..=RUNS {
                self.say(format!("comparing builds of the base, round {round} of {RUNS}")).await;
                builds.shuffle(&mut rand::rng());
                let seed = new_seed();
                for (build, values) in builds.iter_mut() {
                    values.push(there.measure(measure, build, seed).await?.value);
                }
            }
            let by_build: Vec<_> = builds.iter_mut().map(|(_, values)| std::mem::take(values)).collect();
            margins.insert(name.into(), verdict::margin(&by_build));
        }
        Ok(Finding::Margins(margins))
    }

    pub async fn read(self, tree: &Oid) -> Result<Finding> {
        let measure = self.state.config.measure.as_ref().ok_or_else(|| anyhow::anyhow!("there is no [measure]"))?;
        Ok(Finding::Reading(verdict::median(&self.repeat(measure, tree).await?.0)))
    }
}
