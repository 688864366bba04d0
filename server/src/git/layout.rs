//! A page of a change, for reading. Only that page's files are compared and coloured.

use anyhow::Result;
use conclave_protocol::{Diff, DiffLine, DiffPlace, FileDiff, LineKind, Trees, show};
use git2::{Delta, Patch};

use super::Objects;
use super::colours::Painter;
use super::diff::path_of;

/// The first page is short, so that it comes at once.
const PAGE_LINES: (usize, usize) = (150, 1500);
/// What a file's heading counts for.
const HEADING_LINES: usize = 3;
const LISTED_FILES: usize = 200;
const MAX_LINE_CHARS: usize = 1000;

impl Objects {
    pub fn layout(&self, trees: &Trees, from: DiffPlace) -> Result<Diff> {
        let mut diff = self.diff(trees, 3)?;
        diff.find_similar(None)?;
        let listed = diff.deltas().take(LISTED_FILES).map(|delta| show::inert(&path_of(&delta))).collect();
        let mut page = Diff { listed, file_count: diff.deltas().len(), ..Diff::default() };
        let mut room = if from == DiffPlace::default() { PAGE_LINES.0 } else { PAGE_LINES.1 };
        for file in from.file..page.file_count {
            let start = DiffPlace { file, line: if file == from.file { from.line } else { 0 } };
            if room == 0 {
                page.next = Some(start);
                break;
            }
            let Some(patch) = Patch::from_diff(&diff, file)? else { continue };
            let path = show::inert(&path_of(&patch.delta()));
            let (lines, goes_on) = lines(&patch, &path, start.line, room)?;
            room = room.saturating_sub(lines.len() + HEADING_LINES);
            page.files.push(FileDiff { start, path, note: note(&patch.delta()), lines });
            if let Some(line) = goes_on {
                page.next = Some(DiffPlace { file, line });
                break;
            }
        }
        Ok(page)
    }
}

/// Also the index of the first line for which there was no room.
fn lines(patch: &Patch, path: &str, from: usize, room: usize) -> Result<(Vec<DiffLine>, Option<usize>)> {
    let (mut lines, mut passed) = (Vec::new(), 0);
    for hunk in 0..patch.num_hunks() {
        let (header, length) = patch.hunk(hunk)?;
        let mut painter = None;
        for index in from.saturating_sub(passed)..length {
            if lines.len() >= room {
                return Ok((lines, Some(passed + index)));
            }
            if index == 0 {
                let pieces = vec![(String::new(), text(header.header()))];
                lines.push(DiffLine { kind: LineKind::Hunk, number: None, pieces });
            }
            let found = patch.line_in_hunk(hunk, index)?;
            let kind = match found.origin() {
                '+' => LineKind::Added,
                '-' => LineKind::Removed,
                ' ' => LineKind::Same,
                _ => continue,
            };
            let pieces = painter.get_or_insert_with(|| Painter::of(path)).paint(kind, text(found.content()));
            lines.push(DiffLine { kind, number: found.new_lineno().or(found.old_lineno()), pieces });
        }
        passed += length;
    }
    Ok((lines, None))
}

fn text(content: &[u8]) -> String {
    let text = crate::secrets::hide(&String::from_utf8_lossy(content));
    show::inert(&show::clip(text.trim_end_matches(['\r', '\n']), MAX_LINE_CHARS))
}

fn note(delta: &git2::DiffDelta) -> String {
    let (old, new) = (delta.old_file(), delta.new_file());
    let status = match delta.status() {
        Delta::Added => Some("new file".into()),
        Delta::Deleted => Some("deleted".into()),
        Delta::Renamed => Some(format!("was {}", String::from_utf8_lossy(old.path_bytes().unwrap_or_default()))),
        _ => (old.mode() != new.mode()).then(|| format!("mode {:o}", i32::from(new.mode()))),
    };
    let link = (new.mode() == git2::FileMode::Link).then(|| "symbolic link".into());
    let binary = delta.flags().is_binary().then(|| "binary".into());
    [status, link, binary].into_iter().flatten().collect::<Vec<String>>().join(", ")
}
