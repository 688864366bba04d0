//! Follows a running agent: reads what it prints, ends it when its time has come, and says how it ended.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use conclave_engine::prices::Usage;
use conclave_engine::{Command, Trouble};
use conclave_protocol::{EntryKind, Outcome, Task, show};
use tokio::time::{Instant, sleep_until};

use super::launch::Agent;
use super::runners::{Reading, Runner};
use crate::sandbox::{Heard, Running};
use crate::{clock, secrets};

/// How long a CLI may linger after it has printed its result.
const GRACE: Duration = Duration::from_secs(5);
const REPORT_INTERVAL: Duration = Duration::from_secs(1);
const ADVISER_MINUTES: f64 = 30.0;
const DELIBERATION_MINUTES: f64 = 10.0;
const PING_MINUTES: f64 = 2.0;

pub struct Ended {
    pub outcome: Outcome,
    pub exit_code: Option<i32>,
    pub answer: String,
    /// What its last words say of a limit, where the gateway could not have seen one.
    pub trouble: Option<Trouble>,
}

impl From<Outcome> for Ended {
    fn from(outcome: Outcome) -> Self {
        Self { outcome, exit_code: None, answer: String::new(), trouble: None }
    }
}

pub struct Watch<'a> {
    agent: &'a Agent<'a>,
    runner: &'static dyn Runner,
    reading: Reading,
    last_line: String,
    /// Not yet told to the engine.
    activity: Option<String>,
    has_news: bool,
    /// What has been charged from the CLI's own records, by model.
    charged: BTreeMap<String, Usage>,
}

impl<'a> Watch<'a> {
    pub fn new(agent: &'a Agent<'a>) -> Result<Self> {
        let mut reading = Reading::default();
        reading.is_adviser = agent.session.task != Task::Work;
        let (last_line, charged) = Default::default();
        Ok(Self { agent, runner: agent.runner()?, reading, last_line, activity: None, has_news: false, charged })
    }

    pub async fn run(mut self, mut running: Running) -> Result<Ended> {
        let (engine, session, pace) = (&self.agent.hub.engine, self.agent.session, &self.agent.config.pace);
        engine.report(Command::Launched { session: session.id, pid: running.pid }).await;

        let stopped = engine.until(|state| state.session(session.id)?.stop);
        tokio::pin!(stopped);
        let minutes = match session.task {
            Task::Work => pace.session_timeout_min,
            Task::Devil(_)
            | Task::Review(_)
            | Task::Dean(_)
            | Task::Plan(_)
            | Task::Round(_)
            | Task::Audit(_)
            | Task::Fault(..) => ADVISER_MINUTES.min(pace.session_timeout_min),
            Task::Deliberate | Task::Draft => {
                let usual = if session.task == Task::Draft { pace.session_timeout_min } else { DELIBERATION_MINUTES };
                engine.state().drive.as_ref().and_then(|drive| drive.timeout_s).map_or(usual, |seconds| seconds / 60.0)
            }
            Task::Ping | Task::Checks => PING_MINUTES,
        };
        let timeout_at = Instant::now() + clock::minutes(minutes);
        let (mut heard_at, mut next_report_at) = (Instant::now(), Instant::now());
        let cut_short = loop {
            let patience = if self.reading.result.is_some() { GRACE } else { clock::minutes(pace.stall_min) };
            tokio::select! {
                heard = running.next() => match self.read(heard?) {
                    Some(exit_code) => return Ok(self.finish(None, exit_code).await),
                    None => heard_at = Instant::now(),
                },
                stop = &mut stopped => break Outcome::Stopped(stop),
                () = sleep_until(timeout_at) => break Outcome::TimedOut,
                () = sleep_until(heard_at + patience), if self.runner.streams_events() => break Outcome::Stalled,
                () = sleep_until(next_report_at), if self.has_news => {
                    next_report_at = Instant::now() + REPORT_INTERVAL;
                    self.report().await;
                    if self.agent.transcript.is_full() {
                        break Outcome::Failed("it printed more than the limit of 1 GB".into());
                    }
                }
            }
        };
        running.kill();
        loop {
            if let Some(exit_code) = self.read(running.next().await?) {
                return Ok(self.finish(Some(cut_short), exit_code).await);
            }
        }
    }

    async fn finish(mut self, cut_short: Option<Outcome>, exit_code: Option<i32>) -> Ended {
        self.reading.flush();
        self.write_entries();
        self.report().await;
        self.ended(cut_short, exit_code)
    }

    fn ended(&self, cut_short: Option<Outcome>, exit_code: Option<i32>) -> Ended {
        let by_exit_code = || match exit_code {
            Some(0) if !self.runner.streams_events() => Outcome::Finished,
            Some(0) => Outcome::Failed(format!("it ended without a result. {}", self.last_line)),
            Some(code) => Outcome::Failed(format!("it exited with {code}. {}", self.last_line)),
            None => Outcome::Failed("it was killed".into()),
        };
        let outcome = self.reading.result.clone().or(cut_short).unwrap_or_else(by_exit_code);
        // A command with no result of its own may print a limit and still exit with 0.
        let is_terse = self.reading.answer.len() < 300;
        let last_words = match &outcome {
            Outcome::Failed(cause) => cause.as_str(),
            Outcome::Finished if self.reading.result.is_none() && is_terse => &self.last_line,
            _ => "",
        };
        let trouble = self.reading.trouble(last_words).filter(|_| self.agent.pass.occupant.upstream.is_none());
        Ended { trouble, outcome, exit_code, answer: show::inert(&secrets::hide(&self.reading.answer)) }
    }

    /// Returns the exit code, once that is what it hears.
    fn read(&mut self, heard: Heard) -> Option<Option<i32>> {
        match heard {
            Heard::Out(line) => self.runner.read(&line, &mut self.reading),
            Heard::Err(line) => self.reading.entries.push((EntryKind::Output, line)),
            Heard::Exit(code) => return Some(code),
        }
        self.write_entries();
        None
    }

    fn write_entries(&mut self) {
        self.has_news = true;
        for entry in self.reading.entries.drain(..).filter_map(|(kind, text)| self.agent.transcript.add(kind, &text)) {
            self.last_line = show::clip(entry.text.lines().next().unwrap_or_default(), 200);
            let plain = (!self.runner.streams_events()).then(|| self.last_line.clone());
            self.activity = entry.headline().or(plain).or(self.activity.take());
        }
    }

    async fn report(&mut self) {
        let (engine, session) = (&self.agent.hub.engine, self.agent.session);
        self.has_news = false;
        if let Some(text) = self.activity.take().filter(|_| session.task == Task::Work) {
            engine.send(Command::Activity { session: session.id, text }).await.ok();
        }
        if self.agent.pass.occupant.upstream.is_some() {
            return self.reading.records.clear();
        }
        let mut totals = BTreeMap::<&str, Usage>::new();
        for (model, usage) in self.reading.records.values() {
            let model = if model.is_empty() { session.seat.model.as_deref().unwrap_or("unknown") } else { model };
            let total = totals.entry(model).or_default();
            *total = total.combine(*usage, u64::saturating_add);
        }
        for (model, total) in totals {
            let charged = self.charged.entry(model.into()).or_default();
            let usage = total.combine(*charged, u64::saturating_sub);
            *charged = charged.combine(total, u64::max);
            if usage != Usage::default() {
                engine.report(Command::Record { session: session.id, model: show::clip(model, 200), usage }).await;
            }
        }
    }
}
