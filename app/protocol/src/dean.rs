//! What the Dean is asked or woken for, and what comes of it.

use serde::{Deserialize, Serialize};

use crate::{CounselId, Oid, RunId, SessionId, Time};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Counsel {
    pub id: CounselId,
    pub run: RunId,
    pub at: Time,
    /// The Pope's words. Without any, the `news` has woken the Dean.
    pub question: Option<String>,
    pub news: Vec<String>,
    /// How the run stood, in the engine's own words.
    pub figures: String,
    pub session: Option<SessionId>,
    /// Why its earlier answers were refused.
    pub complaints: Vec<String>,
    /// What it said, or why it failed.
    pub answer: Option<Result<String, String>>,
    /// The commands that the engine has carried out for it.
    pub done: Vec<String>,
    pub proposals: Vec<Proposal>,
}

/// A change that waits for the Pope. Its words are the engine's, made from the command itself.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Proposal {
    pub title: String,
    pub details: Vec<(String, String)>,
    pub is_plan: bool,
    /// The files that a plan adds to the base branch.
    pub commit: Option<Oid>,
    /// The command as JSON, which only the engine reads.
    pub order: String,
    /// What became of it, in a word.
    pub fate: Option<String>,
}

impl Counsel {
    pub fn open_proposals(&self) -> impl Iterator<Item = (usize, &Proposal)> {
        self.proposals.iter().enumerate().filter(|(_, proposal)| proposal.fate.is_none())
    }

    pub fn is_open(&self) -> bool {
        self.answer.is_none() || self.open_proposals().next().is_some()
    }
}
