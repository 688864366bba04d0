//! Devils rounds, and the way of each idea to its win or dead end.

use conclave_protocol::*;

use crate::{Refusal, State, answers};

const MAX_BRIEF_CHARS: usize = 100_000;
const MAX_ANSWER_CHARS: usize = 30_000;
/// An idea is a dead end once its lane has had this many sessions on it and offered nothing.
const SESSIONS_AN_IDEA: u32 = 2;
const USUAL_BRIEF: &str = "What is the team missing, and what should it try next?";

impl State {
    pub(crate) fn call_devils(&mut self, brief: &str, only: &[String]) -> Result<RoundId, Refusal> {
        self.require_run()?;
        let names: Vec<_> = self.run.devils.iter().map(|seat| seat.name.as_str()).collect();
        if names.is_empty() {
            return Err(Refusal::Invalid("There are no Devils. Add a [[devils]] table to conclave.toml.".into()));
        }
        crate::lanes::require_known("Devil", only, &names)?;
        if brief.chars().count() > MAX_BRIEF_CHARS {
            return Err(Refusal::Invalid(format!(
                "The brief is longer than the limit of {MAX_BRIEF_CHARS} characters."
            )));
        }
        if let Some(round) = self.open_round() {
            return Err(Refusal::Conflict(format!("The Devils are still answering round {}.", round.id)));
        }
        if let Some(cap) = self.out_of_money(Task::Ping) {
            return Err(Refusal::Conflict(format!("The Devils cannot be called, as {}.", cap.reached())));
        }
        let chosen = self.run.devils.iter().filter(|seat| only.is_empty() || only.contains(&seat.name));
        let answers = chosen.map(|seat| Answer { seat: seat.clone(), ..Answer::default() }).collect();
        let brief = show::inert(if brief.trim().is_empty() { USUAL_BRIEF } else { brief.trim() });
        let id = self.ids.round.take_next();
        self.rounds.insert(id, Round { id, run: self.run.id, at: self.now, brief, answers, file: None });
        self.run.sessions_without_gain = 0;
        Ok(id)
    }

    pub(crate) fn open_round(&self) -> Option<&Round> {
        self.rounds.values().find(|round| round.file.is_none())
    }

    pub(crate) fn call_devils_if_stuck(&mut self) {
        let (patience, sessions) = (self.config.pace.devils_after, self.run.sessions_without_gain);
        // In a large team, that many sessions end before most lanes have had one.
        let is_stuck =
            patience > 0 && self.run.work.is_none() && sessions >= patience.max(self.config.cardinals.len() as u32);
        let gain_may_come = self.next_to_prove().is_some();
        let all_paused = all_paused(&self.lanes);
        if is_stuck && !gain_may_come && !all_paused && self.sessions_may_start() {
            self.call_devils(&format!("{sessions} sessions have brought no proved gain. {USUAL_BRIEF}"), &[]).ok();
        }
    }

    pub(crate) fn seat_devils(&mut self) {
        let Some(mut round) = self.open_round().filter(|_| !self.shutting_down).cloned() else { return };
        let (devils, task) = (self.run.devils.clone(), Task::Devil(round.id));
        self.fan_out(&mut round.answers, |seat| {
            (devils.iter().find(|it| it.name == seat.name).unwrap_or(seat).clone(), task)
        });
        self.rounds.insert(round.id, round);
    }

    /// Gives a session to each answer that is still to come and has none. `own` says whose it is, and for what task.
    pub(crate) fn fan_out(&mut self, answers: &mut [Answer], own: impl Fn(&Seat) -> (Seat, Task)) {
        for answer in answers.iter_mut().filter(|answer| answer.result.is_none()) {
            if answer.session.is_some_and(|session| self.session(session).is_some()) {
                continue;
            }
            let (own, task) = own(&answer.seat);
            match self.usable(&own) {
                Some(seat) => (answer.session, answer.seat) = (Some(self.consult(task, seat.clone())), seat),
                // Nothing goes on without alpha, so it is worth a short wait.
                None if own.name == ALPHA && self.is_worth_waiting_for(self.free_at(&own)) => {}
                None => answer.result = Some(Err(self.why_limited(&own))),
            }
        }
    }

    pub(crate) fn why_limited(&self, seat: &Seat) -> String {
        let limit = self.run.limit(&seat.provider, self.now);
        limit.map(|limit| format!("{}: {}. {}", seat.provider, limit.status(self.now), limit.cause)).unwrap_or_default()
    }

    pub(crate) fn devil_ended(&mut self, round: RoundId, session: SessionId, result: Option<Result<String, String>>) {
        let answers = self.rounds.get_mut(&round).map(|round| &mut round.answers).into_iter().flatten();
        let Some(answer) = answers.into_iter().find(|answer| answer.session == Some(session)) else { return };
        answer.result = result.map(|result| result.map(|text| show::clip(text.trim(), MAX_ANSWER_CHARS)));
        let Some(Ok(text)) = &answer.result else { return };
        for (title, text) in answers::ideas(text) {
            let (id, run, devil) = (self.ids.idea.take_next(), self.run.id, answer.seat.name.clone());
            self.history.push(Event::Idea(Box::new(Idea { id, run, round, devil, title, text, ..Idea::default() })));
        }
    }

    pub(crate) fn round_saved(&mut self, id: RoundId, file: Result<String, String>) {
        let Some(round) = self.rounds.get_mut(&id) else { return };
        let name = file.as_ref().map_or("not saved", |path| path.rsplit('/').next().unwrap_or(path));
        let brief: String = round.brief.chars().take(80).collect();
        let failed = if round.answered() == 0 { " (every Devil failed)" } else { "" };
        let text = format!("round of {} on \"{brief}\" -> {name}{failed}", round.answers.len());
        round.file = Some(file);
        if round.answered() > 0 {
            self.tell_dean(format!("The Devils have answered round {id}. Their untried ideas are listed above."));
        }
        self.post(DEVILS, Section::Results, &text, None);
    }

    pub(crate) fn send_idea(&mut self, idea: Idea, lane: &str, by: &str) -> Result<(), Refusal> {
        self.seated_lane(lane)?;
        if idea.run != self.run.id || self.run.phase == Phase::Ended {
            return Err(Refusal::Conflict(format!("Idea #{} belongs to a run that has ended.", idea.id)));
        }
        if let Some(tried) = self.ideas.get(&idea.id).unwrap_or(&idea).lane.as_ref() {
            return Err(Refusal::Conflict(format!("Idea #{} has already been sent to {tried}.", idea.id)));
        }
        self.post(by, Section::Handoffs, &format!("Idea #{} to {lane}: {}", idea.id, idea.title), None);
        self.ideas.insert(idea.id, Idea { state: IdeaState::Sent, lane: Some(lane.into()), ..idea });
        self.nudge(lane, by);
        Ok(())
    }

    /// A lane takes its ideas one at a time, in the order of their numbers.
    pub(crate) fn next_idea(&self, lane: &str) -> Option<IdeaId> {
        self.ideas
            .values()
            .find(|idea| idea.state == IdeaState::Sent && idea.lane.as_deref() == Some(lane))
            .map(|idea| idea.id)
    }

    pub(crate) fn idea_not_offered(&mut self, id: IdeaId, head: Option<&Head>) {
        let Some(idea) = self.ideas.get_mut(&id).filter(|idea| idea.state == IdeaState::Sent) else { return };
        idea.sessions += 1;
        if idea.sessions >= SESSIONS_AN_IDEA {
            let state = head.map(|head| head.state.join(" ")).filter(|state| !state.is_empty());
            let said = state.map(|state| format!(" Its STATE says: {state}")).unwrap_or_default();
            idea.state = IdeaState::DeadEnd;
            idea.outcome = Some(format!("The lane offered nothing for it in {SESSIONS_AN_IDEA} sessions.{said}"));
        }
    }

    /// An idea that has been offered shares the fate of its win.
    pub(crate) fn follow_ideas(&mut self) {
        for idea in self.ideas.values_mut() {
            let Some(win) = idea.win.and_then(|win| self.wins.get(&win)) else { continue };
            idea.state = match win.state {
                WinState::Checking => IdeaState::Offered,
                WinState::Proved => IdeaState::Proved,
                WinState::Merged => IdeaState::Merged,
                WinState::Refuted | WinState::Inconclusive | WinState::Rejected => IdeaState::DeadEnd,
            };
            idea.outcome = win.judged_at.map(|_| win.result());
            idea.outcome = win.reason.clone().or(idea.outcome.take());
        }
    }
}
