//! A lane: one Cardinal's branch, and its sessions.

use serde::{Deserialize, Serialize};

use crate::{
    Cap, IdeaId, LaneId, Oid, Outcome, Phase, Piece, PieceState, Run, RunId, Seat, Session, SessionEnd, SessionId,
    Spend, Time, Trees, Usd, show,
};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Lane {
    pub id: LaneId,
    pub run: RunId,
    pub name: String,
    pub purpose: String,
    pub seat: Seat,
    pub piece: Option<Piece>,
    /// Every seat that has worked here, which a reviewer should not be like.
    pub builders: Vec<Seat>,
    /// The Devils' idea that it is working on.
    pub idea: Option<IdeaId>,
    pub pause: Option<Pause>,
    pub next_session_at: Time,
    /// The running session, or else the last one.
    pub session: Option<Session>,
    pub activity: String,
    pub head: Option<Head>,
    /// The session that checked out its last sync. A clone that was last used by any other is stale.
    pub checked_out_in: Option<SessionId>,
    pub anchor: Option<Anchor>,
    /// Its head after its last sync. Commits that do not descend from it are not measured against `anchor`.
    pub synced: Option<Oid>,
    /// Its next sync drops what it has not won, which belongs to another goal.
    pub starts_clean: bool,
    /// The files in which the last sync conflicted.
    pub conflicts: Vec<String>,
    /// The tree of its last offer, which cannot be offered twice.
    pub last_offer: Option<Oid>,
    /// A verdict or a ruling has come since its last brief.
    pub has_news: bool,
    /// The Dean's standing plan for it.
    pub plan: String,
    /// The paths that the Dean has given it with its present purpose, in place of those of conclave.toml.
    pub paths: Option<Vec<String>>,
    /// How often other seats have woken it since its last win.
    pub nudges: u32,
    /// Those that its running session has sent the Pope.
    pub pings: u32,
    pub messages: Vec<Message>,
    pub quiet_sessions: u32,
    pub failed_sessions: u32,
    /// In a row.
    pub lost_sessions: u32,
    /// Sessions that a provider's limit or a lost host ended, which do not count towards `max_sessions`.
    pub limited_sessions: u32,
    pub wins: u32,
    pub dead_ends: u32,
    /// Reviews in a row that asked for changes.
    pub failed_reviews: u32,
    pub spent: Spend,
    pub spent_at_last_offer: Usd,
    /// The length of its ended sessions.
    pub worked_s: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Message {
    pub from: String,
    pub text: String,
    /// The number of the first session that is sure to have it in its brief.
    pub for_session: u32,
}

/// The best tree that a lane last took in, plus its own wins proved since.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Anchor {
    pub tree: Oid,
    /// Changes that are no longer the lane's to offer: those proved, and those rejected.
    pub won: Vec<Trees>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Head {
    pub commit: Oid,
    pub subject: String,
    pub at: Time,
    /// The first lines of the lane's STATE file.
    pub state: Vec<String>,
}

/// What a lane's branch holds.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Branch {
    pub state: String,
    pub notes: String,
    /// Its own latest commits, the latest first.
    pub commits: Vec<Head>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Pause {
    Pope,
    Idle,
    Failing,
    SessionLimit,
    Removed,
    /// By the Dean. The Pope can resume it.
    Retired,
    Cap(Cap),
    /// Its wins keep failing their reviews.
    Blocked,
}

impl Lane {
    pub fn running(&self) -> Option<&Session> {
        self.session.as_ref().filter(|session| session.end.is_none())
    }

    pub fn sessions(&self) -> u32 {
        self.session.as_ref().map_or(0, |session| session.number)
    }

    pub fn last_end(&self) -> Option<&SessionEnd> {
        self.session.as_ref()?.end.as_ref()
    }

    pub fn is_scripted(&self) -> bool {
        self.seat.model.as_deref() == Some("scripted")
    }

    /// Such as "claude · opus", or "gemini, moved to opencode" while a fallback works in it.
    pub fn occupant(&self) -> String {
        match self.running().filter(|session| session.seat.member != self.seat.member) {
            Some(session) => format!("{}, moved to {}", self.seat.runner, session.seat.label()),
            None => self.seat.label(),
        }
    }

    /// What the Pope can do about a piece that is not delivered.
    pub fn way_to_resume(&self) -> String {
        match self.piece.as_ref().map(|piece| piece.state) {
            Some(PieceState::Refused) if self.sessions() > 0 => format!("`conclave resume {}` tries again.", self.name),
            Some(PieceState::Refused) => "Mend it, run `conclave end`, and start the batch again.".into(),
            _ => String::new(),
        }
    }

    /// What the lane is doing, in a few words.
    pub fn status(&self, run: &Run, now: Time) -> String {
        let provider = &self.running().map_or(&self.seat, |session| &session.seat).provider;
        let limit = run.limit(provider, now).map(|limit| limit.status(now));
        if let Some(session) = self.running() {
            return match (session.stop, self.pause) {
                (None, _) if limit.is_some() => limit.unwrap_or_default(),
                (Some(_), _) => "stopping".into(),
                _ if session.queued.is_some() => format!("queued: {}", session.queued.as_deref().unwrap_or_default()),
                (None, Some(_)) => "working, then pausing".into(),
                (None, None) => {
                    let host = session.host.as_ref().map(|host| format!(" on {host}")).unwrap_or_default();
                    format!("working {}{host}", show::duration(now.seconds_since(session.started_at)))
                }
            };
        }
        if let Some(piece) = self.piece.as_ref().filter(|piece| piece.state != PieceState::Active) {
            return piece.state.word().into();
        }
        let wait = show::duration(self.next_session_at.seconds_since(now));
        match (run.phase, self.pause, run.halt) {
            (Phase::Ended, ..) => "ended".into(),
            (Phase::Empty | Phase::Planning | Phase::Checking | Phase::CheckFailed | Phase::Ready, ..) => {
                "not started".into()
            }
            (_, Some(Pause::Pope), _) => "paused".into(),
            (_, Some(Pause::Idle), _) => "paused: nothing to do".into(),
            (_, Some(Pause::Failing), _) => "paused: keeps failing".into(),
            (_, Some(Pause::SessionLimit), _) => "paused: session limit".into(),
            (_, Some(Pause::Removed), _) => "retired".into(),
            (_, Some(Pause::Retired), _) => "retired by the Dean".into(),
            (_, Some(Pause::Cap(_)), _) => "paused: at its cap".into(),
            (_, Some(Pause::Blocked), _) => "blocked by its reviews".into(),
            (_, None, Some(_)) => "stopped".into(),
            (_, None, None) if run.blocked.is_some() => "waits for the base".into(),
            (_, None, None) if limit.is_some() => limit.unwrap_or_default(),
            (_, None, None) => match self.last_end().map(|end| &end.outcome) {
                Some(Outcome::Failed(_) | Outcome::Stalled) => format!("retries in {wait}"),
                Some(Outcome::Lost(_)) => format!("lost, retries in {wait}"),
                _ => "between sessions".into(),
            },
        }
    }
}

pub const BEST_BRANCH: &str = "conclave-best";

pub fn lane_branch(lane: &str) -> String {
    format!("conclave/{lane}")
}

pub fn state_file(lane: &str) -> String {
    format!("STATE-{lane}.md")
}

pub fn notes_file(lane: &str) -> String {
    format!("NOTES-{lane}.md")
}

pub fn all_paused(lanes: &[Lane]) -> bool {
    lanes.iter().all(|lane| matches!(lane.pause, Some(Pause::Pope | Pause::Removed)))
}
