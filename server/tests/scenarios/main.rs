//! Scenarios that drive the real binary on real git, SQLite and bubblewrap. Only agents and models are scripted.

#![allow(clippy::unwrap_used)]

mod access;
mod batches;
mod board;
mod cheats;
mod commands;
mod confinement;
mod dean;
mod devils;
mod drives;
mod drop_in;
mod faults;
mod gateway;
mod hosts;
mod kills;
mod limits;
mod merging;
mod pages;
mod phone;
mod projects;
mod proofs;
mod pulls;
mod repositories;
mod reverts;
mod reviews;
mod rounds;
mod runners;
mod sessions;
mod slurm;
mod stack;
mod tools;
mod world;
