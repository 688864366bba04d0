//! A deliberation: alpha and its peers go through research, plan and execute, each a debate of its own.
//! The texts are files in the focus's folder, and only their beginnings are here.

use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::{Answer, Base, DriveId, Oid, RunId, Seat, SessionId, Severity, Time, Usd};

pub const ALPHA: &str = "alpha";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Drive {
    pub id: DriveId,
    pub run: RunId,
    pub at: Time,
    pub topic: String,
    /// From the repository's root.
    pub folder: String,
    pub base: Base,
    pub alpha: Seat,
    pub peers: Vec<(Seat, PeerMode)>,
    pub timeout_s: Option<f64>,
    pub rules: GateRules,
    pub debates: Vec<Debate>,
    pub gate: Option<Gate>,
    /// What the Pope has said at its gates, and how much of that alpha has been given.
    pub notes: Vec<String>,
    pub notes_given: usize,
    pub spent: Usd,
    /// How it ended, or why it failed.
    pub end: Option<Result<String, String>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum PeerMode {
    #[default]
    OpinionOnly,
    PairCode,
    FullFork,
}

impl PeerMode {
    pub fn word(self) -> &'static str {
        ["opinion-only", "pair-code", "full-fork"][self as usize]
    }
}

/// What FOCUS.md asks for. 0 stands for never, or for no limit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct GateRules {
    pub between_stages: bool,
    pub every_rounds: u32,
    pub max_rounds: u32,
    pub quiet_rounds: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Gate {
    pub why: String,
    /// The `HUMAN-GATE-*.md` files, from the repository's root, and what they say.
    pub files: Vec<String>,
    pub text: String,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Matter {
    #[default]
    Research,
    Plan,
    Execute,
}

impl Matter {
    pub const ALL: [Self; 3] = [Self::Research, Self::Plan, Self::Execute];

    pub fn word(self) -> &'static str {
        ["research", "plan", "execute"][self as usize]
    }
}

impl FromStr for Matter {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Self::ALL.into_iter().find(|it| it.word().eq_ignore_ascii_case(text)).ok_or("use research, plan or execute")
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Debate {
    pub matter: Matter,
    /// The most versions that alpha writes, unless the Pope or a peer's patch asks for another.
    pub rounds: u32,
    pub exchanges: Vec<Exchange>,
    /// Numbered from F1.
    pub objections: Vec<Objection>,
    /// The latest commit of each seat that has written code.
    pub drafts: Vec<(String, Oid)>,
    /// The version after which a gate of the rules last opened.
    pub gated_at: u32,
    pub ending: Option<String>,
    pub is_sealed: bool,
}

/// Calls that are made at once.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Exchange {
    /// The version that it writes or reviews. All seats write a first one, and only alpha any other.
    pub version: u32,
    pub is_review: bool,
    pub answers: Vec<Answer>,
    /// To the version before.
    pub likeness: Option<f64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Objection {
    pub peer: String,
    pub version: u32,
    pub severity: Severity,
    pub text: String,
    pub fate: Fate,
    /// The last word on it, alpha's or the peer's.
    pub reply: String,
    /// Its peer has read alpha's answer, and let it stand.
    pub is_settled: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Fate {
    Open,
    Fixed,
    Rebutted,
}

impl Objection {
    pub fn standing(&self) -> &'static str {
        match (self.fate, self.is_settled) {
            (Fate::Open, _) => "open",
            (_, false) => "answered",
            (Fate::Fixed, true) => "fixed",
            (Fate::Rebutted, true) => "rebutted",
        }
    }
}

impl Exchange {
    /// In its stage's folder.
    pub fn file(&self, seat: &str) -> String {
        match self.is_review {
            true => format!("reviews/round-{:02}-{seat}-critiques-alpha.md", self.version),
            false => format!("{seat}-v{}.md", self.version),
        }
    }

    pub fn title(&self) -> String {
        match (self.is_review, self.version, self.likeness) {
            (true, version, _) => format!("Reviews of version {version}"),
            (false, 1, _) => "Cold answers".into(),
            (false, version, None) => format!("Version {version}"),
            (false, version, Some(share)) => format!("Version {version}, {}% like the last", (share * 100.0) as u32),
        }
    }

    pub fn is_complete(&self) -> bool {
        self.answers.iter().all(|answer| answer.result.is_some())
    }
}

impl Debate {
    pub fn draft_of(&self, seat: &str) -> Option<&Oid> {
        self.drafts.iter().find(|(name, _)| name == seat).map(|(_, commit)| commit)
    }

    pub fn open_high_findings(&self) -> usize {
        self.objections.iter().filter(|it| it.severity == Severity::High && !it.is_settled).count()
    }
}

impl Drive {
    pub fn debate(&self) -> Option<&Debate> {
        self.debates.iter().find(|debate| !debate.is_sealed)
    }

    /// The present debate and exchange, where this session is making a call of it.
    pub fn call(&self, session: SessionId) -> Option<(&Debate, &Exchange)> {
        let (debate, exchange) = self.debate().zip(self.debate()?.exchanges.last())?;
        exchange.answers.iter().any(|answer| answer.session == Some(session)).then_some((debate, exchange))
    }

    pub fn mode_of(&self, seat: &str) -> Option<PeerMode> {
        self.peers.iter().find(|(peer, _)| peer.name == seat).map(|(_, mode)| *mode)
    }

    pub fn sealed_plan(&self) -> Option<String> {
        let is_sealed = self.debates.iter().any(|debate| debate.matter == Matter::Plan && debate.is_sealed);
        is_sealed.then(|| format!("{}/plan/{ALPHA}-FINAL.md", self.folder))
    }

    /// The lanes that its drafts go on in begin with this.
    pub fn lane_prefix(&self) -> String {
        format!("drive{}-", self.id)
    }
}
