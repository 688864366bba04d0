//! What a change holds.

use anyhow::Result;
use conclave_engine::tampering::FileChange;
use conclave_protocol::{Change, Oid, Trees};
use git2::{Delta, DiffFormat, DiffOptions};
use sha2::{Digest, Sha256};

use super::{CONFLICT_MARKER, Objects};

pub struct Inspected {
    pub change: Change,
    pub files: Vec<FileChange>,
}

impl Objects {
    pub(super) fn diff(&self, trees: &Trees, context_lines: u32) -> Result<git2::Diff<'_>> {
        let (before, after) = (self.tree(&trees.before)?, self.tree(&trees.after)?);
        let mut options = DiffOptions::new();
        // A file that becomes a link then shows as deleted and made anew, with all its lines.
        options.context_lines(context_lines);
        Ok(self.repo.diff_tree_to_tree(Some(&before), Some(&after), Some(&mut options))?)
    }

    pub fn inspect(&self, trees: Trees) -> Result<Inspected> {
        let diff = self.diff(&trees, 0)?;
        let mut files: Vec<FileChange> = Vec::new();
        // Unlike git's patch id this heeds white space, which has meaning in some languages.
        let mut patch = Sha256::new();
        diff.print(DiffFormat::Patch, |delta, _, line| {
            match (line.origin(), files.last_mut()) {
                ('F', _) => {
                    patch.update(format!("\0{} {:?}", path_of(&delta), delta.new_file().mode()));
                    files.push(FileChange::new(
                        path_of(&delta),
                        delta.status() == Delta::Added,
                        delta.status() == Delta::Deleted,
                    ));
                }
                ('B', _) => patch.update(delta.new_file().id()),
                (sign @ ('+' | '-'), Some(file)) => {
                    patch.update([&[sign as u8], line.content()].concat());
                    file.see_line(&String::from_utf8_lossy(line.content()), sign == '+');
                    file.has_conflict_marker |= sign == '+' && line.content().starts_with(CONFLICT_MARKER.as_bytes());
                }
                _ => {}
            }
            true
        })?;
        let (added, removed) =
            (files.iter().map(|it| it.added_lines).sum(), files.iter().map(|it| it.removed_lines).sum());
        let patch = Oid(hex::encode(&patch.finalize()[..20]));
        Ok(Inspected { change: Change { trees, patch, files: files.len(), added, removed }, files })
    }

    /// Where the added lines are that `wanted` picks, given each one's path and text.
    pub fn added_lines(&self, trees: &Trees, wanted: impl Fn(&str, &str) -> bool) -> Result<Vec<String>> {
        let (mut diff, mut found) = (self.diff(trees, 0)?, Vec::new());
        diff.find_similar(None)?;
        diff.print(DiffFormat::Patch, |delta, _, line| {
            if line.origin() == '+'
                && wanted(&path_of(&delta), String::from_utf8_lossy(line.content()).trim_end_matches(['\r', '\n']))
            {
                found.push(format!("{}:{}", path_of(&delta), line.new_lineno().unwrap_or_default()));
            }
            true
        })?;
        Ok(found)
    }

    /// As `git diff` would print it.
    pub fn patch_text(&self, trees: &Trees) -> Result<String> {
        let (mut diff, mut text) = (self.diff(trees, 5)?, Vec::new());
        diff.find_similar(None)?;
        diff.print(DiffFormat::Patch, |_, _, line| {
            text.extend("+- ".contains(line.origin()).then_some(line.origin() as u8));
            text.extend(line.content());
            true
        })?;
        Ok(crate::secrets::hide(&String::from_utf8_lossy(&text)))
    }
}

pub(super) fn path_of(delta: &git2::DiffDelta) -> String {
    String::from_utf8_lossy(delta.new_file().path_bytes().unwrap_or_default()).into_owned()
}
