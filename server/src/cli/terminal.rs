//! Printing and asking. Everything printed passes here, so that no agent's text can steer the terminal.

use std::io::{IsTerminal, Write};
use std::time::Duration;

use anyhow::Result;
use conclave_protocol::{Snapshot, show};
use indicatif::ProgressBar;

use crate::client::Client;

/// A closed pipe, as after `| head`, is no error.
pub fn say(text: impl AsRef<str>) {
    writeln!(std::io::stdout(), "{}", show::inert(text.as_ref())).ok();
}

/// These stay plain off a terminal, and under NO_COLOR.
#[derive(Clone, Copy)]
pub enum Style {
    Heading = 1,
    Bad = 31,
    Good = 32,
    Warning = 33,
}

pub fn say_in(style: Style, start: &str, rest: &str) {
    writeln!(anstream::stdout(), "\x1b[{}m{}\x1b[0m{}", style as u8, show::inert(start), show::inert(rest)).ok();
}

pub fn complain(error: &anyhow::Error) {
    anstream::eprintln!("\x1b[{}merror:\x1b[0m {}", Style::Bad as u8, show::inert(&format!("{error:#}")));
}

pub fn say_json(value: &impl serde::Serialize) -> Result<()> {
    say(serde_json::to_string_pretty(value)?);
    Ok(())
}

/// An empty answer, or the end of input, takes the default.
pub fn ask(question: &str, default: &str) -> Result<String> {
    let hint = if default.is_empty() { String::new() } else { format!(" [{default}]") };
    print!("{question}{hint}: ");
    std::io::stdout().flush()?;
    let mut answer = String::new();
    if std::io::stdin().read_line(&mut answer)? == 0 {
        say("");
    }
    Ok(if answer.trim().is_empty() { default } else { answer.trim() }.to_owned())
}

pub fn confirm(question: &str, default: bool) -> Result<bool> {
    Ok(ask(&format!("{question} (y/n)"), if default { "y" } else { "n" })?.to_lowercase().starts_with('y'))
}

pub fn is_interactive() -> bool {
    std::io::stdin().is_terminal() && std::io::stdout().is_terminal()
}

/// Follows the run until `done` holds, showing what the engine is doing meanwhile.
pub async fn wait(client: &Client, what: &str, done: impl Fn(&Snapshot) -> bool) -> Result<Snapshot> {
    let spinner = ProgressBar::new_spinner().with_finish(indicatif::ProgressFinish::AndClear);
    spinner.enable_steady_tick(Duration::from_millis(100));
    let show_and_test = |snapshot: &Snapshot| {
        spinner
            .set_message(snapshot.run.activity.as_ref().map_or(what.to_owned(), |it| format!("{what}: {}", it.text)));
        done(snapshot)
    };
    client.until(show_and_test).await
}

/// Lines up the columns of rows.
pub fn table<const N: usize>(rows: &[[String; N]]) {
    let width = |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or_default();
    let widths: [usize; N] = std::array::from_fn(width);
    for row in rows {
        let cells: String = row.iter().zip(widths).map(|(cell, width)| format!("  {cell:width$}")).collect();
        say(cells.trim_end());
    }
}
