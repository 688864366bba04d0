//! `conclave logs`.

use anyhow::{Context, Result};
use conclave_protocol::{Entry, EntryKind, TranscriptPage};

use super::source::Source;
use super::terminal::say;
use crate::agents::Transcripts;
use crate::project::Project;

pub async fn logs(name: &str, count: usize, follow: bool, json: bool) -> Result<()> {
    let (project, source) = (Project::require().await?, Source::find().await?);
    let snapshot = source.snapshot().await?;
    let session = snapshot.lane(name).and_then(|lane| lane.session.as_ref()).map(|session| session.id);
    if let Some(path) = earlier_log(&project, name).filter(|_| session.is_none() && !json) {
        say(path.display().to_string());
        let text = String::from_utf8_lossy(&std::fs::read(path)?).into_owned();
        text.lines().skip(text.lines().count().saturating_sub(count)).for_each(say);
        return Ok(());
    }
    let names = || snapshot.lanes.iter().map(|lane| lane.name.as_str()).collect::<Vec<_>>().join(", ");
    snapshot.lane(name).with_context(|| format!("There is no lane `{name}`. There are: {}.", names()))?;
    let session = session.with_context(|| format!("`{name}` has had no session yet."))?;
    if !json {
        say(project.transcript_path(session).display().to_string());
    }
    let lines_of = |page: &TranscriptPage| -> Vec<String> {
        match json {
            true => page.entries.iter().map(|entry| serde_json::json!(entry).to_string()).collect(),
            false => page.entries.iter().flat_map(entry_lines).collect(),
        }
    };

    let transcripts = Transcripts::new(project);
    let mut page = transcripts.page_before(session, None)?;
    let (end, mut pages, mut found) = (page.end, Vec::new(), 0);
    loop {
        found += pages.push_mut(lines_of(&page)).len();
        if found >= count || page.start == 0 || page.entries.is_empty() {
            break;
        }
        page = transcripts.page_before(session, Some(page.start))?;
    }
    pages.into_iter().rev().flatten().skip(found.saturating_sub(count)).for_each(say);

    if let (true, Source::Server(client)) = (follow, &source) {
        let print = |page: TranscriptPage| {
            lines_of(&page).into_iter().for_each(say);
            None::<()>
        };
        client.listen(&format!("sessions/{session}/live?after={end}"), print).await?;
    }
    Ok(())
}

/// The latest that conclave-team has left.
fn earlier_log(project: &Project, lane: &str) -> Option<std::path::PathBuf> {
    let name = regex::Regex::new(&format!(r"^{}-\d{{4}}T\d{{4}}-\d+\.log$", regex::escape(lane))).ok()?;
    let logs = std::fs::read_dir(project.root.join(".conclave/logs")).ok()?.flatten();
    let own = logs.filter(|log| name.is_match(&log.file_name().to_string_lossy()));
    own.max_by_key(|log| log.metadata().and_then(|file| file.modified()).ok()).map(|log| log.path())
}

fn entry_lines(entry: &Entry) -> impl Iterator<Item = String> {
    let prefix = match entry.kind {
        EntryKind::Brief => "> ",
        EntryKind::Command => "$ ",
        EntryKind::Error => "! ",
        EntryKind::Note => "# ",
        EntryKind::Edit | EntryKind::Tool => "* ",
        EntryKind::Output | EntryKind::Unknown => "  ",
        EntryKind::Message | EntryKind::Thinking => "",
    };
    entry.text.lines().map(move |line| format!("{prefix}{line}"))
}
