//! `conclave runs` and `conclave board`. They work with the server down.

use anyhow::Result;
use conclave_protocol::{Run, Section, show};
use serde_json::json;

use super::source::Source;
use super::terminal::{say, say_json, table};
use crate::clock;
use crate::status::{BoardLine, BoardQuery};

pub async fn runs(json: bool) -> Result<()> {
    let runs = super::source::read_store().await?.runs().await?;
    let started = |run: &Run| clock::stamp(run.started_at.unwrap_or_default());
    if json {
        let fields = |run: &Run| {
            let (baseline, merged) = (run.baseline_value(), run.reading(&run.base.tree));
            json!({"id": run.id, "goal": run.goal, "started": started(run), "spent_usd": run.spent.total.dollars(), "baseline": baseline, "merged": merged})
        };
        return say_json(&runs.iter().rev().map(fields).collect::<Vec<_>>());
    }
    if runs.is_empty() {
        say("No run has been started here.");
    }
    let row = |run: &Run| {
        [
            run.id.to_string(),
            started(run),
            run.spent.total.to_string(),
            run.result(),
            show::clip(&show::one_line(&run.goal), 80),
        ]
    };
    table(&runs.iter().rev().map(row).collect::<Vec<_>>());
    Ok(())
}

pub async fn board(section: Option<Section>, last: Option<u32>, json: bool) -> Result<()> {
    // Who ruled what is never out of reach.
    let last = last.or((section == Some(Section::Decisions)).then_some(u32::MAX));
    let lines = Source::find().await?.board(BoardQuery { section, last, before: None }).await?;
    if json {
        return say_json(&lines);
    }
    if lines.is_empty() {
        say("Nothing has been posted.");
    }
    for BoardLine { at, section, sender, text, withdrawn, .. } in lines {
        say(format!("{at} {:8} {sender}: {text}{}", section.noun(), if withdrawn { " (released)" } else { "" }));
    }
    Ok(())
}
