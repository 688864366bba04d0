//! Seats at work: their clones, briefs, sessions and transcripts.

mod advice;
mod brief;
mod clone;
mod deliberation;
mod faults;
mod launch;
mod playbooks;
mod rounds;
mod runners;
mod seats;
mod session;
mod transcripts;
mod watch;

pub use clone::{hand_off, offer, receive, tree_in};
pub use launch::require_launchable;
pub use playbooks::{DEAN_FILE, write_missing as write_playbooks};
pub use rounds::save_round;
pub use runners::api::{CallModel, call_model};
pub use seats::{Occupant, Seats};
pub use session::{UNSAVED, run_session};
pub use transcripts::Transcripts;
