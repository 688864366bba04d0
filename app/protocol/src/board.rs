//! The board: short lines that the Pope, the engine and the Cardinals leave for each other.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{PostId, RunId, Time, WinId};

/// Senders that no lane may be named after.
pub const POPE: &str = "pope";
pub const ENGINE: &str = "engine";
pub const DEAN: &str = "dean";
pub const DEVILS: &str = "devils";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Post {
    pub id: PostId,
    pub run: RunId,
    pub at: Time,
    pub section: Section,
    pub sender: String,
    pub text: String,
    pub win: Option<WinId>,
    /// Whether it is sent to the Pope too.
    pub is_ping: bool,
    /// The line as somebody typed it into COORD.md.
    pub typed: Option<String>,
    /// A claim that was released, or a line that was deleted from that file.
    pub is_withdrawn: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub enum Section {
    Decisions,
    Claims,
    Results,
    Handoffs,
    Requests,
    Pings,
}

impl Section {
    pub const WRITABLE: [Self; 5] = [Self::Decisions, Self::Claims, Self::Results, Self::Handoffs, Self::Requests];

    pub const ALL: [Self; 6] =
        [Self::Decisions, Self::Claims, Self::Results, Self::Handoffs, Self::Requests, Self::Pings];

    pub fn title(self) -> &'static str {
        match self {
            Self::Decisions => "Pope's decisions",
            Self::Claims => "Claims",
            Self::Results => "Results",
            Self::Handoffs => "Handoffs",
            Self::Requests => "Requests",
            Self::Pings => "Pings",
        }
    }

    /// What one line in this section is.
    pub fn noun(self) -> &'static str {
        match self {
            Self::Decisions => "Decision",
            Self::Claims => "Claim",
            Self::Results => "Result",
            Self::Handoffs => "Handoff",
            Self::Requests => "Request",
            Self::Pings => "Ping",
        }
    }
}

impl FromStr for Section {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let word = text.rsplit(' ').next().unwrap_or(text).trim_end_matches(['s', 'S']);
        Self::WRITABLE.into_iter().find(|section| section.noun().eq_ignore_ascii_case(word)).ok_or_else(|| {
            format!("the board has no such section; use one of: {}", Self::WRITABLE.map(Self::title).join(", "))
        })
    }
}
