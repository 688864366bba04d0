//! Conclave's decisions, as pure functions: no I/O, no clock, no randomness.
//!
//! [`State::apply`] takes a [`Command`] and the time. [`State::jobs`] says what should be running as a
//! result. A command that is refused leaves the state as it was.

pub mod answers;
pub mod batch;
mod board;
mod caps;
pub mod choices;
mod clock;
mod command;
pub mod config;
mod dean;
pub mod debate;
mod devils;
mod drives;
mod faults;
mod findings;
mod jobs;
mod judge;
mod lanes;
mod ledger;
mod limits;
mod markdown;
mod messages;
mod obeying;
pub mod orders;
mod pieces;
mod planner;
pub mod prd;
pub mod prices;
mod proofs;
mod pulls;
mod questions;
pub mod reading;
mod reverts;
mod reviews;
mod rights;
mod rivals;
mod rulings;
mod runs;
pub mod scope;
mod sessions;
mod stack;
mod stages;
mod state;
pub mod tampering;
pub mod verdict;

pub use board::TypedLine;
pub use command::*;
pub use drives::Said;
pub use findings::*;
pub use jobs::*;
pub use judge::JUDGE;
pub use ledger::{Admission, Call, Settlement};
pub use pulls::Remark;
pub use rights::Actor;
pub use stack::STACK;
pub use state::*;

fn pattern(text: &str) -> regex::Regex {
    regex::Regex::new(text).expect("valid pattern")
}

/// How a proof says that one of a piece's own gates has passed.
pub fn passed(gate: &str) -> String {
    format!("`{gate}` passed")
}
