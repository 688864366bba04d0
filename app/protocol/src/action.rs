//! What a caller can ask for. The dashboard, the CLI and HTTP all send these.

use serde::{Deserialize, Serialize};

use crate::{Caps, CounselId, IdeaId, Oid, PostId, RoundId, Section, WinId};

/// An empty list of lanes means all of them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "action", rename_all = "snake_case", deny_unknown_fields)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub enum Action {
    /// Reads conclave.toml and tries its gates and measurement on the base. A run that is under way just
    /// takes in the file's edits.
    Check,
    /// Reads conclave.toml, checks it if that is still to do, and sets lanes to work.
    Start {
        #[serde(default)]
        lanes: Vec<String>,
        /// Lets the run use providers that it did not start with.
        #[serde(default)]
        new_providers: bool,
    },
    Pause {
        #[serde(default)]
        lanes: Vec<String>,
        #[serde(default)]
        now: bool,
    },
    End {
        #[serde(default)]
        now: bool,
    },
    Approve {
        win: WinId,
        /// The patch that the caller looked at. The approval is refused if it has changed.
        patch: Option<Oid>,
        /// The same, for every win that the approval would merge.
        patches: Option<Vec<Oid>>,
        /// Leaves the wins under this one unmerged.
        #[serde(default)]
        only: bool,
    },
    Reject {
        win: WinId,
        reason: String,
    },
    /// Takes a merged win out of the base branch with a new commit, if the gates pass without it.
    Revert {
        win: WinId,
        reason: String,
    },
    /// Offers a closed win's change again, as a new win.
    Recheck {
        win: WinId,
    },
    /// Merges the stack up to `top`, and ends the run.
    Finish {
        top: Option<WinId>,
        patches: Option<Vec<Oid>>,
    },
    /// Sets the team to work again beyond the finish line.
    KeepGoing,
    SetBudget(Caps),
    /// The Pope has mended a provider's login or credit.
    Retry {
        provider: String,
    },
    Devils {
        #[serde(default)]
        brief: String,
        /// Which Devils; all of them where it is empty.
        #[serde(default)]
        only: Vec<String>,
    },
    SendIdea {
        idea: IdeaId,
        lane: String,
    },
    /// Plans these PRDs or folders, and checks the base. Nothing is spent until the plan is approved.
    Batch {
        paths: Vec<String>,
        /// The `digest` of the dry run, which approves that very plan.
        approved: Option<String>,
    },
    /// Builds a plan in rounds. For a run that does so already, each flag that is given replaces its own.
    Rounds {
        plan: Option<String>,
        /// `full`, `no-codex`, `no-grok` or `claude-only`.
        mode: Option<String>,
        rounds: Option<u32>,
        #[serde(default)]
        local: bool,
    },
    Drive(DriveRequest),
    /// Makes the calls again that the latest deliberation failed on.
    ResumeDrive,
    /// Opens a human gate: the calls that are running end, and no other begins.
    HoldDrive,
    StopDrive,
    /// Lets a deliberation go on. Alpha answers any words with another version.
    AnswerGate {
        #[serde(default)]
        text: String,
    },
    AskDean {
        text: String,
    },
    /// Carries out one of the Dean's proposals.
    Accept {
        counsel: CounselId,
        proposal: usize,
        /// A plan is then only checked, and nobody starts.
        #[serde(default)]
        to_edit: bool,
    },
    Dismiss {
        counsel: CounselId,
        proposal: usize,
    },
    /// A Cardinal shows another lane a file or folder of its HEAD.
    Handoff {
        lane: String,
        path: String,
        #[serde(default)]
        text: String,
    },
    /// Words for one lane's next session, which starts at once with `now`.
    Tell {
        lane: String,
        text: String,
        #[serde(default)]
        about: String,
        #[serde(default)]
        now: bool,
    },
    /// Sends these words where `pope.notify` says, at once.
    Ping {
        text: String,
        /// The sender's name on the board. Only the Pope can choose one.
        from: Option<String>,
    },
    Post {
        section: Section,
        text: String,
        /// The sender's name on the board. Only the Pope can choose one.
        from: Option<String>,
    },
    /// Withdraws a sender's claims that hold these words, or all of them.
    Release {
        #[serde(default)]
        words: String,
        /// Only the Pope can name another sender.
        from: Option<String>,
    },
    /// Sends a proved win to the judge, or lets the engine spend this many runs of it unasked.
    Judge {
        win: Option<WinId>,
        grant: Option<u32>,
    },
    /// A Cardinal's question for the Pope.
    Ask {
        text: String,
        #[serde(default)]
        options: Vec<String>,
    },
    Answer {
        question: PostId,
        text: String,
    },
    /// A Cardinal offers its HEAD for proof.
    Offer {
        summary: String,
    },
}

/// Begins a deliberation. Text that is empty is not given.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct DriveRequest {
    /// Without one, it is on the active focus.
    pub topic: Option<String>,
    /// A member of conclave.toml, or else a CLI.
    pub alpha: String,
    pub alpha_cli: String,
    pub alpha_model: String,
    /// Names from peers.yaml or conclave.toml, with commas between.
    pub peers: String,
    pub timeout_s: Option<f64>,
    /// The defaults are 2, 2 and 1. With 0 a stage is left out.
    pub research_rounds: Option<u32>,
    pub plan_rounds: Option<u32>,
    pub execute_rounds: Option<u32>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct Done {
    /// The win that an offer made.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub win: Option<WinId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub round: Option<RoundId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub counsel: Option<CounselId>,
    /// What went less well, though the action was carried out.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub note: Option<String>,
}

/// The body of every reply that is not a success.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct Problem {
    pub error: String,
}
