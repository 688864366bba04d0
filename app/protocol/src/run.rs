//! A run: one goal, with its measure, budget and stack of wins.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use crate::{Budget, Cap, Check, Day, Limit, Oid, PostId, Pull, RunId, Seat, Spend, Time, WinId, Work, show};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Run {
    pub id: RunId,
    pub name: String,
    pub goal: String,
    pub phase: Phase,
    /// Why no session may run, though the run has started.
    pub halt: Option<Halt>,
    /// Every lane has stopped by itself, and the Pope has been told.
    pub is_at_rest: bool,
    /// Nothing runs, and nothing will until the Pope mends a login.
    pub is_locked_out: bool,
    /// The Pope has paused all of it, which holds for lanes that are yet to come.
    pub is_paused: bool,
    pub start_when_ready: bool,
    pub started_at: Option<Time>,
    pub ended_at: Option<Time>,
    pub budget: Budget,
    pub spent: Spend,
    pub today: Day,
    /// The caps of which the Pope has been told that 80% is used.
    pub warned: BTreeSet<Cap>,
    /// Where this run may send anything. Only the Pope's explicit word adds to it.
    pub providers: BTreeSet<String>,
    /// By provider. One that has lapsed stays until a call succeeds, so that the next wait is longer.
    pub limits: BTreeMap<String, Limit>,
    pub devils: Vec<Seat>,
    pub reviewer: Option<Seat>,
    pub dean: Option<Seat>,
    /// What has happened that the Dean has yet to be woken for.
    pub news: Vec<String>,
    pub dean_rests_until: Time,
    /// In a row. After a few, only the Pope wakes it.
    pub dean_failures: u32,
    /// Sessions since the last proved win or Devils round.
    pub sessions_without_gain: u32,
    pub metric: Option<Metric>,
    /// The Pope said to go on beyond the finish line.
    pub past_target: bool,
    pub baseline: Option<Baseline>,
    /// The measures beside the goal's.
    pub other_metrics: Vec<Metric>,
    /// By the measure's name. They are final once several builds of the base have been compared.
    pub margins: BTreeMap<String, Margin>,
    pub is_calibrated: bool,
    pub confinement: Confinement,
    pub has_hidden_data: bool,
    pub judge: Judge,
    pub work: Option<Work>,
    /// Lowest in the stack first.
    pub pulls: Vec<Pull>,
    pub questions: Vec<Question>,
    pub base_branch: String,
    pub base: Base,
    /// The proved wins that are not merged yet, lowest first.
    pub stack: Vec<WinId>,
    /// The win that the Pope wants merged without those under it.
    pub only: Option<WinId>,
    /// The checks have changed since the stack passed them.
    pub regate: bool,
    /// Why nothing can be proved on the present base. It is tried again at `retry_at`, and when the base moves.
    pub blocked: Option<Check>,
    pub retry_at: Time,
    /// The latest measurement of the base's and the stack's trees. `None`: it could not be measured.
    pub readings: BTreeMap<Oid, Option<f64>>,
    /// What the engine is checking at this moment.
    pub activity: Option<Activity>,
    pub notices: BTreeMap<Topic, String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub enum Phase {
    /// No goal has been checked yet.
    #[default]
    Empty,
    /// The Dean is asked for a plan, and there is nothing to check yet.
    Planning,
    Checking,
    CheckFailed,
    Ready,
    Running,
    Ended,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Halt {
    FinishLine,
    /// Every piece of a batch or a plan is delivered, refused or blocked.
    Settled,
    Cap(Cap),
}

impl Halt {
    pub fn describe(self) -> &'static str {
        match self {
            Self::FinishLine => "the finish line is reached",
            Self::Settled => "nothing more is being built",
            Self::Cap(cap) => cap.reached(),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Base {
    pub commit: Oid,
    pub tree: Oid,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Metric {
    /// Empty for the goal's own measure.
    pub name: String,
    pub unit: String,
    pub better: Better,
    pub target: Option<f64>,
}

impl Metric {
    pub fn show(&self, value: f64) -> String {
        format!("{} {}", show::number(value), self.unit).trim_end().to_owned()
    }

    /// Such as "68.2 → 59.6 ms".
    pub fn show_change(&self, before: f64, after: f64) -> String {
        let (before, after) = show::apart(before, after);
        format!("{before} → {after} {}", self.unit).trim_end().to_owned()
    }

    pub fn reaches_target(&self, value: f64) -> bool {
        self.target.is_some_and(|target| self.better.gain(target, value) >= 0.0)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Better {
    #[default]
    Lower,
    Higher,
}

impl Better {
    /// How much better `after` is than `before`; negative when it is worse.
    pub fn gain(self, before: f64, after: f64) -> f64 {
        match self {
            Self::Lower => before - after,
            Self::Higher => after - before,
        }
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::Lower => "lower",
            Self::Higher => "higher",
        }
    }
}

/// By how much a candidate must beat the base for a pair of runs to count.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Margin {
    /// The number never varies, so any gain counts.
    Exact,
    Relative(f64),
    Absolute(f64),
}

impl Margin {
    pub fn show(self) -> String {
        match self {
            Self::Exact => "none, as the number never varies".into(),
            Self::Relative(share) => show::percent(share),
            Self::Absolute(amount) => show::number(amount),
        }
    }
}

/// What the gates and the measurement gave on the base, before anything was spent.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Baseline {
    pub tree: Oid,
    pub checks: Vec<Check>,
    pub runs: Vec<f64>,
    pub value: Option<f64>,
    /// The other measures, by name.
    pub others: BTreeMap<String, f64>,
    pub margins: BTreeMap<String, Margin>,
    /// The runs' standard deviation, as a share of the value.
    pub noise: f64,
    /// How long the proof of a clear win takes.
    pub proof_seconds: f64,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Activity {
    pub win: Option<WinId>,
    pub text: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub enum Confinement {
    #[default]
    Bubblewrap,
    Landlock,
    Seatbelt,
    None,
}

impl Confinement {
    pub fn name(self) -> &'static str {
        ["bubblewrap", "Landlock", "Seatbelt", "no sandbox"][self as usize]
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Judge {
    /// 0 where there is no judge.
    pub per_day: u32,
    /// The runs that the engine may still spend without asking.
    pub granted: u32,
    /// The win that it is judging, and that win's tree.
    pub running: Option<(WinId, Oid)>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct Question {
    /// That of its line on the board.
    pub id: PostId,
    pub lane: String,
    pub text: String,
    pub options: Vec<String>,
}

/// What a standing warning is about. Each clears when its subject works again.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Topic {
    Base,
    Board,
    Branches,
    Config,
    Dean,
    Measure,
    Ping,
    Pulls,
    Push,
}

impl Run {
    /// The run that a post belongs to. One that is made before any run is the first one's.
    pub fn board(&self) -> RunId {
        self.id.max(RunId(1))
    }

    pub fn deadline(&self) -> Option<Time> {
        self.started_at.map(|start| start.plus_seconds(self.budget.hours() * 3600.0))
    }

    /// The limit that keeps a provider from being used at this time.
    pub fn limit(&self, provider: &str, now: Time) -> Option<&Limit> {
        self.limits.get(provider).filter(|limit| limit.until.is_none_or(|until| now < until))
    }

    pub fn reading(&self, tree: &Oid) -> Option<f64> {
        self.readings.get(tree).copied().flatten()
    }

    /// Everything that is wrong for now.
    pub fn warnings(&self) -> impl Iterator<Item = String> {
        let blocked = self.blocked.iter().map(|check| {
            format!(
                "Proofs, merges and new sessions wait until {} can be checked again: {}",
                self.base_branch, check.detail
            )
        });
        let sandbox = match (self.confinement, self.has_hidden_data) {
            (Confinement::Bubblewrap, _) => None,
            (Confinement::Landlock, _) => Some("Agents run under Landlock, which confines less than bubblewrap does."),
            (Confinement::Seatbelt, _) => Some("Agents run under Seatbelt, with which Conclave has never been tested."),
            (Confinement::None, false) => {
                Some("There is no sandbox: agents can read and change all that you can, these rulings too.")
            }
            (Confinement::None, true) => Some(
                "There is no sandbox: agents can read and change all that you can, and the hidden data is not hidden.",
            ),
        };
        self.notices.values().cloned().chain(blocked).chain(sandbox.map(String::from))
    }

    /// Every measure with its baseline, the goal's first.
    pub fn gauges(&self) -> impl Iterator<Item = (&Metric, f64)> {
        let others =
            self.other_metrics.iter().filter_map(|it| Some((it, *self.baseline.as_ref()?.others.get(&it.name)?)));
        self.metric.as_ref().zip(self.baseline_value()).into_iter().chain(others)
    }

    /// From the baseline to what the base branch was last measured at.
    pub fn result(&self) -> String {
        let both = self.metric.as_ref().zip(self.baseline_value()).zip(self.reading(&self.base.tree));
        both.map_or("not measured".into(), |((metric, before), after)| metric.show_change(before, after))
    }

    pub fn baseline_value(&self) -> Option<f64> {
        self.baseline.as_ref()?.value
    }
}
