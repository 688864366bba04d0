//! A run's life: its config, the check before any spend, what halts it, and its end.

use std::sync::Arc;

use conclave_protocol::*;

use crate::config::Config;
use crate::{Intent, Refusal, State};

impl State {
    pub(crate) fn configure(
        &mut self,
        mut config: Config,
        base: Base,
        intent: Intent,
        new_providers: bool,
        deleted: &[String],
    ) -> Result<(), Refusal> {
        let start = if let Intent::Start(lanes) = &intent { Some(lanes.clone()) } else { None };
        // The planner may have added to them since the file was read.
        if let Some(commission) = config.commission.as_mut().filter(|_| self.run.phase == Phase::Running) {
            commission.specs = self.config.specs().to_vec();
        }
        let names: Vec<_> = config
            .cardinals
            .iter()
            .map(|member| &member.name)
            .chain(config.specs().iter().map(|spec| &spec.lane))
            .map(String::as_str)
            .collect();
        crate::lanes::require_known("Cardinal", start.as_deref().unwrap_or_default(), &names)?;
        let same_checks = config.checks_fingerprint() == self.config.checks_fingerprint();
        match self.run.phase {
            Phase::Empty | Phase::Ended => self.begin_run(&config, deleted)?,
            Phase::Running => self.require_compatible(&config, new_providers)?,
            Phase::Planning | Phase::Checking | Phase::CheckFailed | Phase::Ready => {
                let has_new_goal = self.run.goal != config.conclave.goal;
                self.lanes.iter_mut().for_each(|lane| lane.starts_clean |= has_new_goal && lane.head.is_some());
            }
        }
        if self.run.phase == Phase::Running {
            // A budget raised from the dashboard stands until the file's own budget is edited.
            if config.cap() != self.config.cap() {
                self.run.budget = config.cap();
            }
            self.run.blocked = None;
            if !same_checks {
                self.check_again();
            }
            self.run.providers.extend(config.destinations());
        } else {
            if self.run.phase != Phase::Ready || !same_checks || base != self.run.base || start.is_none() {
                self.run.phase = if intent == Intent::Plan { Phase::Planning } else { Phase::Checking };
                self.run.baseline = None;
            }
            self.run.base = base;
            self.run.budget = config.cap();
            self.run.providers = config.destinations();
            self.run.start_when_ready = start.is_some();
        }
        let metric = config.measure.as_ref().map(|measure| measure.metric(""));
        self.run.past_target &= metric == self.run.metric;
        self.run.metric = metric;
        self.run.other_metrics = config.measures.iter().map(|(name, measure)| measure.metric(name)).collect();
        self.run.has_hidden_data = config.verify.hidden.is_some();
        let allowance = |config: &Config| config.judge.as_ref().map_or((0, 0), |judge| (judge.per_day, judge.granted));
        if self.run.phase != Phase::Running || allowance(&config) != allowance(&self.config) {
            (self.run.judge.per_day, self.run.judge.granted) = allowance(&config);
        }
        self.run.name.clone_from(&config.conclave.name);
        self.run.goal.clone_from(&config.conclave.goal);
        self.run.base_branch.clone_from(&config.conclave.base_branch);
        self.run.devils = config.devil_seats();
        let first = config
            .cardinals
            .iter()
            .chain(config.builders())
            .take(1)
            .map(|member| config.seat(member))
            .collect::<Vec<_>>();
        self.run.reviewer = config.reviewer_seats(&first).into_iter().next();
        self.run.dean = config.dean_seat();
        let work = self.run.work.take().unwrap_or_default();
        self.run.work =
            config.commission.as_ref().map(|_| Work { rounds: config.rounds().map(|rounds| rounds.flags()), ..work });
        if config.rounds().is_some() && start.is_some() {
            self.go_on_with_rounds();
        }
        let ignored =
            format!("These keys of conclave.toml mean nothing, and are ignored: {}", show::some(&config.ignored));
        self.notice(Topic::Config, (!config.ignored.is_empty()).then_some(ignored));
        let before = std::mem::replace(&mut self.config, Arc::new(config));
        self.seat_lanes(&before);
        if let Some(names) = start {
            self.retry_logins();
            self.resume(&names);
        }
        self.start_if_ready();
        Ok(())
    }

    fn begin_run(&mut self, config: &Config, deleted: &[String]) -> Result<(), Refusal> {
        let open: Vec<_> = self.open_wins().chain(self.reverting()).map(|win| format!("#{}", win.id)).collect();
        if !open.is_empty() {
            let open = show::some(&open);
            return Err(Refusal::Conflict(format!(
                "The last run still has open wins ({open}). Merge or reject them first."
            )));
        }
        if self.sessions().next().is_some()
            || self.open_round().is_some()
            || !self.calls.is_empty()
            || self.run.judge.running.is_some()
        {
            let text = "The last run's sessions are still ending. Wait for them, or run `conclave end --now`.";
            return Err(Refusal::Conflict(text.into()));
        }
        // A provider's limit, and the day's spend, outlast a run.
        let Run { limits, today, goal, .. } = std::mem::take(&mut self.run);
        self.run = Run { id: self.ids.run.take_next(), limits, today, ..Run::default() };
        self.ideas.clear();
        self.counsels.clear();
        // A lane's branch and clone go on from run to run, and its anchor must go on with them.
        self.lanes.retain(|lane| config.cardinal(&lane.name).is_some());
        for lane in &mut self.lanes {
            let Lane { name, head, anchor, synced, checked_out_in, starts_clean, .. } = std::mem::take(lane);
            let starts_clean = starts_clean || goal != config.conclave.goal || deleted.contains(&name);
            let (id, run) = (self.ids.lane.take_next(), self.run.id);
            *lane = Lane {
                id,
                run,
                name,
                head,
                anchor,
                synced,
                checked_out_in,
                starts_clean,
                pause: Some(Pause::Pope),
                ..Lane::default()
            };
        }
        Ok(())
    }

    /// Numbers from two measures cannot be compared, so a run keeps the one it started with.
    fn require_compatible(&self, config: &Config, new_providers: bool) -> Result<(), Refusal> {
        let added: Vec<_> = config.destinations().difference(&self.run.providers).cloned().collect();
        if !added.is_empty() && !new_providers {
            return Err(Refusal::Conflict(format!(
                "This run did not start with {}, and sends nothing there. `conclave start --new-providers` allows it.",
                show::some(&added)
            )));
        }
        if config.commission.is_some() != self.config.commission.is_some()
            || config.rounds().is_some() != self.config.rounds().is_some()
        {
            return Err(Refusal::Conflict("Another kind of run is under way. Run `conclave end` first.".into()));
        }
        if config.measures_fingerprint() != self.config.measures_fingerprint() {
            let text = "conclave.toml now measures something else than this run does. Undo that edit, or run `conclave end` first.";
            return Err(Refusal::Conflict(text.into()));
        }
        Ok(())
    }

    pub(crate) fn take_baseline(&mut self, baseline: Baseline) {
        let run = &mut self.run;
        run.phase = if baseline.checks.iter().any(Check::failed) { Phase::CheckFailed } else { Phase::Ready };
        run.readings.insert(baseline.tree.clone(), baseline.value);
        run.margins.clone_from(&baseline.margins);
        // With no setup, every build of a tree is the same files, and there is no spread to look for.
        run.is_calibrated =
            self.config.verify.setup.is_none() || self.config.all_measures().all(|(_, it)| it.margin.is_some());
        run.baseline = Some(baseline);
        self.start_if_ready();
    }

    fn start_if_ready(&mut self) {
        if self.run.phase != Phase::Ready || !self.run.start_when_ready {
            return;
        }
        self.run.phase = Phase::Running;
        self.run.started_at = Some(self.now);
        let baseline = self.run.metric.as_ref().zip(self.run.baseline_value());
        let baseline = baseline.map_or("not measured".into(), |(metric, value)| metric.show(value));
        let text = format!("Started. Baseline: {baseline}. Budget: {}.", self.run.budget.describe());
        self.post(ENGINE, Section::Results, &text, None);
    }

    pub(crate) fn update_halt(&mut self) {
        let halt = self.halt();
        if let Some(halt) = halt.filter(|_| halt != self.run.halt) {
            // Reviews go on: money has been kept back for them.
            let stops_devils = matches!(halt, Halt::Cap(cap) if cap.is_money());
            self.stop_sessions(Stop::Halt(halt), |it| {
                it.task == Task::Work && halt != Halt::Settled
                    || stops_devils && matches!(it.task, Task::Devil(_) | Task::Dean(_))
            });
            self.post(ENGINE, Section::Pings, &format!("The team has stopped: {}.", halt.describe()), None);
        }
        self.run.halt = halt;
    }

    /// A team that has run out of work is done, as much as one at the finish line.
    pub(crate) fn tell_of_rest(&mut self) {
        let rests = self.lanes.iter().all(|lane| lane.pause.is_some() && lane.running().is_none());
        let by_itself = |lane: &&Lane| {
            matches!(lane.pause, Some(Pause::Idle | Pause::Failing | Pause::SessionLimit | Pause::Retired))
        };
        let stopped = self.lanes.iter().filter(by_itself);
        let may_wake = self.next_to_prove().is_some() || self.open_round().is_some() || self.dean_is_busy();
        if !rests {
            self.run.is_at_rest = false;
        } else if !self.run.is_at_rest && !may_wake && self.sessions_may_start() {
            let each: Vec<_> =
                stopped.map(|lane| format!("{} is {}", lane.name, lane.status(&self.run, self.now))).collect();
            if !each.is_empty() {
                self.run.is_at_rest = true;
                self.post(ENGINE, Section::Pings, &format!("Nobody is working any more: {}.", show::some(&each)), None);
            }
        }
    }

    fn halt(&self) -> Option<Halt> {
        let run = &self.run;
        let finished = match self.best_tree().and_then(|best| run.reading(best)) {
            Some(value) => run.metric.as_ref().is_some_and(|metric| metric.reaches_target(value)),
            // The team stays as it is until the new best tree has been measured.
            None => run.halt == Some(Halt::FinishLine),
        };
        if run.phase != Phase::Running {
            None
        } else if self.is_settled() {
            Some(Halt::Settled)
        } else if finished && !run.past_target {
            Some(Halt::FinishLine)
        } else {
            self.reached(&[Cap::Usd, Cap::Hours, Cap::DayUsd, Cap::DayHours], Task::Work, "").map(Halt::Cap)
        }
    }

    pub(crate) fn require_run(&self) -> Result<(), Refusal> {
        match self.run.phase {
            Phase::Empty => Err(Refusal::Conflict("There is no run yet. Run `conclave start`.".into())),
            _ => Ok(()),
        }
    }

    pub(crate) fn end(&mut self, now: bool) -> Result<(), Refusal> {
        self.require_run()?;
        if self.run.phase != Phase::Ended {
            self.run.phase = Phase::Ended;
            self.run.ended_at = Some(self.now);
            self.post(POPE, Section::Decisions, "Ended the run.", None);
        }
        if now {
            self.stop_sessions(Stop::Pope, |session| !matches!(session.task, Task::Review(_) | Task::Fault(..)));
        }
        Ok(())
    }

    pub(crate) fn keep_going(&mut self) -> Result<(), Refusal> {
        if self.run.halt != Some(Halt::FinishLine) {
            return Err(Refusal::Conflict("The team is not waiting at the finish line.".into()));
        }
        self.run.past_target = true;
        self.post_text(POPE, Section::Decisions, "Keep going beyond the finish line.", false)
    }
}
