//! The `conclave` program: server and command line. docs/architecture.md has the map.

mod actions;
mod agents;
mod bench;
mod cli;
mod client;
mod clock;
mod configure;
mod coord;
mod cost;
mod daemon;
mod dean;
mod demo;
mod doctor;
mod drive;
mod engine;
mod gateway;
mod git;
mod goal;
mod hosts;
mod hub;
mod locks;
mod project;
mod report;
mod sandbox;
mod secrets;
mod serve;
mod status;
mod store;
mod supervisor;
mod takeover;
mod token;
mod watchers;
mod web;
mod work;

fn main() -> std::process::ExitCode {
    cli::main()
}
