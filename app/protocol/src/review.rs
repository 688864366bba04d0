//! A second model's reading of a win.

use serde::{Deserialize, Serialize};

use crate::{Oid, Seat, SessionId};

/// One attempt at a review. It holds for as long as the win's patch is this one.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Review {
    pub focus: Focus,
    pub patch: Oid,
    pub seat: Seat,
    pub session: Option<SessionId>,
    pub verdict: Option<ReviewVerdict>,
    pub findings: Vec<ReviewFinding>,
    /// By their numbers from 1, whether it found each acceptance criterion met.
    pub criteria: Vec<(usize, bool)>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Focus {
    #[default]
    Correctness,
    Security,
}

impl Focus {
    /// The name of its check on a card.
    pub fn check(self) -> &'static str {
        match self {
            Self::Correctness => "Review",
            Self::Security => "Security review",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ReviewVerdict {
    Approve,
    RequestChanges,
    /// Why there is no verdict. This is never an approval.
    Missing(String),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ReviewFinding {
    pub severity: Severity,
    pub file: String,
    pub line: Option<u32>,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Severity {
    High,
    Medium,
    Low,
}

impl Severity {
    pub fn named(word: &str) -> Option<Self> {
        match word.to_ascii_lowercase().as_str() {
            "high" | "critical" | "blocker" => Some(Self::High),
            "medium" => Some(Self::Medium),
            "low" => Some(Self::Low),
            _ => None,
        }
    }

    pub fn word(self) -> &'static str {
        match self {
            Self::High => "HIGH",
            Self::Medium => "MEDIUM",
            Self::Low => "LOW",
        }
    }
}

impl std::fmt::Display for ReviewFinding {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let line = self.line.map(|line| format!(":{line}")).unwrap_or_default();
        write!(f, "{} {}{line}: {}", self.severity.word(), self.file, self.text)
    }
}
