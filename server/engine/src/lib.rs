//! Conclave's decisions, as pure functions: no I/O, no clock, no randomness.
//!
//! [`State::apply`] takes a [`Command`] and the time. [`State::jobs`] says what should be running as a
//! result. A command that is refused leaves the state as it was.

pub mod answers;
mod board;
mod caps;
pub mod choices;
mod command;
pub mod config;
mod dean;
mod devils;
mod jobs;
mod judge;
mod lanes;
mod ledger;
mod limits;
mod messages;
mod obeying;
pub mod orders;
pub mod prices;
mod proofs;
mod questions;
pub mod reading;
mod reverts;
mod reviews;
mod rulings;
mod runs;
pub mod scope;
mod sessions;
mod stack;
mod state;
pub mod tampering;
pub mod verdict;

pub use board::TypedLine;
pub use command::*;
pub use jobs::*;
pub use judge::JUDGE;
pub use ledger::{Admission, Call, Settlement};
pub use stack::STACK;
pub use state::*;
