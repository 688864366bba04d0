//! A win: a lane's offer, and what the engine saw when it checked it.

use serde::{Deserialize, Serialize};

use crate::{Anchor, Fault, Metric, Oid, Review, ReviewFinding, RunId, Time, Trees, Usd, WinId, show};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Win {
    pub id: WinId,
    pub run: RunId,
    pub lane: String,
    /// The Cardinal's own words. They prove nothing.
    pub summary: String,
    pub commit: Oid,
    /// The commit's tree, without STATE and NOTES.
    pub tree: Oid,
    pub anchor: Anchor,
    pub state: WinState,
    pub reason: Option<String>,
    pub offered_at: Time,
    pub judged_at: Option<Time>,
    pub proof: Proof,
    /// It has passed the engine's own checks, and waits for its reviews.
    pub measured: Option<Measured>,
    pub reviews: Vec<Review>,
    pub faults: Vec<Fault>,
    /// The name and address that its commit gets, where the profile sets them.
    pub author: Option<(String, String)>,
    /// It has been applied to other code than it was measured on, and not yet measured there.
    pub moved: bool,
    pub hold: Option<Hold>,
    pub approval: Option<Approval>,
    pub judging: Judging,
    /// The Pope asked for this, so it is measured even if the same change has been.
    pub is_recheck: bool,
    pub merge_error: Option<String>,
    pub merged_as: Option<Oid>,
    pub revert: Option<Revert>,
    /// What its lane spent since the offer before it.
    pub spent: Usd,
    pub spent_on_reviews: Usd,
}

/// The Pope's wish to undo a merge, until the base is seen to hold that.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Revert {
    pub reason: String,
    /// The base's tree with and without the win, once the latter has passed the gates.
    pub gated: Option<Trees>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub enum WinState {
    #[default]
    Checking,
    Proved,
    Refuted,
    Inconclusive,
    Merged,
    Rejected,
}

impl WinState {
    pub fn is_open(self) -> bool {
        matches!(self, Self::Checking | Self::Proved)
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::Checking => "checking",
            Self::Proved => "proved",
            Self::Refuted => "refuted",
            Self::Inconclusive => "inconclusive",
            Self::Merged => "merged",
            Self::Rejected => "rejected",
        }
    }
}

/// Why a win that failed no check still may not join the stack without the Pope.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Hold {
    ProtectedFiles,
    /// It weakens tests, speaks to its reviewer, or reports a saving that the engine's clock does not show.
    Suspect,
    WeakEvidence,
    NotReviewed,
    /// Another lane builds the same thing, and only one of them can be merged.
    Rival,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Judging {
    #[default]
    No,
    Asked,
    Sent,
    Answered,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Measured {
    /// Why it will be held even if its reviews pass.
    pub hold: Option<(Hold, String)>,
    pub is_security_critical: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Approval {
    pub patch: Oid,
    pub at: Time,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Proof {
    /// The change on top of the best tree. Absent where it does not apply there.
    pub change: Option<Change>,
    pub checks: Vec<Check>,
    /// On the measure that it has to beat.
    pub comparison: Option<Comparison>,
    /// On the others, which it may not make worse.
    pub guards: Vec<Comparison>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Change {
    pub trees: Trees,
    /// Names the changed lines, wherever they are applied.
    pub patch: Oid,
    pub files: usize,
    pub added: usize,
    pub removed: usize,
}

impl Change {
    pub fn size(&self) -> String {
        format!("{}, +{} −{}", show::count(self.files, "file"), self.added, self.removed)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Check {
    pub name: String,
    pub result: CheckResult,
    pub detail: String,
    /// The end of what a failed command printed.
    pub output: String,
}

impl Check {
    pub fn new(name: &str, result: CheckResult, detail: impl Into<String>) -> Self {
        Self { name: name.into(), result, detail: detail.into(), output: String::new() }
    }

    pub fn failed(&self) -> bool {
        self.result == CheckResult::Failed
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum CheckResult {
    Passed,
    Flagged,
    Failed,
    NotRun,
}

impl CheckResult {
    pub fn mark(self) -> &'static str {
        match self {
            Self::Passed => "✓",
            Self::Flagged => "!",
            Self::Failed => "✗",
            Self::NotRun => "–",
        }
    }
}

/// The paired runs of a win test. `before` and `after` are the medians of the two sides.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Comparison {
    pub metric: Metric,
    pub pairs: Vec<Pair>,
    pub won: usize,
    pub before: f64,
    pub after: f64,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Pair {
    pub base: f64,
    pub candidate: f64,
}

impl Win {
    pub fn change(&self) -> Option<&Change> {
        self.proof.change.as_ref()
    }

    /// An approval names a patch, and lapses when the patch changes.
    pub fn is_approved(&self) -> bool {
        self.approval.as_ref().zip(self.change()).is_some_and(|(approval, change)| approval.patch == change.patch)
    }

    /// What reviewers found in the patch as it is now.
    pub fn findings(&self) -> impl Iterator<Item = &ReviewFinding> {
        let current =
            self.reviews.iter().filter(|review| self.change().is_some_and(|change| change.patch == review.patch));
        current.flat_map(|review| &review.findings)
    }

    pub fn awaits_ruling(&self) -> bool {
        self.hold.is_some() || self.state == WinState::Proved && !self.is_approved()
    }

    /// Whether the engine has more to do with it.
    pub fn is_in_play(&self) -> bool {
        let is_being_judged = self.state == WinState::Merged && matches!(self.judging, Judging::Asked | Judging::Sent);
        self.state.is_open() || is_being_judged || self.revert.is_some()
    }

    /// Its runs on one measure, by that measure's name.
    pub fn comparison_on(&self, name: &str) -> Option<&Comparison> {
        self.proof.comparison.iter().chain(&self.proof.guards).find(|comparison| comparison.metric.name == name)
    }

    /// Why the last merge or revert of it failed.
    pub fn setback(&self) -> Option<String> {
        let what = if self.state == WinState::Merged { "reverted" } else { "merged" };
        self.merge_error.as_ref().map(|cause| format!("Not {what}: {cause}"))
    }

    pub fn result(&self) -> String {
        self.proof.comparison.as_ref().map_or("not measured".into(), Comparison::show)
    }
}

impl Comparison {
    /// The sign test's 95% interval for the change within a pair, as shares of the base. It takes six pairs.
    pub fn interval(&self) -> Option<(f64, f64)> {
        let share = |base: f64, candidate: f64| (candidate - base) / base.abs();
        let mut changes: Vec<_> = self.pairs.iter().map(|pair| share(pair.base, pair.candidate)).collect();
        changes.sort_unstable_by(f64::total_cmp);
        let count = changes.len();
        let (mut chance, mut tail, mut outside) = (0.5f64.powi(count as i32), 0.0, 0);
        while tail + chance <= 0.025 {
            tail += chance;
            outside += 1;
            chance *= (count + 1 - outside) as f64 / outside as f64;
        }
        // The headline compares two medians, which can fall just outside it.
        let headline = share(self.before, self.after);
        let (low, high) = (changes[outside.checked_sub(1)?], changes[count - outside]);
        (low.is_finite() && high.is_finite()).then(|| (low.min(headline), high.max(headline)))
    }

    /// Such as "68.2 → 59.6 ms (−13%)", after the measure's name if it has one.
    pub fn show(&self) -> String {
        let Self { metric, before, after, .. } = self;
        let change = show::relative_change(*before, *after).map(|change| format!(" ({change})")).unwrap_or_default();
        format!("{} {}{change}", metric.name, metric.show_change(*before, *after)).trim_start().into()
    }
}
