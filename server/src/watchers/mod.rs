//! Loops that keep the world outside in step with the state, for as long as the server runs.

mod awake;
pub mod base;
pub mod branches;
mod disk;
pub mod files;
mod github;
pub mod pings;
pub mod pulls;
pub mod push;

use std::sync::Arc;

use crate::hub::Hub;

pub fn spawn(hub: &Arc<Hub>) {
    tokio::spawn(awake::run(hub.clone()));
    tokio::spawn(base::run(hub.clone()));
    tokio::spawn(branches::run(hub.clone()));
    tokio::spawn(files::run(hub.clone()));
    tokio::spawn(crate::hosts::watch_queue(hub.clone()));
    tokio::spawn(disk::run(hub.clone()));
    tokio::spawn(pulls::run(hub.clone()));
    tokio::spawn(pings::run(hub.clone()));
}
