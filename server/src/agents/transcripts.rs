//! Transcripts are files with one entry a line. They are read in pages of bounded size, however long they get.

use std::collections::{HashMap, VecDeque};
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::FileExt;
use std::sync::{Mutex, MutexGuard, PoisonError};

use anyhow::Result;
use conclave_protocol::{Entry, EntryKind, RECENT, SessionId, TranscriptPage, show};
use regex::bytes::Regex;
use tokio::sync::watch;

use crate::clock;
use crate::project::Project;

/// Longer text becomes several entries. Escaped, one of these always fits a page.
const ENTRY_BYTES: usize = 16 << 10;
/// So that an agent in a loop cannot fill the disk.
const MAX_BYTES: u64 = 1 << 30;
const PAGE_BYTES: u64 = 64 << 10;

pub struct Transcripts {
    project: Project,
    growing: Mutex<HashMap<SessionId, watch::Sender<()>>>,
}

pub struct Transcript<'a> {
    all: &'a Transcripts,
    session: SessionId,
    file: File,
    grew: watch::Sender<()>,
}

impl Transcripts {
    pub fn new(project: Project) -> Self {
        Self { project, growing: Mutex::default() }
    }

    fn growing(&self) -> MutexGuard<'_, HashMap<SessionId, watch::Sender<()>>> {
        self.growing.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn append_to(&self, session: SessionId) -> Result<Transcript<'_>> {
        let path = self.project.transcript_path(session);
        path.parent().map(fs::create_dir_all).transpose()?;
        let file = File::options().create(true).append(true).open(path)?;
        Ok(Transcript { all: self, session, file, grew: self.growing().entry(session).or_default().clone() })
    }

    /// Wakes whenever a running session's transcript grows, and closes when it is complete.
    pub fn follow(&self, session: SessionId) -> watch::Receiver<()> {
        self.growing().entry(session).or_default().subscribe()
    }

    /// Lets go of what [`Self::follow`] made for a session that writes no more.
    pub fn close(&self, session: SessionId) {
        self.growing().remove(&session);
    }

    /// The page that ends at `before`, or at the end of the file.
    pub fn page_before(&self, session: SessionId, before: Option<u64>) -> Result<TranscriptPage> {
        self.page(session, |length| {
            let end = before.unwrap_or(length).min(length);
            (end.saturating_sub(PAGE_BYTES), end)
        })
    }

    pub fn page_from(&self, session: SessionId, from: u64) -> Result<TranscriptPage> {
        self.page(session, |length| (from.min(length), length.min(from.saturating_add(PAGE_BYTES))))
    }

    pub fn length(&self, session: SessionId) -> u64 {
        self.project.transcript_path(session).metadata().map_or(0, |file| file.len())
    }

    /// The latest entries that hold these words in any case, the latest first, each after its place in the file.
    pub async fn search(&self, session: SessionId, words: &str) -> Result<Vec<(u64, Entry)>> {
        let quoted = serde_json::to_string(words)?;
        let in_text = format!(r#"(?m)"text":".*?(?i:{})"#, regex::escape(&quoted[1..quoted.len() - 1]));
        let anywhere = Regex::new(&format!("(?i){}", regex::escape(&quoted[1..quoted.len() - 1])))?;
        let (in_text, path) = (Regex::new(&in_text)?, self.project.transcript_path(session));
        let search = move || {
            let Ok(file) = File::open(path) else { return Ok(Vec::new()) };
            let (mut reader, mut line, mut place, mut found) = (BufReader::new(file), Vec::new(), 0, VecDeque::new());
            while reader.read_until(b'\n', &mut line)? > 0 {
                if anywhere.is_match(&line) && in_text.is_match(&line) {
                    found.push_front((place, line.clone()));
                    found.truncate(RECENT);
                }
                place += line.len() as u64;
                line.clear();
            }
            Ok(found.iter().filter_map(|(place, line)| Some((*place, serde_json::from_slice(line).ok()?))).collect())
        };
        tokio::task::spawn_blocking(search).await?
    }

    /// The whole lines within a range of bytes.
    fn page(&self, session: SessionId, range: impl Fn(u64) -> (u64, u64)) -> Result<TranscriptPage> {
        let Ok(file) = File::open(self.project.transcript_path(session)) else {
            return Ok(TranscriptPage::default());
        };
        let (start, end) = range(file.metadata()?.len());
        // One byte earlier, which tells whether `start` begins a line.
        let from = start.saturating_sub(1);
        let mut bytes = vec![0; (end - from) as usize];
        file.read_exact_at(&mut bytes, from)?;
        let is_break = |byte: &u8| *byte == b'\n';
        let first = if start == 0 { 0 } else { bytes.iter().position(is_break).map_or(bytes.len(), |index| index + 1) };
        let last = bytes.iter().rposition(is_break).map_or(first, |index| index + 1);
        let entries = bytes[first..last].split(is_break).filter_map(|line| serde_json::from_slice(line).ok()).collect();
        Ok(TranscriptPage { start: from + first as u64, end: from + last as u64, entries })
    }
}

impl Transcript<'_> {
    pub fn is_full(&self) -> bool {
        self.file.metadata().is_ok_and(|file| file.len() > MAX_BYTES)
    }

    /// Returns the first entry made. A transcript that cannot be written does not stop the work.
    pub fn add(&self, kind: EntryKind, text: &str) -> Option<Entry> {
        let text = show::inert(&crate::secrets::hide(text));
        let mut rest = text.trim_end();
        let mut first = None;
        while !rest.is_empty() {
            let (piece, later) = rest.split_at(rest.floor_char_boundary(ENTRY_BYTES));
            rest = later;
            let entry = Entry { at: clock::now(), kind, text: piece.into() };
            let line = serde_json::to_string(&entry).unwrap_or_default() + "\n";
            if let Err(error) = (&self.file).write_all(line.as_bytes()) {
                tracing::error!("cannot write the transcript of session {}: {error}", self.session);
            }
            first.get_or_insert(entry);
        }
        self.grew.send_replace(());
        first
    }
}

impl Drop for Transcript<'_> {
    fn drop(&mut self) {
        self.all.close(self.session);
    }
}
