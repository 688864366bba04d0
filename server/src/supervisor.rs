//! Keeps the running tasks equal to the jobs that the state asks for. Recovery after a restart is the same loop.

use std::collections::HashMap;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use anyhow::{Result, anyhow};
use conclave_engine::{Command, Finding, Job, State};
use conclave_protocol::{Check, CheckResult};
use futures_util::FutureExt;
use tokio::task::{AbortHandle, JoinSet};

use crate::bench::{BaseFails, Bench, Failed};
use crate::hub::Hub;
use crate::{agents, watchers};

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

async fn work(hub: Arc<Hub>, state: Arc<State>, job: Job) {
    let bench = Bench { hub: &hub, state: &state, job: &job };
    let finding = match &job {
        Job::Session(session) => return agents::run_session(&hub, *session).await,
        Job::SaveRound(round) => caught(agents::save_round(&hub, &state, *round)).await,
        Job::Seal(..) => caught(crate::drive::seal(&hub, &state)).await,
        Job::Merge { base, wins } => caught(watchers::base::merge(&hub, &state, base, wins)).await,
        Job::Integrate { tree, .. } => caught(bench.integrate(tree)).await,
        Job::GateRevert { win, base } => caught(bench.gate_revert(&state.wins[win], base)).await,
        Job::Revert { win, base, tree } => caught(watchers::base::revert(&hub, &state.wins[win], base, tree)).await,
        Job::Baseline { tree, .. } => caught(bench.baseline(tree)).await,
        Job::Calibrate { tree, .. } => caught(bench.calibrate(tree)).await,
        Job::Judge(_, tree) => caught(bench.judge(tree)).await,
        Job::Read { tree } => caught(bench.read(tree)).await,
        Job::Prove { win, best, .. } => caught(bench.prove(&state.wins[win], best)).await,
        Job::Restack { confirm, .. } => caught(bench.restack(*confirm)).await,
    };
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
