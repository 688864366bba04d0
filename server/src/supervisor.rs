//! Keeps the running tasks equal to the jobs that the state asks for. Recovery after a restart is the same loop.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use conclave_engine::{Command, Finding, Job, State};
use conclave_protocol::{Check, CheckResult};
use futures_util::FutureExt;
use tokio::task::{AbortHandle, JoinSet};

use crate::bench::{BaseFails, Bench, Failed, Sites};
use crate::hosts::Lost;
use crate::hub::Hub;
use crate::{agents, watchers};

const LONGEST_WAIT: Duration = Duration::from_secs(60);

pub async fn run(hub: Arc<Hub>) {
    let mut states = hub.engine.watch();
    let mut tasks = JoinSet::new();
    let mut running: HashMap<Job, AbortHandle> = HashMap::new();
    loop {
        // Before the state is read: a task that has finished has stored its result.
        running.retain(|_, task| !task.is_finished());
        let state = states.borrow_and_update().clone();
        let wanted = state.jobs();
        for (_, task) in running.extract_if(|job, _| !job.runs_to_its_end() && !wanted.contains(job)) {
            task.abort();
        }
        for job in wanted {
            running.entry(job.clone()).or_insert_with(|| tasks.spawn(work(hub.clone(), state.clone(), job)));
        }
        tokio::select! {
            changed = states.changed() => if changed.is_err() { return },
            Some(_) = tasks.join_next() => {}
        }
    }
}

async fn attempt(hub: &Hub, state: &State, job: &Job) -> Result<Finding> {
    let sites = Sites::new("checks");
    let bench = Bench::new(hub, state, job, &sites);
    match job {
        Job::Session(_) => Err(anyhow!("a session has no finding")),
        Job::SaveRound(round) => agents::save_round(hub, state, *round).await,
        Job::Seal(..) => crate::drive::seal(hub, state).await,
        Job::Merge { base, wins } => watchers::base::merge(hub, state, base, wins).await,
        Job::Integrate { tree, .. } => bench.integrate(tree).await,
        Job::GateRevert { win, base } => bench.gate_revert(&state.wins[win], base).await,
        Job::Revert { win, base, tree } => watchers::base::revert(hub, &state.wins[win], base, tree).await,
        Job::Baseline { tree, .. } => bench.baseline(tree).await,
        Job::Calibrate { tree, .. } => bench.calibrate(tree).await,
        Job::Judge(_, tree) => bench.judge(tree).await,
        Job::Read { tree } => bench.read(tree).await,
        Job::Prove { win, best, .. } => bench.prove(&state.wins[win], best).await,
        Job::Restack { confirm, .. } => bench.restack(*confirm).await,
    }
}

async fn work(hub: Arc<Hub>, state: Arc<State>, job: Job) {
    if let Job::Session(session) = job {
        return agents::run_session(&hub, session).await;
    }
    let (mut wait, started) = (Duration::from_secs(1), Instant::now());
    let finding = loop {
        match caught(attempt(&hub, &state, &job)).await {
            // It begins again, so that no measurement has runs from two machines. The Pope is waiting for a baseline.
            Err(error) if error.is::<Lost>() && !matches!(job, Job::Baseline { .. }) => {
                hub.engine
                    .report(Command::Progress { job: job.clone(), text: format!("waiting for a lost host: {error:#}") })
                    .await;
                tokio::time::sleep(wait).await;
                wait = LONGEST_WAIT.min(2 * wait);
            }
            finding => break finding,
        }
    };
    let error = finding.as_ref().err().map(|error| format!("{error:#}"));
    tracing::info!(?job, seconds = started.elapsed().as_secs_f64(), error, "job ended");
    let finding = finding.unwrap_or_else(|error| match (error.downcast_ref(), error.downcast_ref()) {
        (Some(BaseFails(check)), _) => Finding::BaseFails(check.clone()),
        (_, Some(Failed(check))) => Finding::Trouble(check.clone()),
        (None, None) => Finding::Trouble(Check::new("Checkout", CheckResult::Failed, format!("{error:#}"))),
    });
    hub.engine.report(Command::Finished { job, finding: Box::new(finding) }).await;
}

/// A job that panicked without a report would be started again for ever.
pub async fn caught<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    AssertUnwindSafe(work)
        .catch_unwind()
        .await
        .unwrap_or_else(|_| Err(anyhow!("Conclave has a bug; the server's log has it")))
}
