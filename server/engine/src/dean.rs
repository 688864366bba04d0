//! When the Dean has a session, and what becomes of its answer. It has none while nothing happens.

use conclave_protocol::*;

use crate::orders::{Advice, Order};
use crate::state::checked_line;
use crate::{Refusal, State};

const KEPT_NEWS: usize = 30;
const ATTEMPTS: usize = 3;
const FAILURES: u32 = 3;
const MAX_ANSWER_CHARS: usize = 6000;
/// Proposals lapse once this many later counsels have made some.
const OPEN_COUNSELS: usize = 5;

impl State {
    pub(crate) fn ask_dean(&mut self, text: &str) -> Result<CounselId, Refusal> {
        let question = checked_line(text, "question", 4000)?;
        if self.run.dean.is_none() {
            return Err(Refusal::Conflict(
                "No agent can be the Dean. Add one in Settings, or a [dean] table to conclave.toml.".into(),
            ));
        }
        if self.counsels.values().any(|counsel| counsel.answer.is_none() && counsel.question.is_some()) {
            return Err(Refusal::Conflict("The Dean is still answering your last question.".into()));
        }
        Ok(self.open_counsel(Some(question), Vec::new()))
    }

    fn open_counsel(&mut self, question: Option<String>, news: Vec<String>) -> CounselId {
        let (id, run, at, figures) = (self.ids.counsel.take_next(), self.run.id, self.now, self.figures());
        self.counsels.insert(id, Counsel { id, run, at, question, news, figures, ..Counsel::default() });
        id
    }

    /// How the run stands, in a few lines.
    pub fn figures(&self) -> String {
        let run = &self.run;
        if run.started_at.is_none() {
            return String::new();
        }
        let number = run.metric.as_ref().map(|metric| {
            let best = self.best_tree().and_then(|tree| run.reading(tree));
            let each = [
                ("Best", best),
                ("merged", run.reading(&run.base.tree)),
                ("baseline", run.baseline_value()),
                ("finish line", metric.target),
            ];
            let known: Vec<_> =
                each.iter().filter_map(|(name, value)| Some(format!("{name} {}", metric.show((*value)?)))).collect();
            known.join(", ") + ". "
        });
        let total = |count: fn(&Lane) -> u32| self.lanes.iter().map(count).sum::<u32>() as usize;
        format!(
            "{}{} proved, {} waiting for you, {}. {} of {} spent in {}. {} of {} working.",
            number.unwrap_or_default(),
            show::count(total(|lane| lane.wins), "win"),
            self.wins.values().filter(|win| win.awaits_ruling()).count(),
            show::count(total(|lane| lane.dead_ends), "dead end"),
            run.counted(),
            run.budget.usd(),
            show::duration(run.elapsed_s(self.now)),
            total(|lane| lane.running().is_some().into()),
            show::count(self.config.cardinals.len() + self.config.specs().len(), "lane"),
        )
    }

    fn dean_listens(&self) -> bool {
        self.run.phase == Phase::Running
            && self.run.work.is_none()
            && self.config.dean.is_some()
            && self.config.pace.wake_dean
            && self.run.dean_failures < FAILURES
    }

    pub(crate) fn tell_dean(&mut self, news: String) {
        if self.dean_listens() {
            self.run.news.push(show::clip(&news, 1000));
            self.run.news.drain(..self.run.news.len().saturating_sub(KEPT_NEWS));
        }
    }

    pub(crate) fn dean_is_busy(&self) -> bool {
        self.counsels.values().any(|counsel| counsel.answer.is_none())
            || self.dean_listens() && !self.run.news.is_empty()
    }

    /// Whether the Dean could be paid for an answer.
    pub fn dean_can_answer(&self) -> bool {
        self.run.dean.is_some() && self.out_of_money(Task::Ping).is_none()
    }

    pub(crate) fn seat_dean(&mut self) {
        let is_paused = all_paused(&self.lanes);
        let is_free =
            self.counsels.values().all(|counsel| counsel.answer.is_some()) && self.now >= self.run.dean_rests_until;
        let can_sit = self.run.dean.as_ref().is_some_and(|seat| self.usable(seat).is_some());
        if self.dean_is_busy() && is_free && can_sit && !is_paused && self.sessions_may_start() {
            let news = std::mem::take(&mut self.run.news);
            self.open_counsel(None, news);
        }
        let has_no_session =
            |it: &&Counsel| it.answer.is_none() && it.session.is_none_or(|id| self.session(id).is_none());
        let waiting: Vec<_> = self.counsels.values().filter(has_no_session).map(|counsel| counsel.id).collect();
        for id in waiting.into_iter().filter(|_| !self.shutting_down).collect::<Vec<_>>() {
            let seat = match (&self.run.dean, self.out_of_money(Task::Ping)) {
                (None, _) => Err("there is no Dean any more".into()),
                (_, Some(cap)) => Err(cap.reached().into()),
                (Some(own), None) => self.usable(own).ok_or_else(|| self.why_limited(own)),
            };
            match seat {
                Ok(seat) => {
                    let task = if self.run.phase == Phase::Running { Task::Dean(id) } else { Task::Plan(id) };
                    let session = Some(self.consult(task, seat));
                    self.counsels.entry(id).and_modify(|counsel| counsel.session = session);
                }
                Err(cause) => self.close_counsel(id, Err(cause)),
            }
        }
    }

    /// Its commands hold together or not at all. If not, it is asked again, with the reason.
    pub(crate) fn counselled(&mut self, id: CounselId, advice: Result<Advice, String>) {
        let Some(counsel) = self.counsels.get(&id).filter(|counsel| counsel.answer.is_none()) else { return };
        let is_asked = counsel.question.is_some();
        let mut tried = self.clone();
        let obeyed = advice.and_then(|advice| {
            let obey = |order: &Order| {
                tried
                    .obey(order, &advice.ideas, DEAN)
                    .map_err(|why| format!("\"{}\": {why}", show::clip(&order.title(), 80)))
            };
            advice.orders.iter().try_for_each(obey).map(|()| advice)
        });
        let advice = match obeyed {
            Ok(advice) => advice,
            Err(complaint) => {
                let Some(counsel) = self.counsels.get_mut(&id) else { return };
                counsel.complaints.push(show::clip(&complaint, 4000));
                if counsel.complaints.len() >= ATTEMPTS {
                    self.close_counsel(
                        id,
                        Err(format!("its answer was refused {ATTEMPTS} times. {}", show::clip(&complaint, 1000))),
                    );
                }
                return;
            }
        };
        // A question is no order, so what the Pope asks changes nothing until they have seen what would change.
        let (own, offered): (Vec<_>, Vec<_>) =
            advice.orders.iter().partition(|order| order.is_the_deans_own() && !is_asked);
        let done = own
            .iter()
            .filter(|order| self.obey(order, &advice.ideas, DEAN).is_ok())
            .map(|order| order.title())
            .collect();
        let proposals: Vec<_> = offered.iter().map(|order| order.proposal(&advice)).collect();
        self.lapse_proposals(&proposals);
        if let Some(first) = proposals.first().filter(|_| !is_asked) {
            self.post_and_ping(
                DEAN,
                Section::Requests,
                &format!("The Dean proposes: {}", show::clip(&first.title, 300)),
                None,
            );
        }
        self.counsels.entry(id).and_modify(|counsel| (counsel.done, counsel.proposals) = (done, proposals));
        self.close_counsel(id, Ok(show::clip(&advice.words, MAX_ANSWER_CHARS)));
    }

    fn lapse_proposals(&mut self, new: &[Proposal]) {
        let open = self.counsels.values_mut().rev().filter(|counsel| counsel.open_proposals().next().is_some());
        for (age, counsel) in open.enumerate() {
            for old in counsel.proposals.iter_mut().filter(|old| old.fate.is_none()) {
                if new
                    .iter()
                    .any(|new| age + 1 >= OPEN_COUNSELS || new.order == old.order || new.is_plan && old.is_plan)
                {
                    old.fate = Some("replaced".into());
                }
            }
        }
    }

    /// Plans are for before a run, and the other proposals for during one.
    pub(crate) fn lapse_stale_proposals(&mut self) {
        let is_running = self.run.phase == Phase::Running;
        let all = self.counsels.values_mut().flat_map(|counsel| &mut counsel.proposals);
        all.filter(|it| it.fate.is_none() && it.is_plan == is_running).for_each(|it| it.fate = Some("lapsed".into()));
    }

    pub(crate) fn close_counsel(&mut self, id: CounselId, answer: Result<String, String>) {
        let Some(counsel) = self.counsels.get_mut(&id).filter(|counsel| counsel.answer.is_none()) else { return };
        self.run.dean_failures =
            if answer.is_ok() { 0 } else { self.run.dean_failures + u32::from(counsel.question.is_none()) };
        let gives_up = answer.as_ref().err().filter(|_| self.run.dean_failures >= FAILURES);
        let notice = gives_up.map(|cause| {
            format!("The team goes on without the Dean, until it has answered a question of yours: {cause}")
        });
        counsel.answer = Some(answer);
        self.notice(Topic::Dean, notice);
        self.run.dean_rests_until = self.now.plus_seconds(self.config.pace.dean_rest_s);
    }

    /// The order of a proposal that is still open.
    pub fn proposed(&self, counsel: CounselId, index: usize) -> Result<Order, Refusal> {
        let open = self.counsels.get(&counsel).and_then(|it| it.proposals.get(index)).filter(|it| it.fate.is_none());
        let order = open.and_then(|proposal| serde_json::from_str(&proposal.order).ok());
        order.ok_or_else(|| Refusal::NotFound(format!("The Dean has no open proposal {counsel}.{index}.")))
    }

    pub(crate) fn rule_on_proposal(
        &mut self,
        id: CounselId,
        index: usize,
        accepts: bool,
        ideas: &[Idea],
    ) -> Result<(), Refusal> {
        let order = self.proposed(id, index)?;
        if accepts {
            self.obey(&order, ideas, POPE)?;
        }
        let fate = if accepts { "accepted" } else { "dismissed" };
        self.counsels.entry(id).and_modify(|counsel| counsel.proposals[index].fate = Some(fate.into()));
        Ok(())
    }
}
