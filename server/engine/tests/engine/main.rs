//! The pure parts, tested without git or a clock.

#![allow(clippy::unwrap_used)]

mod answers;
mod choices;
mod config;
mod debate;
mod prds;
mod reading;
mod time;
mod verdict;
