//! Seats, their sessions, and the limits that their providers set. Every role is a seat.

use serde::{Deserialize, Serialize};

use crate::{CounselId, Halt, RoundId, RunId, SessionId, Time, Usd, WinId, show};

/// A runner, a model and a provider.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Seat {
    pub name: String,
    /// The member of conclave.toml whose runner, provider and arguments it uses.
    pub member: String,
    pub runner: String,
    pub model: Option<String>,
    pub provider: String,
    pub family: String,
    /// Who pays for its calls, in words.
    pub billing: String,
    /// What makes it a second choice, such as "same provider, another model".
    pub caveat: Option<String>,
}

impl Seat {
    /// Whether it gets a checkout, and can run commands there.
    pub fn has_tools(&self) -> bool {
        self.runner != "api"
    }

    /// Such as "claude · opus".
    pub fn label(&self) -> String {
        let parts = [Some(&self.runner), self.model.as_ref(), self.caveat.as_ref()];
        parts.into_iter().flatten().map(String::as_str).collect::<Vec<_>>().join(" · ")
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Session {
    pub id: SessionId,
    pub run: RunId,
    pub task: Task,
    /// Its name is the lane's or the Devil's, even where a fallback sits in it.
    pub seat: Seat,
    pub number: u32,
    pub started_at: Time,
    pub pid: Option<u32>,
    /// Where it runs, if that is another machine.
    pub host: Option<String>,
    /// Why it is not there yet.
    pub queued: Option<String>,
    pub stop: Option<Stop>,
    pub end: Option<SessionEnd>,
    pub spent: Usd,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Task {
    #[default]
    Work,
    Devil(RoundId),
    Review(WinId),
    Dean(CounselId),
    /// The Dean while no run is under way, with a throwaway checkout to write a benchmark in.
    Plan(CounselId),
    /// Plans the stage of this number.
    Round(u32),
    /// Reviews that stage as a whole.
    Audit(u32),
    /// Breaks a win as one of its negative controls says, in a throwaway checkout.
    Fault(WinId, usize),
    /// A call of a deliberation.
    Deliberate,
    /// One that writes code, in a checkout of its own.
    Draft,
    /// The engine's own checks, which cost only a host's time, and have no session.
    Checks,
    Ping,
}

impl Task {
    pub fn role(self) -> &'static str {
        match self {
            Self::Work => "cardinal",
            Self::Devil(_) => "devil",
            Self::Review(_) | Self::Audit(_) => "reviewer",
            Self::Round(_) => "planner",
            Self::Fault(..) => "saboteur",
            Self::Dean(_) | Self::Plan(_) => "dean",
            Self::Deliberate | Self::Draft => "deliberation",
            Self::Checks => "checks",
            Self::Ping => "doctor",
        }
    }

    pub fn may_write(self) -> bool {
        matches!(self, Self::Work | Self::Plan(_) | Self::Fault(..) | Self::Draft)
    }
}

/// Why a session has been told to end now.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Stop {
    Pope,
    Halt(Halt),
    Limit(LimitKind),
    Restart,
    /// What it was asked about is no longer open.
    Unneeded,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SessionEnd {
    pub at: Time,
    pub outcome: Outcome,
    pub exit_code: Option<i32>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Outcome {
    Finished,
    Failed(String),
    TimedOut,
    Stalled,
    /// Its host could not be reached, or went away. That is never held against a lane.
    Lost(String),
    Stopped(Stop),
}

impl Outcome {
    pub fn describe(&self) -> String {
        match self {
            Self::Finished => "finished".into(),
            Self::Failed(cause) => format!("failed: {}", cause.trim_end()),
            Self::TimedOut => "timed out".into(),
            Self::Stalled => "stalled".into(),
            Self::Lost(cause) => format!("lost: {cause}"),
            Self::Stopped(Stop::Pope) => "stopped by you".into(),
            Self::Stopped(Stop::Halt(halt)) => format!("stopped: {}", halt.describe()),
            Self::Stopped(Stop::Limit(kind)) => kind.words().into(),
            Self::Stopped(Stop::Restart) => "stopped with the server".into(),
            Self::Stopped(Stop::Unneeded) => "stopped: no longer needed".into(),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Limit {
    pub kind: LimitKind,
    /// Absent where only the Pope can mend it.
    pub until: Option<Time>,
    /// The provider's own words.
    pub cause: String,
    /// How many limits in a row there have been, with no call that succeeded.
    pub streak: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub enum LimitKind {
    Rate,
    Outage,
    Login,
    Credit,
}

impl LimitKind {
    pub fn words(self) -> &'static str {
        match self {
            Self::Rate => "rate limited",
            Self::Outage => "provider down",
            Self::Login => "login refused",
            Self::Credit => "out of credit",
        }
    }

    pub fn needs_the_pope(self) -> bool {
        matches!(self, Self::Login | Self::Credit)
    }
}

impl Limit {
    pub fn status(&self, now: Time) -> String {
        let wait = self.until.map(|until| format!(" for {}", show::duration(until.seconds_since(now))));
        format!("{}{}", self.kind.words(), wait.unwrap_or_default())
    }
}
