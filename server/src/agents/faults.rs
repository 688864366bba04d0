//! The saboteur, which turns a negative control's words into a patch.

use anyhow::{Context, Result};
use askama::Template;
use conclave_engine::config::Control;
use conclave_engine::{Command, State};
use conclave_protocol::{Oid, Trees, WinId};

use crate::hub::Hub;
use crate::sandbox::Place;

#[derive(Template)]
#[template(path = "saboteur.md", escape = "none")]
struct Brief<'a> {
    control: &'a Control,
    complaint: Option<&'a String>,
}

fn find(state: &State, win: WinId, index: usize) -> Result<Brief<'_>> {
    let win = state.wins.get(&win).context("the win is no longer open")?;
    let control =
        state.config.spec(&win.lane).and_then(|spec| spec.controls.get(index)).context("there is no such control")?;
    Ok(Brief {
        control,
        complaint: win.faults.iter().find(|fault| fault.control == index).and_then(|fault| fault.complaints.last()),
    })
}

pub fn brief(state: &State, win: WinId, control: usize) -> Result<String> {
    Ok(find(state, win, control)?.render()?)
}

/// A test that is itself broken goes red whatever it checks, so the patch must leave it alone.
pub async fn take(hub: &Hub, state: &State, (win, control): (WinId, usize), before: Oid, place: &Place) -> Result<()> {
    let (asked, trees) = (
        find(state, win, control)?.control,
        Trees { before, after: super::tree_in(hub, place, &state.run.base.commit).await? },
    );
    let inspected = trees.clone();
    let files = hub.mirror.with(move |objects| objects.inspect(inspected)).await?.files;
    let words = shlex::split(asked.command.as_deref().unwrap_or_default()).unwrap_or_default();
    let is_the_check = |path: &str| {
        words.iter().any(|word| {
            word.trim_start_matches("./") == path && !["grep", "test", "rg", "diff"].contains(&words[0].as_str())
        })
    };
    let made = match files
        .iter()
        .find(|file| (file.is_test() || is_the_check(&file.path)) && !asked.fault.contains(&file.path))
    {
        Some(file) => Err(format!("It changed {}, which is part of the check.", file.path)),
        None if files.is_empty() => Err("It changed nothing.".into()),
        None => Ok(trees),
    };
    hub.engine.report(Command::FaultMade { win, control, made }).await;
    Ok(())
}
