//! A win as a point of the chart.

use serde::{Deserialize, Serialize};

use crate::{Time, Win, WinId, WinState, show};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Mark {
    pub win: WinId,
    pub at: Time,
    pub state: WinState,
    pub lane: String,
    pub summary: String,
    pub verdict: String,
    /// By the measure's name. A change that broke a gate has none.
    pub values: Vec<(String, f64)>,
}

impl Mark {
    /// There is none until the engine has checked it.
    pub fn of(win: &Win) -> Option<Self> {
        let comparisons = win.proof.comparison.iter().chain(&win.proof.guards);
        Some(Self {
            win: win.id,
            at: win.judged_at?,
            state: win.state,
            lane: win.lane.clone(),
            summary: show::clip(&win.summary, 100),
            verdict: show::clip(&win.reason.clone().unwrap_or_else(|| win.result()), 160),
            values: comparisons.map(|it| (it.metric.name.clone(), it.after)).collect(),
        })
    }

    pub fn stands(&self) -> bool {
        matches!(self.state, WinState::Proved | WinState::Merged)
    }
}
