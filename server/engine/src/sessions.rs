//! What the sessions of all roles have in common.

use conclave_protocol::*;

use crate::{Refusal, SessionReport, State, Worked};

impl State {
    /// Every running session.
    pub fn sessions(&self) -> impl Iterator<Item = &Session> {
        self.lanes
            .iter()
            .filter_map(Lane::running)
            .chain(self.advisers.values().filter(|session| session.end.is_none()))
    }

    pub fn session(&self, id: SessionId) -> Option<&Session> {
        self.sessions().find(|session| session.id == id)
    }

    pub(crate) fn sessions_mut(&mut self) -> impl Iterator<Item = &mut Session> {
        let lanes = self.lanes.iter_mut().filter_map(|lane| lane.session.as_mut());
        lanes.chain(self.advisers.values_mut()).filter(|session| session.end.is_none())
    }

    pub(crate) fn session_mut(&mut self, id: SessionId) -> Result<&mut Session, Refusal> {
        self.sessions_mut().find(|session| session.id == id).ok_or_else(has_ended)
    }

    pub(crate) fn stop_sessions(&mut self, stop: Stop, which: impl Fn(&Session) -> bool) {
        for session in self.sessions_mut().filter(|session| which(session)) {
            session.stop.get_or_insert(stop);
        }
    }

    pub(crate) fn new_session(&mut self, task: Task, seat: Seat, number: u32) -> Session {
        let (id, run, started_at) = (self.ids.session.take_next(), self.run.id, self.now);
        Session { id, run, task, seat, number, started_at, ..Session::default() }
    }

    /// Starts a read-only session that belongs to no lane.
    pub(crate) fn consult(&mut self, task: Task, seat: Seat) -> SessionId {
        let session = self.new_session(task, seat, 1);
        self.advisers.entry(session.id).or_insert(session).id
    }

    pub(crate) fn ping(&mut self, seat: Seat) -> Result<SessionId, Refusal> {
        self.require_run()?;
        self.retry_logins();
        match self.run.limit(&seat.provider, self.now) {
            Some(limit) => Err(Refusal::Conflict(format!("{}. {}", limit.status(self.now), limit.cause))),
            None => Ok(self.consult(Task::Ping, seat)),
        }
    }

    pub(crate) fn session_ended(&mut self, id: SessionId, report: SessionReport) -> Result<(), Refusal> {
        let at = self.now;
        let session = self.session_mut(id)?;
        let outcome = report.conclusion(session.stop);
        (session.pid, session.queued) = (None, None);
        session.end = Some(SessionEnd { at, outcome: outcome.clone(), exit_code: report.exit_code });
        let session = session.clone();
        match report.trouble {
            Some(trouble) => self.limit_provider(&session.seat.provider, trouble),
            None if outcome == Outcome::Finished => self.provider_works(&session.seat.provider),
            None => {}
        }
        let answer = match &outcome {
            // It is asked again, of a fallback if need be.
            Outcome::Stopped(Stop::Limit(_) | Stop::Restart) => None,
            Outcome::Finished if report.answer.trim().is_empty() => Some(Err("it gave no answer".into())),
            Outcome::Finished => Some(Ok(report.answer)),
            Outcome::Failed(cause) => Some(Err(cause.trim_end().into())),
            other => Some(Err(other.describe())),
        };
        match session.task {
            Task::Work => self.lane_session_ended(session, &outcome, report.head, report.work),
            Task::Devil(round) => self.devil_ended(round, id, answer),
            Task::Review(_) | Task::Audit(_) => {
                self.review_ended(session.task, id, answer.filter(|_| !matches!(outcome, Outcome::Stopped(_))))
            }
            Task::Dean(counsel) | Task::Plan(counsel) => {
                if let Some(Err(cause)) = answer {
                    self.close_counsel(counsel, Err(cause));
                }
            }
            Task::Round(number) => answer
                .into_iter()
                .filter(|_| !matches!(outcome, Outcome::Stopped(_)))
                .for_each(|answer| self.planner_ended(number, answer)),
            Task::Fault(win, control) => {
                if let Outcome::Failed(_) | Outcome::TimedOut | Outcome::Stalled | Outcome::Lost(_) = outcome {
                    self.fault_made(win, control, Err(format!("Its session {}.", outcome.describe())));
                }
            }
            Task::Deliberate | Task::Draft => {
                answer.and_then(Result::err).into_iter().for_each(|cause| self.spoke(id, Err(cause)))
            }
            Task::Ping | Task::Checks => {
                answer.and_then(Result::err).into_iter().for_each(|cause| self.probe_failed(&session, &cause))
            }
        }
        Ok(())
    }
}

impl SessionReport {
    /// How a session ended that had been told to `stop`. A CLI that the gateway cuts off ends by itself, and
    /// some then claim success.
    pub fn conclusion(&self, stop: Option<Stop>) -> Outcome {
        let got_done = self.outcome == Outcome::Finished && (self.work == Worked::Code || !self.answer.is_empty());
        let limit = self.trouble.as_ref().map(|trouble| Stop::Limit(trouble.kind));
        stop.filter(|_| !got_done).or(limit).map_or_else(|| self.outcome.clone(), Outcome::Stopped)
    }
}

pub(crate) fn has_ended() -> Refusal {
    Refusal::Conflict("This session has ended.".into())
}
