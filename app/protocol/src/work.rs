//! Work that is delivered piece by piece: a batch of PRDs, or a plan in rounds. Each piece has a lane.

use serde::{Deserialize, Serialize};

use crate::{Check, Oid, Review, SessionId, Trees, WinId};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Work {
    /// The flags of a plan in rounds. A batch has none.
    pub rounds: Option<String>,
    /// A batch is one.
    pub stages: Vec<Stage>,
    /// Why there are no more stages, and whether that is as it should be.
    pub end: Option<Result<String, String>>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Stage {
    pub number: u32,
    pub step: Step,
    pub title: String,
    pub risks: Vec<String>,
    /// Which providers answered when it began, such as NO-GROK.
    pub mode: String,
    /// The best tree when it was planned.
    pub before: Oid,
    /// The probes, and then the planner.
    pub sessions: Vec<SessionId>,
    /// Why the planner's answers were refused.
    pub complaints: Vec<String>,
    /// The tree that its closing checks are on.
    pub head: Oid,
    pub checks: Vec<Check>,
    pub reviews: Vec<Review>,
    pub is_security_critical: bool,
    pub fixes: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Step {
    Probing,
    Planning,
    #[default]
    Building,
    Gating,
    Reviewing,
    Done,
}

impl Step {
    pub fn word(self) -> &'static str {
        ["probing", "planning", "building", "gating", "reviewing", "done"][self as usize]
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Piece {
    /// The PRD's path. A round's pieces have none.
    pub source: String,
    pub stage: u32,
    pub state: PieceState,
    /// Why it waits or was refused, or what its last offer lacked.
    pub reason: Option<String>,
    /// Its latest proved win.
    pub win: Option<WinId>,
    pub failed_offers: u32,
    /// How many more wins have been asked of it since its first.
    pub follow_ups: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PieceState {
    #[default]
    Queued,
    Active,
    Delivered,
    Refused,
    /// What it depends on was not delivered.
    Blocked,
}

impl PieceState {
    pub fn word(self) -> &'static str {
        ["queued", "building", "delivered", "refused", "blocked"][self as usize]
    }

    pub fn is_settled(self) -> bool {
        !matches!(self, Self::Queued | Self::Active)
    }
}

/// A negative control's fault, which a seat other than the builder writes.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Fault {
    pub control: usize,
    pub session: Option<SessionId>,
    pub complaints: Vec<String>,
    pub made: Option<Trees>,
}

/// Wins that are offered together as a branch, and perhaps as a pull request.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Pull {
    pub branch: String,
    pub wins: Vec<WinId>,
    pub round: Option<u32>,
    pub url: Option<String>,
    pub is_closed: bool,
    /// The comments and failed checks that have been passed on.
    pub heard: Vec<String>,
}

/// What `conclave batch --dry-run --json` prints. Its fields are a public interface.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct BatchPlan {
    pub prds: Vec<PlannedPrd>,
    pub skipped: Vec<PlannedPrd>,
    /// The indices of the PRDs that share files, and so take turns.
    pub groups: Vec<Vec<usize>>,
    /// Who builds it, and for how much.
    pub terms: Vec<(String, String)>,
    pub digest: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct PlannedPrd {
    pub path: String,
    pub title: String,
    pub lane: String,
    pub files: Vec<String>,
    /// As they are written, and the paths in this batch that they were found to mean.
    pub depends_on: Vec<String>,
    pub after: Vec<String>,
    pub gates: Vec<String>,
    /// The commands of its negative controls.
    pub controls: Vec<String>,
    pub criteria: Vec<String>,
    /// Those of its files that would otherwise need the Pope's leave.
    pub protected: Vec<String>,
    pub missing: Vec<String>,
    pub error: Option<String>,
    pub skipped: Option<String>,
    pub note: Option<String>,
}

impl PlannedPrd {
    /// What there is to say of it, each under a name.
    pub fn facts(&self) -> impl Iterator<Item = (&'static str, &[String])> {
        let all = [
            ("Cannot be read", self.error.as_slice()),
            ("After", &self.after),
            ("Changes", &self.files),
            ("Protected", &self.protected),
            ("Runs", &self.gates),
            ("Must see red", &self.controls),
            ("Missing", &self.missing),
            ("Note", self.note.as_slice()),
        ];
        all.into_iter().filter(|(_, lines)| !lines.is_empty())
    }
}

impl BatchPlan {
    /// Each group under a heading.
    pub fn columns(&self) -> impl Iterator<Item = (&'static str, Vec<&PlannedPrd>)> {
        self.groups.iter().map(|group| {
            let prds: Vec<_> = group.iter().map(|index| &self.prds[*index]).collect();
            let heading = match prds[..] {
                [only] if only.error.is_some() => "Blocked",
                [only] if only.files.is_empty() => "Alone, as it lists no files",
                [_] => "Beside the others",
                _ => "In turn, as they share files",
            };
            (heading, prds)
        })
    }
}
