//! `conclave demo`.

use super::run::start_in;
use super::server::browse;
use super::terminal::{self, say, table, wait};
use crate::demo;
use anyhow::Result;
use conclave_protocol::*;
use std::path::PathBuf;

pub async fn demo(folder: Option<PathBuf>, yes: bool, agent: bool) -> Result<()> {
    let (installed, may_ask) = (demo::installed_agent(), !yes && terminal::is_interactive());
    let question = |cli| {
        terminal::confirm(
            &format!("`{cli}` is installed. Use it instead of scripted Cardinals, for at most $2?"),
            false,
        )
    };
    let use_agent = agent || installed.filter(|_| may_ask).map(question).transpose()? == Some(true);
    let project =
        demo::create(folder, if use_agent { demo::Cardinals::Agent } else { demo::Cardinals::Scripted }).await?;
    say(format!("Made a slow example in {}", project.root.display()));
    if !use_agent {
        say("Its Cardinals are scripted, not models. The engine and every figure are real.");
    }
    if let Some(cli) = installed.filter(|_| !use_agent && !may_ask) {
        say(format!("`{cli}` is installed: `conclave demo --agent` uses it instead."));
    }
    let client = start_in(&project, Action::Start { lanes: Vec::new(), new_providers: false }).await?;
    if terminal::is_interactive() {
        browse(&client.login_link().await?);
    }

    let mut told = Vec::new();
    loop {
        let is_news = |win: &&Win| win.judged_at.is_some() && !told.contains(&win.id);
        let is_over = |snapshot: &Snapshot| {
            let rests = |lane: &Lane| {
                lane.running().is_none()
                    && (!use_agent && lane.sessions() > 0 || lane.pause.is_some() || snapshot.run.halt.is_some())
            };
            snapshot.lanes.iter().all(rests) && snapshot.wins.iter().all(|win| win.judged_at.is_some())
        };
        let snapshot = wait(&client, "Working", |it| it.wins.iter().any(|win| is_news(&win)) || is_over(it)).await?;
        let news: Vec<_> = snapshot.wins.iter().filter(is_news).collect();
        for win in news {
            say(format!(
                "#{} {} claims: {}\n   {}: {}",
                win.id,
                win.lane,
                win.summary,
                win.state.word(),
                snapshot.verdict(win)
            ));
            told.push(win.id);
        }
        if is_over(&snapshot) {
            say(format!("\nNext, in {}:", project.root.display()));
            let next = [
                ("conclave open", "see it, and merge with a click"),
                ("conclave status", "see what waits for you"),
                ("conclave shutdown", "stop its server"),
            ];
            table(&next.map(|(command, what)| [command.to_owned(), what.to_owned()]));
            return Ok(());
        }
    }
}
