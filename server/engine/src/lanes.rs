//! When a lane works, waits and pauses.

use conclave_protocol::*;

use crate::config::Config;
use crate::{Refusal, State, Sync, Worked};

/// A lane pauses after this many sessions in a row with no change to the code, if the last made no commit.
const QUIET_SESSIONS: u32 = 2;
/// It gets longer while it still writes notes, since dead ends take sessions too.
const QUIET_SESSIONS_WITH_NOTES: u32 = 4;
const FAILED_SESSIONS: u32 = 5;
pub(crate) const NUDGES: u32 = 3;

impl State {
    /// Makes the lanes match the config. New ones are paused until they are started, and the Pope's edit of one
    /// replaces the Dean's.
    pub(crate) fn seat_lanes(&mut self, before: &Config) {
        let config = self.config.clone();
        for member in &config.cardinals {
            if self.lane(&member.name).is_none() {
                let (id, run, name) = (self.ids.lane.take_next(), self.run.id, member.name.clone());
                self.lanes.push(Lane { id, run, name, pause: Some(Pause::Pope), ..Lane::default() });
            }
        }
        for lane in &mut self.lanes {
            let Some(member) = config.cardinal(&lane.name) else {
                lane.pause = if config.spec(&lane.name).is_some() { lane.pause } else { Some(Pause::Removed) };
                continue;
            };
            if before.cardinal(&lane.name).is_some_and(|old| (&old.lane, &old.paths) != (&member.lane, &member.paths)) {
                (lane.paths, lane.plan) = (None, String::new());
            }
            if lane.paths.is_none() {
                lane.purpose = show::clip(&member.lane, 300);
            }
            lane.seat = config.seat(member);
            if lane.pause == Some(Pause::Removed) {
                lane.pause = Some(Pause::Pope);
            }
        }
        self.seat_pieces();
    }

    pub(crate) fn resume(&mut self, names: &[String]) {
        self.run.is_paused = false;
        for lane in chosen(&mut self.lanes, names) {
            if lane.pause.take() == Some(Pause::Blocked) {
                lane.failed_reviews = 0;
            }
            lane.quiet_sessions = 0;
            lane.nudges = 0;
            if let Some(piece) =
                lane.piece.as_mut().filter(|piece| piece.state == PieceState::Refused && !names.is_empty())
            {
                (piece.state, piece.failed_offers, lane.failed_reviews) = (PieceState::Queued, 0, 0);
            }
            lane.failed_sessions = 0;
            lane.next_session_at = self.now;
        }
    }

    pub(crate) fn pause(&mut self, names: &[String], now: bool) -> Result<(), Refusal> {
        self.require_run()?;
        if self.run.phase == Phase::Ended && !now {
            return Err(Refusal::Conflict("The run has ended, so there is nothing to pause.".into()));
        }
        require_known("Cardinal", names, &self.lanes.iter().map(|lane| lane.name.as_str()).collect::<Vec<_>>())?;
        for lane in chosen(&mut self.lanes, names) {
            lane.pause = Some(Pause::Pope);
        }
        self.run.is_paused |= names.is_empty();
        if now {
            self.stop_sessions(Stop::Pope, |session| match session.task {
                Task::Work => names.is_empty() || names.contains(&session.seat.name),
                Task::Devil(_) | Task::Dean(_) | Task::Plan(_) | Task::Round(_) | Task::Deliberate | Task::Draft => {
                    names.is_empty()
                }
                Task::Review(_) | Task::Audit(_) | Task::Fault(..) | Task::Ping | Task::Checks => false,
            });
        }
        Ok(())
    }

    pub(crate) fn sessions_may_start(&self) -> bool {
        self.run.phase == Phase::Running && self.run.halt.is_none() && self.run.blocked.is_none() && !self.shutting_down
    }

    pub(crate) fn start_due_sessions(&mut self) {
        if !self.sessions_may_start() {
            return;
        }
        let limit = self.config.pace.max_sessions;
        for index in 0..self.lanes.len() {
            let lane = &self.lanes[index];
            if lane.pause.is_some() || lane.running().is_some() || !self.may_build(lane) {
                continue;
            }
            if limit > 0 && lane.sessions() - lane.limited_sessions >= limit {
                self.lanes[index].pause = Some(Pause::SessionLimit);
            } else if lane.next_session_at <= self.now
                && let Some(seat) = self.usable(&lane.seat)
            {
                self.start_session(index, seat);
            }
        }
    }

    fn start_session(&mut self, index: usize, seat: Seat) {
        let idea = self.next_idea(&seat.name);
        let session = self.new_session(Task::Work, seat.clone(), self.lanes[index].sessions() + 1);
        let lane = &mut self.lanes[index];
        if !lane.builders.contains(&seat) {
            lane.builders.push(seat);
        }
        (lane.session, lane.idea, lane.has_news) = (Some(session), idea, false);
        lane.activity.clear();
        lane.pings = 0;
    }

    pub(crate) fn working_lane(&mut self, session: SessionId) -> Result<&mut Lane, Refusal> {
        let lane = self.lanes.iter_mut().find(|lane| is_in(lane, session));
        lane.ok_or_else(crate::sessions::has_ended)
    }

    pub(crate) fn synced(&mut self, session: SessionId, sync: Sync) -> Result<(), Refusal> {
        let lane = self.working_lane(session)?;
        if let Some(tree) = sync.took {
            // Wins that were proved while the sync ran are not in the tree that it took.
            let won = lane.anchor.take().map(|mut anchor| anchor.won.split_off(sync.known_wins));
            lane.starts_clean = false;
            lane.anchor = Some(Anchor { tree, won: won.unwrap_or_default() });
        }
        lane.synced = Some(sync.head.commit.clone());
        lane.head = Some(sync.head);
        lane.checked_out_in = None;
        lane.conflicts = sync.conflicts;
        Ok(())
    }

    pub(crate) fn lane_session_ended(&mut self, ended: Session, outcome: &Outcome, head: Option<Head>, work: Worked) {
        let (now, pace) = (self.now, self.config.pace.clone());
        let has_idea = self.next_idea(&ended.seat.name).is_some();
        let Some(lane) = self.lane_mut(&ended.seat.name) else { return };
        let seconds = now.seconds_since(ended.started_at);
        let was_fast = seconds < pace.fast_exit_s;
        lane.worked_s += seconds;
        lane.head = head.or(lane.head.take());
        lane.next_session_at = now.plus_seconds(pace.pause_between_s);

        if work == Worked::Code {
            (lane.quiet_sessions, lane.failed_sessions) = (0, 0);
        }
        lane.lost_sessions = if matches!(outcome, Outcome::Lost(_)) { lane.lost_sessions + 1 } else { 0 };
        match outcome {
            Outcome::Lost(_) => {
                lane.next_session_at = now.plus_seconds(2f64.powi(lane.lost_sessions.min(8) as i32));
                lane.limited_sessions += 1;
            }
            Outcome::Stopped(stop) => {
                lane.next_session_at = now;
                lane.limited_sessions += u32::from(matches!(stop, Stop::Limit(_)));
            }
            Outcome::Failed(_) | Outcome::Stalled => {
                lane.failed_sessions += 1;
                if was_fast {
                    lane.next_session_at = now.plus_seconds(pace.backoff_s);
                }
            }
            Outcome::Finished | Outcome::TimedOut => {
                lane.messages.retain(|message| message.for_session > ended.number);
                lane.failed_sessions = 0;
                lane.quiet_sessions += u32::from(work != Worked::Code);
            }
        }
        let patience = if work == Worked::NotesOnly { QUIET_SESSIONS_WITH_NOTES } else { QUIET_SESSIONS };
        let pause = if lane.failed_sessions >= FAILED_SESSIONS {
            Some((
                Pause::Failing,
                format!("{FAILED_SESSIONS} sessions in a row went wrong. The last {}", outcome.describe()),
            ))
        } else if lane.quiet_sessions >= patience && !lane.has_news && !has_idea {
            Some((Pause::Idle, format!("it changed no code in {} sessions", lane.quiet_sessions)))
        } else {
            None
        };
        let pause = pause.filter(|_| lane.pause.is_none());
        lane.pause = pause.as_ref().map(|(pause, _)| *pause).or(lane.pause);
        let (idea, head) = (lane.idea.take(), lane.head.clone());
        let may_be_woken = lane.nudges < NUDGES;
        if let Some((pause, why)) = pause {
            if pause == Pause::Idle && may_be_woken {
                self.tell_dean(format!("The lane {} is idle: {why}.", ended.seat.name));
            }
            self.post(ENGINE, Section::Results, &format!("Paused {}: {why}.", ended.seat.name), None);
        }
        if let Outcome::Lost(cause) = outcome
            && self.lane(&ended.seat.name).is_some_and(|lane| lane.lost_sessions == 1)
        {
            self.post(
                ENGINE,
                Section::Results,
                &format!("Lost {}, which is tried again: {cause}", ended.seat.name),
                None,
            );
        }
        if matches!(outcome, Outcome::Finished | Outcome::TimedOut) {
            self.run.sessions_without_gain += 1;
            idea.inspect(|idea| self.idea_not_offered(*idea, head.as_ref()));
        }
        self.history.push(Event::Session(Box::new(ended)));
    }
}

/// Something that the lane should read has come. If it was out of work, it gets one more session.
pub(crate) fn bring_news(lane: &mut Lane) {
    lane.has_news = true;
    if lane.pause == Some(Pause::Idle) {
        lane.pause = None;
    }
}

pub(crate) fn require_known(role: &str, names: &[String], known: &[&str]) -> Result<(), Refusal> {
    match names.iter().find(|name| !known.contains(&name.as_str())) {
        Some(name) => Err(Refusal::NotFound(format!("There is no {role} `{name}`. There are: {}.", known.join(", ")))),
        None => Ok(()),
    }
}

fn is_in(lane: &Lane, session: SessionId) -> bool {
    lane.running().is_some_and(|running| running.id == session)
}

/// A lane that the Dean has retired is chosen only by its name.
fn chosen<'a>(lanes: &'a mut [Lane], names: &[String]) -> impl Iterator<Item = &'a mut Lane> {
    lanes.iter_mut().filter(|lane| {
        lane.pause != Some(Pause::Removed)
            && (names.is_empty() && lane.pause != Some(Pause::Retired) || names.contains(&lane.name))
    })
}
