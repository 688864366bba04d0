//! What should be running. Jobs are derived from the stored state, so a restart needs no second record of
//! them, and a job names the facts it depends on, so that it ends when one of them changes.

use conclave_protocol::*;

use crate::{Finding, State};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Job {
    /// `checks` names the commands that are being tried.
    Baseline {
        tree: Oid,
        checks: u64,
    },
    Calibrate {
        tree: Oid,
        checks: u64,
    },
    Restack {
        base: Oid,
        wins: Vec<WinId>,
        only: Option<WinId>,
        /// The top of what is to merge, where that has yet to be measured on this base.
        confirm: Option<WinId>,
        checks: u64,
    },
    Prove {
        win: WinId,
        best: Oid,
        checks: u64,
    },
    Read {
        tree: Oid,
    },
    Merge {
        base: Oid,
        wins: Vec<WinId>,
    },
    Integrate {
        stage: u32,
        tree: Oid,
    },
    GateRevert {
        win: WinId,
        base: Oid,
    },
    Revert {
        win: WinId,
        base: Oid,
        tree: Oid,
    },
    Session(SessionId),
    SaveRound(RoundId),
    /// A stage of a deliberation, by its place among the three.
    Seal(DriveId, usize),
    Judge(WinId, Oid),
}

impl Job {
    /// Merges and sessions touch work that must not be lost, so they are never dropped halfway.
    pub fn runs_to_its_end(&self) -> bool {
        matches!(
            self,
            Self::Merge { .. }
                | Self::Revert { .. }
                | Self::Session(_)
                | Self::SaveRound(_)
                | Self::Seal(..)
                | Self::Judge(..)
        )
    }
}

impl State {
    pub fn jobs(&self) -> Vec<Job> {
        let sessions = self.sessions().map(|session| Job::Session(session.id));
        let save = self.open_round().filter(|round| round.is_complete()).map(|round| Job::SaveRound(round.id));
        let judge = self.run.judge.running.clone().map(|(win, tree)| Job::Judge(win, tree));
        let revert = self.revert_job().filter(Job::runs_to_its_end);
        sessions
            .chain(save)
            .chain(self.seal_job())
            .chain(judge)
            .chain(self.merge_job().or(revert))
            .chain(self.bench_job())
            .collect()
    }

    /// The one job that may build and measure, so that no two measurements disturb each other.
    pub(crate) fn bench_job(&self) -> Option<Job> {
        let run = &self.run;
        let checks = || self.config.checks_fingerprint();
        match run.phase {
            _ if self.shutting_down => return None,
            Phase::Checking => return Some(Job::Baseline { tree: run.base.tree.clone(), checks: checks() }),
            Phase::Empty | Phase::Planning | Phase::CheckFailed | Phase::Ready => return None,
            Phase::Ended if !self.follows_base() => return None,
            Phase::Running | Phase::Ended => {}
        }
        let costs_money = self.config.hosts_of_checks().any(|(_, host)| host.usd_per_hour > 0.0);
        if costs_money && self.out_of_money(Task::Checks).is_some() {
            return None;
        }
        if let Some(revert) = self.revert_job() {
            return Some(revert).filter(|job| !job.runs_to_its_end());
        }
        if !run.is_calibrated {
            return Some(Job::Calibrate { tree: run.baseline.as_ref()?.tree.clone(), checks: checks() });
        }
        if run.blocked.is_some() && self.now < run.retry_at {
            return None;
        }
        let confirm = self.unconfirmed();
        let Some(best) = self.best_tree().filter(|_| confirm.is_none()) else {
            let (base, wins) = (run.base.tree.clone(), run.stack.clone());
            return Some(Job::Restack { base, wins, only: run.only, confirm, checks: checks() });
        };
        if let Some(win) = self.next_to_prove().filter(|_| self.in_review().is_none() && !self.waits_for_faults()) {
            return Some(Job::Prove { win: win.id, best: best.clone(), checks: checks() });
        }
        if let Some(job) = self.integration_job() {
            return Some(job);
        }
        run.metric.as_ref()?;
        let unread = [best, &run.base.tree].into_iter().find(|tree| !run.readings.contains_key(*tree))?;
        Some(Job::Read { tree: unread.clone() })
    }

    pub(crate) fn next_to_prove(&self) -> Option<&Win> {
        self.wins.values().find(|win| win.state == WinState::Checking && win.hold.is_none())
    }

    /// A gain higher up could hide a loss in the part of a rebuilt stack that is to merge.
    fn unconfirmed(&self) -> Option<WinId> {
        self.best_tree()?;
        self.stack().take_while(|win| win.is_approved()).last().filter(|win| win.moved).map(|win| win.id)
    }

    pub(crate) fn merge_job(&self) -> Option<Job> {
        self.best_tree().filter(|_| self.unconfirmed().is_none())?;
        let wins: Vec<_> = self.stack().take_while(|win| win.is_approved()).map(|win| win.id).collect();
        (!wins.is_empty()).then(|| Job::Merge { base: self.run.base.commit.clone(), wins })
    }

    pub(crate) fn job_finished(&mut self, job: Job, finding: Finding) {
        if !self.jobs().contains(&job) {
            return;
        }
        if !job.runs_to_its_end() {
            self.run.activity = None;
        }
        if matches!(finding, Finding::Proof(..) | Finding::Restacked(_) | Finding::Integrated(_)) {
            self.run.blocked = None;
        }
        match (job, finding) {
            (_, Finding::BaseFails(check)) => self.block_stack(check),
            (_, Finding::Baseline(baseline)) => self.take_baseline(baseline),
            (Job::Baseline { tree, .. }, Finding::Trouble(check)) => {
                self.take_baseline(Baseline { tree, checks: vec![check], ..Baseline::default() });
            }
            (_, Finding::Margins(margins)) => (self.run.margins, self.run.is_calibrated) = (margins, true),
            (Job::Judge(..), Finding::Judged(check) | Finding::Trouble(check)) => self.judged(check),
            (Job::Calibrate { .. }, Finding::Trouble(check)) => {
                (self.run.margins, self.run.is_calibrated) = (Default::default(), true);
                let text = format!("Builds of the base could not be compared, so the margin is 1%: {}", check.detail);
                self.post(ENGINE, Section::Results, &text, None);
            }
            (Job::Read { tree }, Finding::Reading(value)) => {
                self.run.readings.insert(tree, Some(value));
                self.notice(Topic::Measure, None);
            }
            (Job::Read { tree }, Finding::Trouble(check)) => {
                self.run.readings.insert(tree, None);
                self.notice(Topic::Measure, Some(format!("The base cannot be measured now: {}", check.detail)));
            }
            (Job::Prove { win, .. }, Finding::Proof(proof, verdict)) => self.judge(win, proof, verdict),
            (Job::Prove { win, .. }, Finding::Trouble(check)) => {
                let verdict = crate::Verdict::NotChecked(check.detail.clone());
                self.judge(win, Proof { checks: vec![check], ..Proof::default() }, verdict);
            }
            (_, Finding::Restacked(restacked)) => self.restacked(restacked),
            (Job::Restack { .. } | Job::Integrate { .. }, Finding::Trouble(check)) => self.block_stack(check),
            (Job::Merge { wins, .. }, Finding::Trouble(check)) => self.merge_failed(&wins, &check.detail),
            (Job::Merge { wins, .. }, _) => self.merge_failed(&wins, "the base branch did not move"),
            (Job::Integrate { tree, .. }, Finding::Integrated(check)) => self.integrated(tree, check),
            (Job::GateRevert { win, .. }, Finding::Revertible(trees)) => self.revert_gated(win, trees),
            (Job::GateRevert { win, .. } | Job::Revert { win, .. }, Finding::Trouble(check)) => {
                self.revert_failed(win, &check.detail)
            }
            (Job::Revert { win, .. }, _) => self.revert_failed(win, "the base branch did not move"),
            (Job::Seal(..), Finding::Trouble(check)) => self.sealed(Err(check.detail)),
            (Job::Seal(..), _) => self.sealed(Ok(())),
            (Job::SaveRound(round), Finding::Saved(file)) => self.round_saved(round, Ok(file)),
            (Job::SaveRound(round), Finding::Trouble(check)) => self.round_saved(round, Err(check.detail)),
            (job, finding) => unreachable!("{job:?} cannot find {finding:?}"),
        }
    }

    pub(crate) fn progress(&mut self, job: &Job, text: String) {
        if self.bench_job().as_ref() == Some(job) {
            let win = if let Job::Prove { win, .. } = job { Some(*win) } else { None };
            self.run.activity = Some(Activity { win, text });
        }
    }

    pub(crate) fn forget_old_activity(&mut self) {
        if self.run.activity.is_some() && self.bench_job().is_none() {
            self.run.activity = None;
        }
    }

    /// When the state will next change by time alone.
    pub fn next_wakeup(&self) -> Option<Time> {
        let mut moments: Vec<_> = self.run.limits.values().filter_map(|limit| limit.until).collect();
        moments.push(self.run.retry_at);
        moments.extend((!self.run.news.is_empty()).then_some(self.run.dean_rests_until));
        moments.extend((self.run.today.judge_runs > 0).then(|| self.now.next_day()));
        if self.run.phase == Phase::Running {
            let waiting = self.lanes.iter().filter(|lane| lane.pause.is_none() && lane.running().is_none());
            moments.extend(waiting.map(|lane| lane.next_session_at).chain(self.cap_deadlines()));
        }
        moments.into_iter().filter(|moment| *moment > self.now).min()
    }

    /// Whether the machine should be kept from sleeping.
    pub fn is_busy(&self) -> bool {
        !self.jobs().is_empty() || self.sessions_may_start() && self.lanes.iter().any(|lane| lane.pause.is_none())
    }
}
