//! Words for one lane. They stay in its briefs until a session that had them has run to its end.

use conclave_protocol::*;

use crate::lanes::{NUDGES, bring_news, require_known};
use crate::state::checked_line;
use crate::{Refusal, State};

/// For the Pope, and for all other senders together, so that no seat can crowd the Pope out.
const UNREAD: usize = 30;
const UNREAD_CHARS: usize = 12_000;

impl State {
    pub(crate) fn seated_lane(&mut self, name: &str) -> Result<&mut Lane, Refusal> {
        let seated = self.lanes.iter().filter(|lane| lane.pause != Some(Pause::Removed));
        require_known("Cardinal", &[name.into()], &seated.map(|lane| lane.name.as_str()).collect::<Vec<_>>())?;
        self.lane_mut(name).ok_or_else(|| Refusal::NotFound(format!("There is no Cardinal `{name}`.")))
    }

    pub(crate) fn tell(&mut self, from: &str, name: &str, text: &str, now: bool) -> Result<(), Refusal> {
        let text = checked_line(text, "message", 4500)?;
        if self.run.phase != Phase::Running {
            return Err(Refusal::Conflict("No run is going, so no lane would read that.".into()));
        }
        let time = self.now;
        let lane = self.seated_lane(name)?;
        let alike = lane.messages.iter().filter(|message| (message.from == POPE) == (from == POPE));
        let lengths: Vec<_> =
            alike.map(|message| &message.text).chain([&text]).map(|text| text.chars().count()).collect();
        if lengths.len() > UNREAD || lengths.iter().sum::<usize>() > UNREAD_CHARS {
            let text = format!(
                "{name} has yet to read its messages, and holds {UNREAD} or {UNREAD_CHARS} characters at most."
            );
            return Err(Refusal::Conflict(text));
        }
        lane.messages.push(Message { from: from.into(), text: text.clone(), for_session: lane.sessions() + 1 });
        if now {
            lane.next_session_at = time;
            self.stop_sessions(Stop::Pope, |session| session.task == Task::Work && session.seat.name == name);
        }
        self.nudge(name, from);
        self.post(from, Section::Handoffs, &format!("To {name}: {text}"), None);
        Ok(())
    }

    /// Seats can wake an idle lane only a few times between its wins, or they could keep each other busy for ever.
    pub(crate) fn nudge(&mut self, name: &str, by: &str) {
        let Some(lane) = self.lane_mut(name).filter(|lane| by == POPE || lane.nudges < NUDGES) else { return };
        lane.nudges = if by == POPE { 0 } else { lane.nudges + u32::from(!lane.has_news) };
        bring_news(lane);
    }
}
