//! The last check of a proof: another model reads the change. The next proof waits, as it must beat this one.

use conclave_protocol::*;

use crate::{State, answers};

const ATTEMPTS: usize = 3;
/// A lane is blocked after this many reviews in a row that ask for changes.
const FAILED_ROUNDS: u32 = 3;

/// What is to be reviewed: a win, or a stage as a whole.
pub(crate) struct Subject<'a> {
    pub task: Task,
    pub patch: Oid,
    pub reviews: &'a [Review],
    /// Best first.
    pub seats: Vec<Seat>,
}

pub(crate) enum Progress {
    Waiting,
    Begun(Box<Review>),
    /// With the reason, where the review was required but not had.
    Done(Check, Option<String>),
    Defect(Check),
}

impl State {
    /// The win whose turn it is, where its evidence stands and only its reviews are left.
    pub(crate) fn in_review(&self) -> Option<&Win> {
        self.next_to_prove()
            .filter(|win| win.measured.is_some() && win.change().map(|it| &it.trees.before) == self.best_tree())
    }

    pub(crate) fn advance_reviews(&mut self) {
        let wanted = self.next_to_prove().map(|win| win.id);
        self.stop_sessions(Stop::Unneeded, |session| matches!(session.task, Task::Review(win) if Some(win) != wanted));
        let Some(win) = self.in_review().cloned() else { return };
        let Measured { mut hold, is_security_critical } = win.measured.clone().unwrap_or_default();
        let mut checks = Vec::new();
        let mut defect = None;
        let seats = self.config.reviewer_seats(self.lane(&win.lane).map_or(&[], |lane| &lane.builders));
        let patch = win.change().map(|change| change.patch.clone()).unwrap_or_default();
        let subject = Subject { task: Task::Review(win.id), patch, reviews: &win.reviews, seats };
        for focus in [Focus::Correctness].into_iter().chain(is_security_critical.then_some(Focus::Security)) {
            match self.review(&subject, focus) {
                Progress::Waiting => return,
                Progress::Begun(review) => {
                    self.wins.entry(win.id).and_modify(|win| win.reviews.push(*review));
                    return;
                }
                Progress::Done(check, missing) => {
                    checks.push(check);
                    hold = hold.or(missing.map(|why| (Hold::NotReviewed, why)));
                }
                Progress::Defect(check) => {
                    defect = Some(format!(
                        "Its review asks for changes. {}",
                        show::clip(&show::one_line(&check.output), 600)
                    ));
                    checks.push(check);
                    break;
                }
            }
        }
        checks.extend(self.criteria(&win));
        if is_security_critical && defect.is_none() {
            self.mark_security_critical();
        }
        if let Some(stored) = self.wins.get_mut(&win.id) {
            stored.measured = None;
            stored.proof.checks.extend(checks);
        }
        self.count_review(&win.lane, defect.is_some());
        match defect {
            Some(reason) => self.turn_down(win.id, WinState::Refuted, &reason),
            None => self.pass(win.id, hold),
        }
    }

    /// Says of each acceptance criterion who has vouched for it.
    fn criteria(&self, win: &Win) -> Vec<Check> {
        let review = win.reviews.iter().rfind(|review| review.focus == Focus::Correctness);
        let has_passed = |command: &String| {
            win.proof.checks.iter().any(|it| it.result == CheckResult::Passed && it.detail == crate::passed(command))
        };
        let check = |(number, criterion): (usize, &crate::config::Criterion)| {
            let judged = review
                .and_then(|review| review.criteria.iter().rfind(|(of, _)| *of == number))
                .map(|(_, is_met)| *is_met);
            let (result, by) = match judged {
                Some(false) => (CheckResult::Flagged, "not met, says the reviewer"),
                _ if !criterion.commands.is_empty() && criterion.commands.iter().all(has_passed) => {
                    (CheckResult::Passed, "checked by the engine")
                }
                Some(true) => (CheckResult::Passed, "judged by the reviewer"),
                None => (CheckResult::NotRun, "unchecked"),
            };
            Check::new(&format!("{number}. {}", show::clip(&show::one_line(&criterion.text), 200)), result, by)
        };
        (1..).zip(self.config.spec(&win.lane).into_iter().flat_map(|spec| &spec.criteria)).map(check).collect()
    }

    pub(crate) fn review(&mut self, Subject { task, patch, reviews, seats }: &Subject, focus: Focus) -> Progress {
        let attempts: Vec<_> =
            reviews.iter().filter(|review| review.focus == focus && review.patch == *patch).collect();
        let check = |result, detail: String, review: &Review| {
            let output = review.findings.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n");
            Check { output, ..Check::new(focus.check(), result, format!("{detail} {}", review.seat.label())) }
        };
        let mut cause = "there is no other model to ask".to_owned();
        match attempts.last().map(|review| (review, &review.verdict)) {
            Some((_, None)) => return Progress::Waiting,
            Some((review, Some(ReviewVerdict::Approve))) => {
                let result = if review.findings.iter().any(|it| it.severity == Severity::High) {
                    CheckResult::Flagged
                } else {
                    CheckResult::Passed
                };
                let findings = if review.findings.is_empty() {
                    "approved".into()
                } else {
                    show::count(review.findings.len(), "finding")
                };
                return Progress::Done(
                    Check { output: String::new(), ..check(result, format!("{findings} by"), review) },
                    None,
                );
            }
            Some((review, Some(ReviewVerdict::RequestChanges))) => {
                return Progress::Defect(check(CheckResult::Failed, "changes asked for by".into(), review));
            }
            Some((_, Some(ReviewVerdict::Missing(why)))) => cause.clone_from(why),
            None => {}
        }

        // A review that the Pope asked for cannot be done without, nor can a delivery's. One that Conclave added can.
        let is_asked_for =
            !self.config.reviewers.is_empty() || self.config.commission.is_some() && self.config.verify.review;
        if !seats.is_empty() && attempts.len() < ATTEMPTS.min(seats.len() + 1) {
            let mut in_turn = seats.iter().cycle().skip(attempts.len()).take(seats.len());
            let out_of_money = self.out_of_money(*task);
            match (in_turn.find_map(|seat| self.usable(seat)), out_of_money) {
                _ if self.shutting_down => return Progress::Waiting,
                (_, Some(_)) if self.run.phase == Phase::Running && is_asked_for => {
                    return Progress::Waiting;
                }
                (_, Some(cap)) => cause = cap.reached().into(),
                (Some(seat), None) => {
                    let session = Some(self.consult(*task, seat.clone()));
                    return Progress::Begun(
                        Review { focus, patch: patch.clone(), seat, session, ..Review::default() }.into(),
                    );
                }
                (None, None) if seats.iter().any(|seat| self.is_worth_waiting_for(self.free_at(seat))) => {
                    return Progress::Waiting;
                }
                (None, None) => cause = self.why_limited(&seats[0]),
            }
        }
        let is_required = is_asked_for || focus == Focus::Security;
        let missing = is_required
            .then(|| format!("It passed the engine's checks, but has no {}: {cause}.", focus.check().to_lowercase()));
        Progress::Done(Check::new(focus.check(), CheckResult::NotRun, format!("not reviewed: {cause}")), missing)
    }

    /// With no answer the session was stopped, and the attempt does not count.
    pub(crate) fn review_ended(&mut self, task: Task, session: SessionId, answer: Option<Result<String, String>>) {
        let reviews = if let Task::Review(win) = task {
            self.wins.get_mut(&win).map(|win| &mut win.reviews)
        } else {
            self.stage_reviews()
        };
        let Some(reviews) = reviews else { return };
        let Some(index) = reviews.iter().position(|review| review.session == Some(session)) else { return };
        let Some(answer) = answer else { return drop(reviews.remove(index)) };
        reviews[index].criteria = answers::criteria(answer.as_deref().unwrap_or_default());
        let (verdict, findings) =
            answer.map_or_else(|why| (ReviewVerdict::Missing(why), Vec::new()), |text| answers::review(&text));
        (reviews[index].verdict, reviews[index].findings) = (Some(verdict), findings);
    }

    fn count_review(&mut self, name: &str, found_defect: bool) {
        let Some(lane) = self.lane_mut(name) else { return };
        lane.failed_reviews = if found_defect { lane.failed_reviews + 1 } else { 0 };
        if lane.failed_reviews >= FAILED_ROUNDS && lane.pause != Some(Pause::Removed) {
            lane.pause = Some(Pause::Blocked);
            let text = format!("Blocked {name}: {FAILED_ROUNDS} reviews in a row have asked for changes.");
            self.post(ENGINE, Section::Pings, &text, None);
        }
    }
}
