//! What jobs and sessions report to the engine.

use std::collections::BTreeMap;

use conclave_protocol::*;

/// What a job saw.
#[derive(Clone, Debug)]
pub enum Finding {
    Baseline(Baseline),
    Margins(BTreeMap<String, Margin>),
    Judged(Check),
    Reading(f64),
    Proof(Proof, Verdict),
    Restacked(Restacked),
    /// The base branch was seen afterwards, and that says what merged.
    MergeTried,
    /// The base's tree, and that tree without a win, which has passed the gates.
    Revertible(Trees),
    /// The gates of a stage's pieces, on the tree that has them all.
    Integrated(Check),
    Saved(String),
    /// The tree under a change fails the checks by itself.
    BaseFails(Check),
    /// The job could not do its work.
    Trouble(Check),
}

#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    /// By the engine's own checks. Its reviews come next.
    Passed(Measured),
    Refuted(String),
    Inconclusive(String),
    /// Something other than the change was at fault, so it may be offered again.
    NotChecked(String),
    /// Its proof goes on once these negative controls have their patches.
    NeedsFaults(Vec<usize>),
}

#[derive(Clone, Debug, Default)]
pub struct Restacked {
    /// In the stack's new order.
    pub placements: Vec<(WinId, Placement)>,
    pub readings: Vec<(Oid, f64)>,
    /// The wins that, with those under them, are no loss against the base.
    pub confirmed: Vec<WinId>,
    /// Why the win that was to merge alone cannot.
    pub not_alone: Option<String>,
}

#[derive(Clone, Debug)]
pub enum Placement {
    Stands(Change),
    AlreadyInBase,
    Dropped(Check),
}

/// A lane's head, ready for proof.
#[derive(Clone, Debug)]
pub struct Offered {
    pub head: Head,
    /// What its anchor stands for, and its own tree without STATE and NOTES.
    pub change: Trees,
    /// How many of the wins on the lane's anchor that takes in.
    pub known_wins: usize,
}

/// A lane's branch after it took in the best tree.
#[derive(Clone, Debug)]
pub struct Sync {
    pub head: Head,
    /// Absent where the stack was being rebuilt, and the lane went on as it was.
    pub took: Option<Oid>,
    /// How many of the wins on the lane's anchor the sync knew of.
    pub known_wins: usize,
    pub conflicts: Vec<String>,
}

#[derive(Clone, Debug)]
pub struct SessionReport {
    pub outcome: Outcome,
    pub exit_code: Option<i32>,
    pub head: Option<Head>,
    pub work: Worked,
    /// What an adviser said last.
    pub answer: String,
    /// A limit that the CLI met outside the gateway.
    pub trouble: Option<Trouble>,
}

/// A provider's refusal that is not about one request.
#[derive(Clone, Debug, PartialEq)]
pub struct Trouble {
    pub kind: LimitKind,
    pub reset: Option<Time>,
    pub cause: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Worked {
    Nothing,
    NotesOnly,
    Code,
}
