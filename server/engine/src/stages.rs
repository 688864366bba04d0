//! The way of a round, or of a batch, from its probe to its review as a whole.

use std::sync::Arc;

use conclave_protocol::*;

use crate::config::{Mode, Spec};
use crate::reviews::{Progress, Subject};
use crate::{Job, State, Trouble, planner};

const ATTEMPTS: usize = 3;
const FIXES: u32 = 3;
/// A provider that fails its probe is left alone until the next round, or for this long.
const DOWN_S: f64 = 3600.0;
const PROBE_FAILED: &str = "Its probe failed:";

impl State {
    pub fn stage(&self) -> Option<&Stage> {
        self.run.work.as_ref()?.stages.last()
    }

    fn change_stage(&mut self, change: impl FnOnce(&mut Stage)) {
        self.run.work.as_mut().and_then(|work| work.stages.last_mut()).map(change);
    }

    fn end_work(&mut self, end: Option<Result<String, String>>) {
        self.run.work.iter_mut().for_each(|work| work.end = end.clone());
    }

    pub(crate) fn is_settled(&self) -> bool {
        self.run.work.as_ref().is_some_and(|work| work.end.is_some())
            && self.pieces().all(|piece| piece.state.is_settled())
    }

    pub(crate) fn advance_stages(&mut self) {
        while self.run.phase == Phase::Running && self.run.work.is_some() {
            let before = self.run.work.clone();
            self.advance_stage();
            if self.run.work == before {
                return;
            }
            self.advance_pieces();
        }
    }

    fn advance_stage(&mut self) {
        let (has_ended, is_built) =
            (self.run.work.as_ref().is_some_and(|it| it.end.is_some()), self.pieces().all(|it| it.state.is_settled()));
        let Some(best) = self.best_tree().cloned() else { return };
        let Some(stage) = self.stage().cloned() else {
            return if !has_ended {
                self.open_stage(1, best)
            };
        };
        let is_idle = stage.sessions.iter().all(|id| self.session(*id).is_none());
        match stage.step {
            Step::Gating | Step::Reviewing | Step::Done
                if !is_built && (stage.step != Step::Done || self.config.rounds().is_none()) =>
            {
                self.change_stage(|stage| stage.step = Step::Building);
            }
            Step::Building if !is_built => self.end_work(None),
            _ if has_ended => {}
            Step::Probing if is_idle => {
                let usable: Vec<_> = self
                    .config
                    .members()
                    .map(|it| self.config.seat(it))
                    .filter(|it| self.run.limit(&it.provider, self.now).is_none())
                    .collect();
                self.change_stage(|stage| {
                    (stage.step, stage.mode) = (Step::Planning, Mode::of(&usable).word().to_uppercase())
                });
            }
            Step::Planning if is_idle && self.may_plan() => self.seat_planner(&stage, best),
            Step::Probing | Step::Planning | Step::Gating => {}
            Step::Building => self.close_building(&stage),
            Step::Reviewing if stage.head != best => self.change_stage(|stage| stage.step = Step::Gating),
            Step::Reviewing => self.review_stage(&stage),
            Step::Done => match self.config.rounds().map(|rounds| rounds.last) {
                None => self.end_work(Some(Ok("every piece has had its turn".into()))),
                Some(Some(last)) if stage.number >= last => {
                    self.end_work(Some(Ok(format!("round {last} was to be the last"))))
                }
                Some(_) => self.open_stage(stage.number + 1, best),
            },
        }
    }

    fn may_plan(&self) -> bool {
        let is_paused = self.run.is_paused || !self.lanes.is_empty() && all_paused(&self.lanes);
        self.run.phase == Phase::Running
            && matches!(self.run.halt, None | Some(Halt::Settled))
            && !self.shutting_down
            && !is_paused
    }

    fn open_stage(&mut self, number: u32, before: Oid) {
        let mut stage = Stage { number, before, title: self.run.goal.clone(), ..Stage::default() };
        if self.config.rounds().is_some() {
            if !self.may_plan() {
                return;
            }
            self.run.limits.retain(|_, limit| !limit.cause.starts_with(PROBE_FAILED));
            // A custom agent may know no other way to run than to work.
            let mut seats: Vec<_> =
                self.config.members().filter(|it| it.runner != "custom").map(|it| self.config.seat(it)).collect();
            seats.sort_by_key(|seat| seat.provider.clone());
            seats.dedup_by_key(|seat| seat.provider.clone());
            seats.retain(|seat| self.run.limit(&seat.provider, self.now).is_none());
            let sessions = seats.into_iter().map(|seat| self.consult(Task::Ping, seat)).collect();
            stage = Stage { step: Step::Probing, title: String::new(), sessions, ..stage };
        }
        self.run.work.iter_mut().for_each(|work| work.stages.push(stage.clone()));
    }

    pub(crate) fn probe_failed(&mut self, session: &Session, cause: &str) {
        if self.stage().is_some_and(|stage| stage.sessions.contains(&session.id)) {
            let (reset, cause) = (Some(self.now.plus_seconds(DOWN_S)), format!("{PROBE_FAILED} {cause}"));
            self.limit_provider(&session.seat.provider, Trouble { kind: LimitKind::Outage, reset, cause });
        }
    }

    fn seat_planner(&mut self, stage: &Stage, best: Oid) {
        if let Some(complaint) = stage.complaints.get(ATTEMPTS - 1) {
            return self.end_work(Some(Err(format!("round {} could not be planned. {complaint}", stage.number))));
        }
        let config = &self.config;
        let dean = config
            .dean
            .as_ref()
            .map(|member| config.seat(member))
            .into_iter()
            .chain(config.overriding(|it| &it.planner));
        let others =
            config.builders().filter(|member| !member.cheap).chain(&config.reviewers).map(|member| config.seat(member));
        let seat = dean.chain(others).find_map(|seat| self.usable(&seat));
        if let Some(seat) = seat {
            let session = self.consult(Task::Round(stage.number), Seat { name: "planner".into(), ..seat });
            self.change_stage(|stage| (stage.sessions, stage.before) = (vec![session], best));
        }
    }

    pub(crate) fn planner_ended(&mut self, number: u32, answer: Result<String, String>) {
        if self.stage().is_none_or(|stage| (stage.number, stage.step) != (number, Step::Planning)) {
            return;
        }
        match answer.and_then(|answer| planner::read(&answer, &self.lane_prefix(number), &self.config)) {
            Err(complaint) => self.change_stage(|stage| stage.complaints.push(show::clip(&complaint, 1000))),
            Ok(round) if round.specs.is_empty() => {
                self.run.work.iter_mut().for_each(|work| drop(work.stages.pop()));
                self.end_work(Some(Ok(format!("the planner finds nothing left to do: {}", round.title))));
            }
            Ok(planner::Round { title, risks, specs }) => {
                self.post(
                    ENGINE,
                    Section::Results,
                    &format!("Round {number}, in {}: {title}", show::count(specs.len(), "lane")),
                    None,
                );
                self.change_stage(|stage| (stage.step, stage.title, stage.risks) = (Step::Building, title, risks));
                self.add_specs(number, specs);
            }
        }
    }

    /// A lane's branch outlasts its run, so a later run's must have another name.
    fn lane_prefix(&self, stage: u32) -> String {
        if self.run.id == RunId(1) { format!("r{stage}-") } else { format!("run{}-r{stage}-", self.run.id) }
    }

    fn add_specs(&mut self, stage: u32, specs: Vec<Spec>) {
        let all = Arc::make_mut(&mut self.config).commission.iter_mut().map(|commission| &mut commission.specs);
        all.for_each(|all| all.extend(specs.iter().map(|spec| Spec { stage, ..spec.clone() })));
        self.seat_pieces();
    }

    fn lanes_of(&self, stage: &Stage) -> impl DoubleEndedIterator<Item = (&Lane, &Piece)> {
        self.lanes
            .iter()
            .filter_map(|lane| Some((lane, lane.piece.as_ref()?)))
            .filter(|(_, piece)| piece.stage == stage.number)
    }

    fn close_building(&mut self, stage: &Stage) {
        let is_delivered = |(_, piece): (&Lane, &Piece)| piece.state == PieceState::Delivered;
        if !self.lanes_of(stage).any(is_delivered) {
            self.end_work(Some(Err("nothing of its last stage was delivered".into())));
        } else if stage.fixes > 0 && !self.lanes_of(stage).next_back().is_some_and(is_delivered) {
            self.end_work(Some(Err("what its closing checks found was not mended".into())));
        } else {
            self.change_stage(|stage| stage.step = Step::Gating);
        }
    }

    pub(crate) fn integration_job(&self) -> Option<Job> {
        let stage = self.stage().filter(|stage| stage.step == Step::Gating && self.run.phase == Phase::Running)?;
        Some(Job::Integrate { stage: stage.number, tree: self.best_tree()?.clone() })
    }

    /// The gates of every piece that a stage has delivered.
    pub fn gates_of(&self, stage: &Stage) -> Vec<String> {
        let delivered =
            self.lanes_of(stage).filter(|(lane, _)| lane.wins > 0).filter_map(|(lane, _)| self.config.spec(&lane.name));
        delivered.flat_map(|spec| spec.gates.clone()).collect::<std::collections::BTreeSet<_>>().into_iter().collect()
    }

    pub(crate) fn integrated(&mut self, head: Oid, check: Check) {
        self.change_stage(|stage| {
            (stage.step, stage.head, stage.checks) = (Step::Reviewing, head, vec![check.clone()])
        });
        if check.failed() {
            // Its builder must not read what a gate has printed of hidden data.
            let output = if self.run.has_hidden_data { String::new() } else { check.output.clone() };
            self.order_a_fix(&Check { output, ..check });
        }
    }

    fn review_stage(&mut self, stage: &Stage) {
        let is_wanted = self.config.commission.as_ref().is_some_and(|it| it.audit);
        let builders: Vec<_> = self.lanes_of(stage).flat_map(|(lane, _)| lane.builders.clone()).collect();
        let seats =
            self.config.overriding(|it| &it.auditor).into_iter().chain(self.config.reviewer_seats(&builders)).collect();
        let subject =
            Subject { task: Task::Audit(stage.number), patch: stage.head.clone(), reviews: &stage.reviews, seats };
        let mut checks = Vec::new();
        for focus in [Focus::Correctness]
            .into_iter()
            .chain(stage.is_security_critical.then_some(Focus::Security))
            .filter(|_| is_wanted)
        {
            let named = |check| Check {
                name: if focus == Focus::Security { "Security round" } else { "Merge review" }.into(),
                ..check
            };
            match self.review(&subject, focus) {
                Progress::Waiting => return,
                Progress::Begun(review) => return self.change_stage(|stage| stage.reviews.push(*review)),
                Progress::Done(check, _) => checks.push(named(check)),
                Progress::Defect(check) => {
                    let check = named(check);
                    self.change_stage(|stage| stage.checks.extend(checks.into_iter().chain([check.clone()])));
                    return self.order_a_fix(&check);
                }
            }
        }
        self.change_stage(|stage| {
            stage.checks.extend(checks);
            stage.step = Step::Done;
        });
    }

    fn order_a_fix(&mut self, check: &Check) {
        let Some(stage) = self.stage().cloned() else { return };
        self.change_stage(|stage| stage.step = Step::Building);
        if stage.fixes >= FIXES {
            return self
                .end_work(Some(Err(format!("{} still fails after {FIXES} fixes: {}", check.name, check.detail))));
        }
        self.change_stage(|stage| stage.fixes += 1);
        let builder = self.lanes_of(&stage).find(|(lane, _)| lane.wins > 0).map(|(lane, _)| lane.seat.member.clone());
        let fix = Spec {
            lane: format!("{}fix-{}", self.lane_prefix(stage.number), stage.fixes + 1),
            title: format!("Mend what was found in: {}", stage.title),
            text: format!(
                "With all of its lanes together, this failed. {}: {}\n\n{}",
                check.name, check.detail, check.output
            ),
            gates: self.gates_of(&stage),
            builder,
            ..Spec::default()
        };
        self.add_specs(stage.number, vec![fix]);
    }

    pub(crate) fn mark_security_critical(&mut self) {
        self.change_stage(|stage| stage.is_security_critical = true);
    }

    pub(crate) fn stage_reviews(&mut self) -> Option<&mut Vec<Review>> {
        Some(&mut self.run.work.as_mut()?.stages.last_mut()?.reviews)
    }

    /// The Pope has asked for more rounds, or for another try at one.
    pub(crate) fn go_on_with_rounds(&mut self) {
        self.end_work(None);
        self.change_stage(|stage| stage.complaints.clear());
    }
}
