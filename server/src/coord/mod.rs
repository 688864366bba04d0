//! Keeps `.conclave/COORD.md` and the board the same, though people edit the file with no lock.
//!
//! The file is only ever swapped for a new one, and each that is swapped out stays open for a while, since an editor
//! may still be writing to it. Each copy names the event that it was written at, which tells a line that was deleted
//! from one that an old copy never had.

mod text;

use std::collections::{BTreeMap, HashMap};
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use anyhow::{Context, Result, ensure};
use conclave_engine::Command;
use conclave_protocol::{PostId, Section, Topic, show};
use rustix::fs::{CWD, RenameFlags, renameat_with};

use self::text::Own;
pub use self::text::line_of;
use crate::hub::Hub;
use crate::project::Project;

const SHOWN_LINES: usize = 20_000;
/// More than are shown, so that a line which has just left the file is not taken for a new one.
const KNOWN_LINES: usize = 25_000;
const MAX_BYTES: u64 = 128 << 20;
/// A copy that has not changed for this long has been saved to its end.
const SETTLED: Duration = Duration::from_millis(300);
const WATCHED_FOR: Duration = Duration::from_secs(5);
const MOST_WATCHED: usize = 100;
const LAST_WRITTEN: &str = "coord-stamp";

#[derive(Default)]
pub struct Coord {
    lines: BTreeMap<PostId, Line>,
    /// The event of the latest change among them.
    seq: i64,
    own: Option<Own>,
    is_written: bool,
    copies: Vec<Copy>,
}

struct Line {
    section: Section,
    text: String,
    is_withdrawn: bool,
    changed_at: i64,
}

struct Copy {
    file: File,
    inode: u64,
    /// Its length and time when all of it was last taken in.
    taken: Option<(u64, SystemTime)>,
    in_place_at: Instant,
}

pub fn path(project: &Project) -> PathBuf {
    project.root.join(".conclave/COORD.md")
}

pub fn has_lines(project: &Project) -> bool {
    fs::read_to_string(path(project)).is_ok_and(|text| !text::parse(&show::plain(&text)).lines.is_empty())
}

/// Whether anybody but a server has written it since a server last did.
pub fn is_edited(project: &Project) -> bool {
    fs::read_to_string(project.private.join(LAST_WRITTEN)).ok() != Some(format!("{:?}", present(project)))
}

fn present(project: &Project) -> Option<(u64, (u64, SystemTime))> {
    path(project).metadata().ok().and_then(|file| Some((file.ino(), (file.len(), file.modified().ok()?))))
}

pub fn write_missing(project: &Project, name: &str) -> Result<()> {
    project.visible_folder()?;
    if let Ok(mut file) = File::create_new(path(project)) {
        file.write_all(text::render(&Own::titled(name), 0, [].into_iter()).as_bytes())?;
    }
    Ok(())
}

/// Returns once the file has what the board had at the call, unless a warning says why not.
pub async fn sync(hub: &Hub) {
    let synced = hub.coord.lock().await.sync(hub).await;
    hub.notice(Topic::Board, synced.context("COORD.md is not kept current")).await;
}

impl Coord {
    async fn sync(&mut self, hub: &Hub) -> Result<()> {
        let path = path(&hub.project);
        ensure!(!path.is_symlink(), "it is a link. Make it a plain file");
        self.catch_up(hub).await?;
        let present = File::open(&path).ok().map(|file| self.watch(file).map(|_| ())).transpose()?;
        self.take_in_edits(hub).await?;
        if present.is_none() && self.lines.is_empty() || present.is_some() && self.is_written {
            return Ok(());
        }
        // conclave-team's writers hold this.
        let lock = File::create(hub.project.visible_folder()?.join(".coord.lock"))?;
        if lock.try_lock().is_ok() {
            self.write(hub, &path)?;
        }
        Ok(())
    }

    async fn catch_up(&mut self, hub: &Hub) -> Result<()> {
        for (changed_at, post) in hub.store.posts_since(self.seq, KNOWN_LINES as u32).await? {
            let line =
                Line { section: post.section, text: line_of(&post), is_withdrawn: post.is_withdrawn, changed_at };
            self.lines.insert(post.id, line);
            (self.seq, self.is_written) = (self.seq.max(changed_at), false);
        }
        Ok(())
    }

    fn watch(&mut self, file: File) -> Result<&mut Copy> {
        let (inode, in_place_at) = (file.metadata()?.ino(), Instant::now());
        let known = self.copies.iter().position(|copy| copy.inode == inode).map(|index| self.copies.remove(index));
        Ok(self.copies.push_mut(Copy { file, inode, in_place_at, taken: known.and_then(|copy| copy.taken) }))
    }

    async fn take_in_edits(&mut self, hub: &Hub) -> Result<()> {
        let mut unreadable = Ok(());
        for index in 0..self.copies.len() {
            let copy = &self.copies[index];
            let stamp = stamp(&copy.file)?;
            if copy.taken == Some(stamp) {
                continue;
            }
            let is_settled = stamp.1.elapsed().map_or(true, |age| age > SETTLED);
            let text = read(&copy.file, stamp.0, is_settled);
            if self::stamp(&copy.file)? != stamp {
                self.copies[index].taken = None;
                continue;
            }
            match text {
                Ok(text) => self.take_in(hub, &text, is_settled).await?,
                // One that is no longer in place has been mended by saving another over it.
                Err(error) if index + 1 == self.copies.len() => {
                    unreadable = Err(error);
                    continue;
                }
                Err(_) => {}
            }
            self.copies[index].taken = is_settled.then_some(stamp);
        }
        let mut too_many = self.copies.len().saturating_sub(MOST_WATCHED);
        self.copies.retain(|copy| {
            let is_done = copy.taken.is_some() && (too_many > 0 || copy.in_place_at.elapsed() > WATCHED_FOR);
            too_many -= usize::from(is_done && too_many > 0);
            !is_done
        });
        unreadable
    }

    async fn take_in(&mut self, hub: &Hub, text: &str, is_settled: bool) -> Result<()> {
        let parsed = text::parse(text);
        let was_in_it = |line: &Line| parsed.as_of.is_some_and(|as_of| line.changed_at <= as_of);
        let mut known: HashMap<_, Vec<_>> = HashMap::new();
        // Only a claim goes by itself. Any other line that is back has been put back.
        let is_gone = |line: &Line| line.is_withdrawn && (was_in_it(line) || line.section != Section::Claims);
        for (id, line) in self.lines.iter().rev().filter(|(_, line)| !is_gone(line)) {
            known.entry((line.section as usize, line.text.as_str())).or_default().push(*id);
        }
        let mut added = Vec::new();
        for &(section, line) in &parsed.lines {
            if known.get_mut(&(section as usize, line)).and_then(Vec::pop).is_none() {
                added.push(text::typed(section, line));
            }
        }
        let oldest = self.shown().next().map(|(id, _)| *id).unwrap_or_default();
        let is_deleted = |id: &PostId| is_settled && parsed.is_whole && *id >= oldest && was_in_it(&self.lines[id]);
        let mut withdrawn = Vec::new();
        for id in known.into_values().flatten().filter(is_deleted).collect::<Vec<_>>() {
            withdrawn.extend(hub.store.post(id).await?);
        }
        if !text.trim().is_empty() && (parsed.is_whole || is_settled || self.own.is_none()) {
            self.own = Some(parsed.own);
        }
        self.is_written &= !is_settled;
        if !added.is_empty() || !withdrawn.is_empty() {
            hub.engine.send(Command::EditBoard { added, withdrawn }).await?;
            self.catch_up(hub).await?;
        }
        Ok(())
    }

    fn shown(&self) -> impl Iterator<Item = (&PostId, &Line)> + Clone {
        self.lines.iter().skip(self.lines.len().saturating_sub(SHOWN_LINES)).filter(|(_, line)| !line.is_withdrawn)
    }

    fn write(&mut self, hub: &Hub, path: &Path) -> Result<()> {
        let name = Some(hub.engine.state().run.name.clone()).filter(|name| !name.is_empty());
        let own = self.own.clone().unwrap_or_else(|| Own::titled(&name.unwrap_or_else(|| hub.project.folder_name())));
        let text = text::render(&own, self.seq, self.shown().map(|(_, line)| (line.section, line.text.as_str())));
        let permissions = path.metadata().map_or(fs::Permissions::from_mode(0o644), |file| file.permissions());
        let mut new =
            tempfile::Builder::new().prefix(".coord-").permissions(permissions).tempfile_in(path.with_file_name(""))?;
        new.write_all(text.as_bytes())?;
        let (file, taken) = (new.reopen()?, stamp(new.as_file())?);
        match renameat_with(CWD, new.path(), CWD, path, RenameFlags::EXCHANGE) {
            Ok(()) => self.watch(File::open(new.path())?).map(|_| ())?,
            Err(_) => drop(new.persist(path)?),
        }
        let copy = self.watch(file)?;
        copy.taken = Some(taken);
        fs::write(hub.project.private.join(LAST_WRITTEN), format!("{:?}", Some((copy.inode, taken))))?;
        self.is_written = true;
        while self.lines.len() > KNOWN_LINES {
            self.lines.pop_first();
        }
        Ok(())
    }

    /// Whether a sync would find more to do, even if the board has not changed.
    pub fn has_work(&self, project: &Project) -> bool {
        let last = self.copies.last().and_then(|copy| Some((copy.inode, copy.taken?)));
        let present = present(project);
        self.copies.len() > 1 || last != present || present.is_some() && !self.is_written
    }
}

fn stamp(file: &File) -> Result<(u64, SystemTime)> {
    let metadata = file.metadata()?;
    Ok((metadata.len(), metadata.modified()?))
}

/// Of one that is still being saved, only the lines that have their end.
fn read(file: &File, length: u64, is_settled: bool) -> Result<String> {
    ensure!(length <= MAX_BYTES, "it is over the limit of {} MB", MAX_BYTES >> 20);
    let mut bytes = vec![0; length as usize];
    let length = file.read_at(&mut bytes, 0)?;
    let whole_lines = bytes[..length].iter().rposition(|byte| b"\n\r".contains(byte)).map_or(0, |end| end + 1);
    bytes.truncate(if is_settled { length } else { whole_lines });
    Ok(show::plain(str::from_utf8(&bytes).ok().context("it is not UTF-8 text. Save it again as UTF-8")?))
}
