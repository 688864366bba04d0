//! The engine's own checks: building a tree, running the Pope's gates on it, and measuring it.

mod baseline;
mod builds;
mod commands;
mod delivery;
mod judge;
mod proof;
mod restack;
mod revert;
mod sites;
mod trial;

use anyhow::Result;
use conclave_engine::config::Measure;
use conclave_engine::verdict::{Conclusion, WinTest};
use conclave_engine::{Command, Job, State};
use conclave_protocol::{Check, CheckResult, Comparison, Margin, Pair, show};
use tokio::sync::OwnedMutexGuard;

use self::builds::Build;
pub use self::builds::{Builds, Scratch};
pub use self::sites::Sites;
pub use self::trial::{Trials, try_once};
use crate::hub::Hub;
use crate::locks;

const SETUP: &str = "Setup";
const GATES: &str = "Gates";
const GUARD: &str = "Guard";
const MEASUREMENT: &str = "Measurement";

/// One of the Pope's commands failed on a tree. Any other error is the engine's own trouble.
#[derive(Debug, thiserror::Error)]
#[error("{}", .0.detail)]
pub struct Failed(pub Check);

/// The same, on the tree under a change, which then says nothing about the change.
#[derive(Debug, thiserror::Error)]
#[error("{}", .0.detail)]
pub struct BaseFails(pub Check);

/// Takes a failed command out of the errors.
fn outcome<T>(result: Result<T>) -> Result<Result<T, Check>> {
    match result {
        Ok(value) => Ok(Ok(value)),
        Err(error) => error.downcast::<Failed>().map(|failed| Err(failed.0)),
    }
}

/// One job's view of the server. It reads only the run's own copy of the config.
#[derive(Clone, Copy)]
pub struct Bench<'a> {
    pub hub: &'a Hub,
    pub state: &'a State,
    pub job: &'a Job,
    sites: &'a Sites,
    /// Where it builds and runs.
    host: &'a str,
}

impl Bench<'_> {
    async fn say(self, text: impl Into<String>) {
        self.hub.engine.report(Command::Progress { job: self.job.clone(), text: text.into() }).await;
    }

    /// Held while anything is measured, so that no agent times its own work meanwhile.
    async fn hold_locks(self) -> Vec<OwnedMutexGuard<()>> {
        self.say("waiting for the lock").await;
        let names: std::collections::BTreeSet<_> =
            self.state.config.compute.locks.iter().map(String::as_str).chain([locks::BENCH]).collect();
        let mut held = Vec::new();
        for name in names {
            held.push(self.hub.locks.take(name).await);
        }
        held
    }

    fn measured_margin(self, name: &str) -> Option<Margin> {
        self.state.run.margins.get(name).copied()
    }

    /// Runs pairs until the test has its conclusion. A run that fails is [`Failed`] only where it is the candidate's.
    async fn compare(
        self,
        (name, measure): (&str, &Measure),
        test: WinTest,
        base: &Build,
        candidate: &Build,
    ) -> Result<Compared> {
        let there = self.on_host_of(measure);
        let (base_there, candidate_there) =
            (self.not_its_fault(there.rebuild_here(base).await)?, there.rebuild_here(candidate).await?);
        let (base, candidate) =
            (base_there.as_deref().unwrap_or(base), candidate_there.as_deref().unwrap_or(candidate));
        let _locks = self.hold_locks().await;
        let (mut pairs, mut clock) = (Vec::new(), Vec::new());
        loop {
            if let Some(conclusion) = test.conclusion(&pairs) {
                return Ok(Compared { conclusion, comparison: test.comparison(measure.metric(name), pairs), clock });
            }
            self.say(format!("measuring {name} pair {}", pairs.len() + 1).replace("  ", " ")).await;
            let seed = new_seed();
            // Both sides run even if the first fails, since only the base's result says whose fault that is.
            let (on_base, on_candidate) = (there.measure(measure, base, seed), there.measure(measure, candidate, seed));
            let (on_base, on_candidate) = if rand::random() {
                (on_base.await, on_candidate.await)
            } else {
                let on_candidate = on_candidate.await;
                (on_base.await, on_candidate)
            };
            let (base, candidate) = (self.not_its_fault(on_base)?, on_candidate?);
            pairs.push(Pair { base: base.value, candidate: candidate.value });
            clock.push(Pair { base: base.seconds, candidate: candidate.seconds });
        }
    }

    /// A measure that a change need not beat. It is [`Failed`] where the change is proved to make it worse.
    async fn guard(self, (name, measure): (&str, &Measure), base: &Build, candidate: &Build) -> Result<Compared> {
        let test = measure.guard_test(self.measured_margin(name));
        let compared = self.compare((name, measure), test, base, candidate).await?;
        if compared.conclusion == Conclusion::Worse {
            let what = if name.is_empty() { "the goal's number" } else { "the code under it" };
            let detail = format!("it makes {what} worse, {}", compared.comparison.show());
            return Err(Failed(Check::new(GUARD, CheckResult::Failed, detail)).into());
        }
        Ok(compared)
    }

    fn not_its_fault<T>(self, result: Result<T>) -> Result<T> {
        outcome(result)?.map_err(|mut check| {
            let last_line = check.output.lines().last().filter(|_| !self.state.run.has_hidden_data);
            let last_line = last_line.map(|line| format!(" ({})", show::clip(line, 200))).unwrap_or_default();
            check.detail = format!("{}{last_line}, with no change on top", check.detail);
            BaseFails(check).into()
        })
    }
}

struct Compared {
    conclusion: Conclusion,
    comparison: Comparison,
    /// The same pairs, in seconds by the engine's own clock.
    clock: Vec<Pair>,
}

/// Small enough for every language's seed.
fn new_seed() -> u32 {
    rand::random_range(1..1 << 31)
}
