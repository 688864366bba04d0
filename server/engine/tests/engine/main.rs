//! The pure parts, tested without git or a clock.

#![allow(clippy::unwrap_used)]

mod answers;
mod choices;
mod config;
mod debate;
mod fuzz;
mod invariants;
mod prds;
mod reading;
mod time;
mod verdict;

/// `ROUNDS=100 ./x test rust NAME` makes a seeded test that many times as long.
fn seeds(usual: u64) -> std::ops::Range<u64> {
    0..usual * std::env::var("ROUNDS").ok().and_then(|factor| factor.parse().ok()).unwrap_or(1)
}
