//! The command line.

mod backup;
mod batch;
mod commands;
mod cost;
mod dean;
mod demo;
mod devils;
mod doctor;
mod drive;
mod end;
mod init;
mod install;
mod lock;
mod logs;
mod mcp;
mod phone;
mod read;
mod remote;
mod rounds;
mod rule;
mod run;
mod server;
mod source;
mod status;
mod terminal;
mod work;

use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser};
use conclave_protocol::Action;
use reqwest::StatusCode;

use self::commands::{Cli, Command};
pub use self::lock::HELD as LOCKS_HELD;
use crate::client::Refused;
use crate::project::BadConfig;

pub fn main() -> ExitCode {
    let command = Cli::parse().command;
    let mut runtime = match command {
        Command::Serve(_) => tokio::runtime::Builder::new_multi_thread(),
        _ => tokio::runtime::Builder::new_current_thread(),
    };
    let names_lanes = matches!(command, Command::Start { .. } | Command::Resume { .. } | Command::Pause { .. });
    match runtime.enable_all().build().map_err(Into::into).and_then(|runtime| runtime.block_on(perform(command))) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            terminal::complain(&error);
            let is_unknown_lane =
                names_lanes && matches!(error.downcast_ref(), Some(Refused(StatusCode::NOT_FOUND, ..)));
            ExitCode::from(if is_unknown_lane || error.is::<BadConfig>() { 2 } else { 1 })
        }
    }
}

async fn perform(command: Command) -> Result<()> {
    if let Some(compute) = command.belongs_to_the_run().then(remote::backend).flatten() {
        return match command {
            Command::Open { print, phone: false, .. } => remote::open(&compute, print).await,
            _ => remote::pass_on(&compute),
        };
    }
    match command {
        Command::Init(args) => init::init(*args).await,
        Command::Check => run::check().await,
        Command::Start { names, new_providers } => run::start(names, new_providers).await,
        Command::Resume { names } => run::resume(names).await,
        Command::Doctor { ping } => doctor::doctor(ping).await,
        Command::Devils(args) => devils::devils(args).await,
        Command::Ideas { words, send, json } => devils::ideas(words, send, json).await,
        Command::Cost { json, csv } => cost::cost(json, csv).await,
        Command::CallModel(args) => crate::agents::call_model(args).await,
        Command::Guest => crate::hosts::serve_as_guest().await,
        Command::Bridge(args) => crate::sandbox::bridge(args).await,
        Command::Warden(args) => crate::sandbox::warden::run(args).await,
        Command::Lock { name, command } => lock::lock(name, command).await,
        Command::Ask { question, options } => {
            rule::tell(Action::Ask { text: question, options }, "Asked. Carry on: the answer will be in a later brief.")
                .await
        }
        Command::Answer { id, words } => rule::answer(&id, words.join(" ")).await,
        Command::Judge { win, grant } => {
            let done = "Noted. The judge runs as the day's quota allows, and each result comes on the board.";
            rule::tell(Action::Judge { win: win.map(conclave_protocol::WinId), grant }, done).await
        }
        Command::Pause { names, now } => run::pause(names, now).await,
        Command::Status { json, watch } => status::status(json, watch).await,
        Command::Board { section: Some(section), words, .. } if !words.is_empty() => {
            let from = std::env::var("CONCLAVE_NAME").ok();
            server::connect().await?.act(&Action::Post { section, text: words.join(" "), from }).await.map(drop)
        }
        Command::Board { section, last, json, .. } => read::board(section, last, json).await,
        Command::Release { words, from } => {
            rule::tell(Action::Release { words: words.join(" "), from }, "Released.").await
        }
        Command::Handoff { lane, path, words } => rule::hand_off(lane, &path, words.join(" ")).await,
        Command::Dean { words } if words.is_empty() => dean::open_agent().await,
        Command::Dean { words } => dean::ask(words.join(" ")).await,
        Command::Batch(args) => batch::batch(args).await,
        Command::Rounds(args) => rounds::rounds(args).await,
        Command::Drive(args) => drive::drive(args).await,
        Command::Focus { name, prompt } => drive::focus(name, prompt).await,
        Command::Stage { stage, rounds, seats } => drive::stage(stage, rounds, seats).await,
        Command::Seal { stage } => drive::seal(stage).await,
        Command::Handshake { write } => drive::handshake(write).await,
        Command::Backup { folder } => backup::backup(&folder).await,
        Command::Restore { folder } => backup::restore(&folder).await,
        Command::Mcp => mcp::serve().await,
        Command::Install { force } => install::install(force),
        Command::Uninstall => install::uninstall(),
        Command::Report { out, run } => end::report(out, run).await,
        Command::Tokens { new, may_act, revoke, json } => phone::tokens(new, may_act, revoke, json).await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "conclave", &mut script);
            terminal::say(String::from_utf8(script)?);
            Ok(())
        }
        Command::Logs { name, lines, follow, json } => logs::logs(&name, lines, follow, json).await,
        Command::Win { summary } => rule::offer(summary.join(" ")).await,
        Command::Approve { id, only } => rule::approve(&id, only).await,
        Command::Reject { id, why } => rule::reject(&id, why.join(" ")).await,
        Command::Revert { id, why } => rule::revert(&id, why.join(" ")).await,
        Command::Runs { json } => read::runs(json).await,
        Command::Recheck { id } => rule::recheck(&id).await,
        Command::Budget(args) => run::set_budget(args).await,
        Command::End { now, out } => end::end(now, out).await,
        Command::Open { phone: true, origin, listen, .. } => phone::pair(origin, listen).await,
        Command::Open { print, .. } => server::open(print).await,
        Command::Devices { revoke, json } => phone::devices(revoke, json).await,
        Command::Tell { name, words, now } => {
            let action = Action::Tell { lane: name, text: words.join(" "), about: String::new(), now };
            rule::tell(action, "Its next session has that in its brief.").await
        }
        Command::Ping { words, from } => rule::tell(Action::Ping { text: words.join(" "), from }, "Sent.").await,
        Command::Serve(args) => server::serve(args).await,
        Command::Shutdown => server::shut_down().await,
        Command::Demo { folder, yes, agent } => demo::demo(folder, yes, agent).await,
    }
}
