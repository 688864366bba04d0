//! The dashboard. Each page is rendered on the server from a [`Boot`], and works as plain links and forms.
//! In the browser the same code takes it over from the same `Boot`, and keeps it live. What need not be live is a
//! `Sheet`, which only the server renders, and which adds nothing to the wasm.
//!
//! Every link is relative to the first page, so that a proxy may put that under any path.

#![recursion_limit = "256"]

mod browser;
mod live;
mod pages;
mod parts;
#[cfg(feature = "ssr")]
mod sheets;
mod shell;

use conclave_protocol::*;
use serde::{Deserialize, Serialize};

#[cfg(feature = "ssr")]
pub use self::sheets::*;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Boot {
    pub page: Page,
    pub scene: Scene,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Scene {
    pub snapshot: Snapshot,
    pub now: Time,
    pub utc_offset_s: i32,
    /// False in a binary that was built without the wasm.
    pub can_go_live: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Page {
    Overview,
    /// With the diffs of the first few, by their patch.
    Rulings {
        diffs: Vec<(Oid, Diff)>,
    },
    Win {
        win: Box<Win>,
        diff: Diff,
    },
    Dean,
    Work,
    /// With the topic of each recent one, and who would sit in a new one.
    Drive {
        chosen: Option<Box<Drive>>,
        past: Vec<(DriveId, String)>,
        seats: String,
    },
    Lanes,
    Lane(Box<LaneDetails>),
    /// The latest posts, or else a page of older ones.
    Board {
        older: Option<Vec<Post>>,
    },
    /// With the number, time and gist of each recent round.
    Devils {
        chosen: Option<Box<Round>>,
        past: Vec<(RoundId, Time, String)>,
    },
    Ideas {
        query: String,
        ideas: Vec<Idea>,
        wins: Vec<Win>,
    },
    Cost(Cost),
    Commit {
        head: Head,
        diff: Diff,
    },
    Session {
        session: Box<Session>,
        transcript: TranscriptPage,
        /// For a page from the middle, whether more comes after it.
        later: Option<bool>,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct LaneDetails {
    pub name: String,
    pub shown: Option<SessionId>,
    pub transcript: TranscriptPage,
    pub sessions: Vec<Session>,
    pub branch: Branch,
}

/// Where a page stands among the others.
pub struct Place {
    pub title: String,
    /// The entry of the navigation that it is under. Without one, there is no navigation.
    tab: Option<&'static str>,
    /// How many folders its address has.
    pub depth: usize,
}

impl Place {
    fn tab(name: &'static str) -> Self {
        Self::under(name, name, 0)
    }

    fn under(tab: &'static str, title: impl Into<String>, depth: usize) -> Self {
        Self { title: title.into(), tab: Some(tab), depth }
    }
}

impl Page {
    pub fn place(&self) -> Place {
        match self {
            Self::Overview => Place::tab("Overview"),
            Self::Rulings { .. } => Place::tab("Rulings"),
            Self::Win { win, .. } => Place::under("Rulings", format!("Win #{}", win.id), 1),
            Self::Dean => Place::tab("Dean"),
            Self::Work => Place::tab("Work"),
            Self::Drive { .. } => Place::under("Work", "Deliberation", 0),
            Self::Lanes => Place::tab("Lanes"),
            Self::Lane(lane) => Place::under("Lanes", &lane.name, 1),
            Self::Commit { head, .. } => Place::under("Lanes", head.commit.short(), 1),
            Self::Session { session, .. } => Place::under("Lanes", &session.seat.name, 1),
            Self::Board { .. } => Place::tab("Board"),
            Self::Devils { .. } => Place::tab("Devils"),
            Self::Ideas { .. } => Place::tab("Ideas"),
            Self::Cost(_) => Place::tab("Cost"),
        }
    }
}

#[cfg(feature = "ssr")]
pub fn render(boot: Boot) -> String {
    use leptos::prelude::*;
    Owner::new().with(|| pages::page(boot).to_html())
}

#[cfg(feature = "hydrate")]
#[wasm_bindgen::prelude::wasm_bindgen]
pub fn hydrate(boot: &str) -> Result<(), wasm_bindgen::JsError> {
    let boot: Boot =
        browser::parse(boot).ok_or_else(|| wasm_bindgen::JsError::new("the page's data cannot be read"))?;
    leptos::mount::hydrate_body(move || pages::page(boot));
    Ok(())
}
