//! Makes a fresh copy of a build out of a used one, so that only what a run touched is copied again.
//!
//! No sandbox can set a change time. A path that still has its inode and its change time is as it was.

use std::collections::{HashMap, HashSet};
use std::ffi::OsString;
use std::fs::{self, File, FileTimes, Metadata};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, ensure};
use rayon::prelude::*;

/// In the place itself, which no sandbox can write.
const MARKS: &str = "marks";
/// ext4, XFS and Btrfs. On tmpfs a write through `mmap` leaves the change time alone, and NFS caches it.
const TRUSTED_FILE_SYSTEMS: [u32; 3] = [0xEF53, 0x5846_5342, 0x9123_683E];
const PATHS_AT_ONCE: usize = 500;

struct Entry {
    /// A hash of its path in the place, its inode and its change time.
    mark: u64,
    is_folder: bool,
    children: HashMap<OsString, Entry>,
}

impl Entry {
    fn alone(inside: &Path, metadata: &Metadata) -> Self {
        let mut hasher = DefaultHasher::new();
        (inside, metadata.ino(), metadata.ctime(), metadata.ctime_nsec()).hash(&mut hasher);
        Self { mark: hasher.finish(), is_folder: metadata.is_dir(), children: HashMap::new() }
    }

    fn survey(place: &Path, inside: &Path, metadata: &Metadata) -> Result<Self> {
        let mut entry = Self::alone(inside, metadata);
        if entry.is_folder {
            let children = fs::read_dir(place.join(inside))?.collect::<Result<Vec<_>, _>>()?;
            let survey = |child: &fs::DirEntry| {
                Ok((child.file_name(), Self::survey(place, &inside.join(child.file_name()), &child.metadata()?)?))
            };
            entry.children = children.par_iter().map(survey).collect::<Result<_>>()?;
        }
        Ok(entry)
    }

    fn at(place: &Path, inside: &Path) -> Result<Self> {
        Self::survey(place, inside, &place.join(inside).symlink_metadata()?)
    }

    fn is_intact(&self, known: &HashSet<u64>) -> bool {
        known.contains(&self.mark) && self.children.values().all(|child| child.is_intact(known))
    }

    fn list(&self, marks: &mut Vec<u8>) {
        marks.extend(self.mark.to_le_bytes());
        self.children.values().for_each(|child| child.list(marks));
    }
}

/// Lets a copy that nothing has used yet be salvaged later.
pub fn note(place: &Path) -> Result<()> {
    if TRUSTED_FILE_SYSTEMS.contains(&(rustix::fs::statfs(place)?.f_type as u32)) {
        write_marks(place, &Entry::at(place, Path::new(""))?)?;
    }
    Ok(())
}

fn write_marks(place: &Path, whole: &Entry) -> Result<()> {
    let (path, mut marks) = (place.join(MARKS), Vec::new());
    whole.list(&mut marks);
    let write = || fs::write(&path, &marks).and_then(|()| path.metadata()?.modified());
    // The file system's clock ticks, and a change within the same tick would not show.
    let noted_at = write()?;
    while write()? == noted_at {
        std::thread::sleep(Duration::from_millis(1));
    }
    Ok(())
}

/// Where it fails, `fresh` is left half made.
pub fn salvage(original: &Path, used: &Path, fresh: &Path) -> Result<()> {
    let known = fs::read(used.join(MARKS))?.as_chunks().0.iter().copied().map(u64::from_le_bytes).collect();
    let top = Path::new("");
    write_marks(fresh, &Salvage { original, used, fresh, known }.folder(top, Entry::at(used, top)?)?)
}

struct Salvage<'a> {
    original: &'a Path,
    used: &'a Path,
    fresh: &'a Path,
    known: HashSet<u64>,
}

impl Salvage<'_> {
    /// A folder that was touched is made anew, since it can hold more than files, such as attributes.
    fn folder(&self, inside: &Path, mut used: Entry) -> Result<Entry> {
        let (original, fresh) = (self.original.join(inside), self.fresh.join(inside));
        fs::create_dir(&fresh)?;
        let (mut children, mut missing) = (HashMap::new(), Vec::new());
        for wanted in fs::read_dir(&original)? {
            let (name, kind) = wanted.and_then(|wanted| Ok((wanted.file_name(), wanted.file_type()?)))?;
            let inside = inside.join(&name);
            let child = match used.children.remove(&name) {
                Some(kept) if kept.is_intact(&self.known) => {
                    fs::rename(self.used.join(&inside), fresh.join(&name))?;
                    Entry { children: kept.children, ..Entry::alone(&inside, &fresh.join(&name).symlink_metadata()?) }
                }
                Some(touched) if touched.is_folder && kind.is_dir() => self.folder(&inside, touched)?,
                _ => {
                    missing.push(name);
                    continue;
                }
            };
            children.insert(name, child);
        }
        for names in missing.chunks(PATHS_AT_ONCE) {
            let copied = super::place::cp().args(names.iter().map(|name| original.join(name))).arg(&fresh).output()?;
            ensure!(copied.status.success(), "{}", String::from_utf8_lossy(&copied.stderr));
            for name in names {
                children.insert(name.clone(), Entry::at(self.fresh, &inside.join(name))?);
            }
        }
        let (folder, wanted) = (File::open(&fresh)?, original.metadata()?);
        folder.set_times(FileTimes::new().set_modified(wanted.modified()?))?;
        folder.set_permissions(wanted.permissions())?;
        Ok(Entry { children, ..Entry::alone(inside, &folder.metadata()?) })
    }
}
