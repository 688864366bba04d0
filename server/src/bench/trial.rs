//! Runs a goal's commands once on the base, in the sandbox, while the Pope watches their output.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use anyhow::{Context, Result, bail};
use conclave_engine::choices::choices;
use conclave_engine::{Job, State};
use conclave_protocol::{Trial, TrialStep, show};
use tokio::task::AbortHandle;

use super::commands::MAX_OUTPUT_BYTES;
use super::{Bench, Sites};
use crate::hub::Hub;
use crate::sandbox::{Heard, Launch, Network, Place};
use crate::{clock, secrets};

const BENCHMARK: &str = "Benchmark";
const SHOWN_BYTES: usize = 6000;

/// The latest trial.
#[derive(Default)]
pub struct Trials(Mutex<Option<(Arc<Mutex<Trial>>, AbortHandle)>>);

impl Trials {
    /// `state` holds only the config and the base to try.
    pub fn begin(&self, hub: Arc<Hub>, state: State) {
        let trial = Arc::new(Mutex::new(not_yet_run(&state)));
        let shown = trial.clone();
        let task = tokio::spawn(async move { run(&hub, &state, &trial).await });
        self.end();
        change(&self.0, |latest| *latest = Some((shown, task.abort_handle())));
    }

    pub fn latest(&self) -> Option<Trial> {
        change(&self.0, |latest| latest.as_ref().map(|(trial, _)| change(trial, |trial| trial.clone())))
    }

    /// So that it disturbs no measurement.
    pub fn end(&self) {
        change(&self.0, |latest| {
            latest.take_if(|(_, task)| !task.is_finished()).inspect(|(_, task)| task.abort());
        });
    }
}

pub async fn try_once(hub: &Hub, state: &State) -> Trial {
    let trial = Mutex::new(not_yet_run(state));
    run(hub, state, &trial).await;
    change(&trial, std::mem::take)
}

fn not_yet_run(state: &State) -> Trial {
    let (verify, measure) = (&state.config.verify, state.config.measure.as_ref());
    let step = |name, command: &String| TrialStep { name, command: command.clone(), ..TrialStep::default() };
    let steps =
        verify.setup.iter().map(|it| step(super::SETUP, it)).chain(verify.gates.iter().map(|it| step("Gate", it)));
    Trial { steps: steps.chain(measure.map(|it| step(BENCHMARK, &it.command))).collect(), ..Trial::default() }
}

async fn run(hub: &Hub, state: &State, trial: &Mutex<Trial>) {
    let job = Job::Baseline { tree: state.run.base.tree.clone(), checks: 0 };
    let sites = Sites::new("trial");
    let bench = Bench::new(hub, state, &job, &sites);
    let result = state.config.measure.as_ref().map_or(bench, |measure| bench.on_host_of(measure)).try_out(trial).await;
    change(trial, |trial| {
        if let Some((step, error)) = trial.steps.iter_mut().find(|step| step.result.is_none()).zip(result.err()) {
            step.result = Some(Err(format!("{error:#}")));
        }
        trial.is_over = true;
    });
}

fn change<T, R>(shared: &Mutex<T>, work: impl FnOnce(&mut T) -> R) -> R {
    work(&mut shared.lock().unwrap_or_else(PoisonError::into_inner))
}

impl Bench<'_> {
    /// Stops at the first step that fails.
    async fn try_out(self, trial: &Mutex<Trial>) -> Result<()> {
        let scratch = self.builds().await?.scratch();
        self.check_out(&self.state.run.base.tree, &scratch.place).await?;
        self.hub.sandbox.copy_in(&scratch.place, &self.state.config.verify.copy).await?;
        for (index, step) in change(trial, |trial| trial.steps.clone()).into_iter().enumerate() {
            let launch = match (step.name, &self.state.config.measure) {
                (super::SETUP, _) => Launch { network: Network::Full, ..self.shell(&step.command) },
                (BENCHMARK, Some(measure)) => self.measuring(measure, super::new_seed())?,
                _ => self.with_hidden_data(self.shell(&step.command)),
            };
            let shown_from = |output: &str| output.ceil_char_boundary(output.len().saturating_sub(SHOWN_BYTES));
            let show = |output: &str| change(trial, |it| it.steps[index].output = output[shown_from(output)..].into());
            let (started, limit) = (Instant::now(), clock::minutes(self.state.config.verify.timeout_min));
            let output = tokio::time::timeout(limit, self.watch(&scratch.place, launch, show)).await;
            let output =
                output.ok().with_context(|| format!("was stopped after {}", show::duration(limit.as_secs_f64())))??;
            let seconds = started.elapsed().as_secs_f64();
            if let (BENCHMARK, Some(measure)) = (step.name, &self.state.config.measure) {
                let value = super::commands::value_of(measure, &output, seconds)?;
                change(trial, |trial| trial.value = Some(value));
                let from = shown_from(&output);
                let mut found = tokio::task::spawn_blocking(move || choices(&output, from)).await?;
                found.iter_mut().for_each(|it| it.range = it.range.start - from..it.range.end - from);
                change(trial, |trial| trial.choices = found);
            }
            change(trial, |trial| trial.steps[index].result = Some(Ok(seconds)));
        }
        Ok(())
    }

    /// Shows the output as it grows, and returns it.
    async fn watch(self, place: &Place, launch: Launch, show: impl Fn(&str)) -> Result<String> {
        let mut running = self.hub.sandbox.start(place, launch, String::new()).await?;
        let (mut output, mut complaint) = (String::new(), String::new());
        loop {
            match running.next().await? {
                Heard::Out(line) => output += &secrets::hide(&line),
                Heard::Err(line) => complaint = line,
                Heard::Exit(Some(0)) => return Ok(output),
                Heard::Exit(Some(code)) => bail!("exited with {code}. {}", complaint.trim()),
                Heard::Exit(None) => bail!("was killed"),
            }
            if output.len() > MAX_OUTPUT_BYTES {
                output.drain(..output.ceil_char_boundary(output.len() / 2));
            }
            show(&output);
        }
    }
}
