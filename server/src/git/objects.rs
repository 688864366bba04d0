//! Commits and trees in the mirror.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use conclave_protocol::{Branch, Head, Oid, Time, Trees, Win, WinId, notes_file, show, state_file};
use git2::{Commit, FileMode, Signature, Tree, TreeWalkMode, TreeWalkResult};

use super::Identity;
use crate::secrets;

pub const SYNC_MESSAGE: &str = "Take in conclave-best";
const OUTLINED_PATHS: usize = 150;
const MAX_TEXT_CHARS: usize = 50_000;

pub struct Objects {
    pub(super) repo: git2::Repository,
    pub(super) identity: Identity,
}

pub(super) fn ours(id: git2::Oid) -> Oid {
    Oid(id.to_string())
}

impl Objects {
    pub(super) fn tree(&self, id: &Oid) -> Result<Tree<'_>> {
        Ok(self.repo.find_object(id.0.parse()?, None)?.peel_to_tree()?)
    }

    fn find_commit(&self, id: &Oid) -> Result<Commit<'_>> {
        Ok(self.repo.find_commit(id.0.parse()?)?)
    }

    /// Fails at one that is damaged.
    pub fn read_all(&self) -> Result<()> {
        let (all, mut ids) = (self.repo.odb()?, Vec::new());
        all.foreach(|id| {
            ids.push(*id);
            true
        })?;
        Ok(ids.into_iter().try_for_each(|id| all.read(id).map(drop))?)
    }

    pub fn has(&self, commit: &Oid) -> bool {
        self.find_commit(commit).is_ok()
    }

    pub fn has_path(&self, tree: &Oid, path: &str) -> bool {
        self.tree(tree).is_ok_and(|tree| tree.get_path(Path::new(path)).is_ok())
    }

    pub fn tree_of(&self, commit: &Oid) -> Result<Oid> {
        Ok(ours(self.tree(commit)?.id()))
    }

    /// The start of a file, or nothing where there is none.
    pub fn text(&self, commit: &Oid, path: &str) -> String {
        let read = || -> Result<String> {
            let blob = self.repo.find_blob(self.tree(commit)?.get_path(Path::new(path))?.id())?;
            Ok(show::clip(&secrets::hide(&String::from_utf8_lossy(blob.content())), MAX_TEXT_CHARS))
        };
        read().unwrap_or_default()
    }

    pub fn head(&self, commit: &Oid, lane: &str) -> Result<Head> {
        let found = self.find_commit(commit)?;
        Ok(Head {
            commit: commit.clone(),
            subject: show::clip(
                &secrets::hide(&String::from_utf8_lossy(found.summary_bytes().unwrap_or_default())),
                200,
            ),
            at: Time(found.time().seconds().clamp(0, i64::from(u32::MAX)) * 1000),
            state: self.text(commit, &state_file(lane)).lines().take(3).map(|line| show::clip(line, 200)).collect(),
        })
    }

    /// A commit's tree without these files at its top.
    pub fn without(&self, commit: &Oid, names: &[String]) -> Result<Oid> {
        let mut builder = self.repo.treebuilder(Some(&self.tree(commit)?))?;
        builder.filter(|entry| !names.iter().any(|name| name.as_bytes() == entry.name_bytes()))?;
        Ok(ours(builder.write()?))
    }

    /// A tree with these files at its top as `source` has them, present or absent.
    pub fn with_files_of(&self, tree: &Oid, source: &Oid, names: &[String]) -> Result<Oid> {
        let (source, mut builder) = (self.tree(source)?, self.repo.treebuilder(Some(&self.tree(tree)?))?);
        for name in names {
            match source.get_name(name) {
                Some(entry) => drop(builder.insert(name, entry.id(), entry.filemode())?),
                None => drop(builder.remove(name)),
            }
        }
        Ok(ours(builder.write()?))
    }

    /// A tree with these plain files of `source`, none of which it has yet.
    pub fn with_new_files(&self, tree: &Oid, source: &Oid, paths: &[String]) -> Result<Oid> {
        for path in paths {
            let is_taken = Path::new(path).ancestors().any(|it| {
                self.tree(tree)
                    .and_then(|tree| Ok(tree.get_path(it)?))
                    .is_ok_and(|entry| it == Path::new(path) || entry.kind() != Some(git2::ObjectType::Tree))
            });
            ensure!(!is_taken, "{path} exists already. Only new files can be added.");
        }
        self.with_paths(tree, source, paths)
    }

    /// A tree with these plain files as `source` has them.
    pub fn with_paths(&self, tree: &Oid, source: &Oid, paths: &[String]) -> Result<Oid> {
        let mut builder = git2::build::TreeUpdateBuilder::new();
        for path in paths {
            let entry = self
                .tree(source)?
                .get_path(Path::new(path))
                .ok()
                .with_context(|| format!("{path} was not written."))?;
            let mode = [FileMode::Blob, FileMode::BlobExecutable]
                .into_iter()
                .find(|mode| i32::from(*mode) == entry.filemode());
            builder.upsert(path, entry.id(), mode.with_context(|| format!("{path} is not a plain file."))?)?;
        }
        Ok(ours(builder.create_updated(&self.repo, &self.tree(tree)?)?))
    }

    /// A tree of one text.
    pub fn only_file(&self, name: &str, text: &str) -> Result<Oid> {
        let mut builder = self.repo.treebuilder(None)?;
        builder.insert(name, self.repo.blob(format!("{text}\n").as_bytes())?, FileMode::Blob.into())?;
        Ok(ours(builder.write()?))
    }

    pub fn commit(&self, tree: &Oid, parents: &[&Oid], message: &str, at: Time) -> Result<Oid> {
        self.commit_as(&self.identity, tree, parents, message, at)
    }

    fn commit_as(&self, author: &Identity, tree: &Oid, parents: &[&Oid], message: &str, at: Time) -> Result<Oid> {
        let signature = Signature::new(&author.name, &author.email, &git2::Time::new(at.0 / 1000, 0))?;
        let parents = parents.iter().map(|parent| self.find_commit(parent)).collect::<Result<Vec<_>>>()?;
        let parents: Vec<_> = parents.iter().collect();
        Ok(ours(self.repo.commit(None, &signature, &signature, message, &self.tree(tree)?, &parents)?))
    }

    pub fn contains(&self, commit: &Oid, ancestor: &Oid) -> Result<bool> {
        Ok(commit == ancestor || self.repo.graph_descendant_of(commit.0.parse()?, ancestor.0.parse()?)?)
    }

    pub fn merge_base(&self, one: &Oid, other: &Oid) -> Result<Oid> {
        Ok(ours(self.repo.merge_base(one.0.parse()?, other.0.parse()?)?))
    }

    /// The last commit of Conclave's or of the base's that a lane's commit has taken in.
    pub fn last_taken_in(&self, commit: &Oid, base: &Oid) -> Result<Oid> {
        let fork = self.merge_base(commit, base).context("it has no history in common with the base")?;
        let mut walk = self.repo.revwalk()?;
        walk.simplify_first_parent()?;
        walk.push(commit.0.parse()?)?;
        walk.hide(fork.0.parse()?)?;
        for id in walk {
            let commit = self.repo.find_commit(id?)?;
            let message = String::from_utf8_lossy(commit.message_bytes());
            if let (SYNC_MESSAGE, Ok(best)) = (&*message, commit.parent_id(1)) {
                return Ok(ours(best));
            } else if message.contains("\nConclave-Win: ") {
                return Ok(ours(commit.id()));
            }
        }
        Ok(fork)
    }

    /// One commit for each win, on top of `base`. The same wins always give the same commits.
    pub fn stack(&self, base: &Oid, wins: &[Win]) -> Result<Vec<Oid>> {
        let mut commits: Vec<Oid> = Vec::new();
        for win in wins {
            let tree = &win.change().context("a win in the stack has no change")?.trees.after;
            let at = win.judged_at.unwrap_or(win.offered_at);
            let author = win.author.clone().map_or(self.identity.clone(), |(name, email)| Identity { name, email });
            commits.push(self.commit_as(&author, tree, &[commits.last().unwrap_or(base)], &win_message(win), at)?);
        }
        Ok(commits)
    }

    pub fn revert(&self, win: &Win, base: &Oid, tree: &Oid) -> Result<Oid> {
        let (revert, merged) = win.revert.as_ref().zip(win.merged_as.as_ref()).context("it is not to be reverted")?;
        let (summary, reason) = (&win.summary, &revert.reason);
        let message =
            format!("Revert \"{summary}\"\n\n{reason}\n\nThis reverts commit {merged}.\n\n{}\n", trailer(win));
        self.commit(tree, &[base], &message, crate::clock::now())
    }

    /// What a lane's branch has that the base has not.
    pub fn branch(&self, head: &Oid, base: &Oid, lane: &str, commits: usize) -> Result<Branch> {
        let mut walk = self.repo.revwalk()?;
        walk.simplify_first_parent()?;
        walk.push(head.0.parse()?)?;
        walk.hide(base.0.parse()?)?;
        Ok(Branch {
            state: self.text(head, &state_file(lane)),
            notes: self.text(head, &notes_file(lane)),
            commits: walk.take(commits).map(|id| self.head(&ours(id?), "")).collect::<Result<_>>()?,
        })
    }

    /// Against its first parent.
    pub fn change_of(&self, commit: &Oid) -> Result<Trees> {
        let commit = self.find_commit(commit)?;
        Ok(Trees { before: ours(commit.parent(0)?.tree_id()), after: ours(commit.tree_id()) })
    }

    /// Which of these wins the commits from `old` to `new` hold, by the line that ends each win's message.
    pub fn landed(&self, old: &Oid, new: &Oid, wins: &[Win]) -> Result<Vec<(WinId, Oid)>> {
        let mut walk = self.repo.revwalk()?;
        walk.push(new.0.parse()?)?;
        walk.hide(old.0.parse()?)?;
        let mut landed = Vec::new();
        for id in walk {
            let commit = self.repo.find_commit(id?)?;
            let message = String::from_utf8_lossy(commit.message_bytes());
            let held = wins.iter().filter(|win| message.lines().any(|line| line.trim() == trailer(win)));
            landed.extend(held.map(|win| (win.id, ours(commit.id()))));
        }
        landed.reverse();
        Ok(landed)
    }

    /// The first paths of a tree's top two levels.
    pub fn outline(&self, tree: &Oid) -> Result<Vec<String>> {
        let mut paths = Vec::new();
        self.tree(tree)?.walk(TreeWalkMode::PreOrder, |folder, entry| {
            let slash = if entry.kind() == Some(git2::ObjectType::Tree) { "/" } else { "" };
            paths.push(show::one_line(&format!("{folder}{}{slash}", String::from_utf8_lossy(entry.name_bytes()))));
            if folder.is_empty() { TreeWalkResult::Ok } else { TreeWalkResult::Skip }
        })?;
        paths.sort_by_key(|path| path.trim_end_matches('/').contains('/'));
        paths.truncate(OUTLINED_PATHS);
        paths.sort();
        Ok(paths)
    }

    pub fn submodules(&self, commit: &Oid) -> Result<Vec<(PathBuf, Oid)>> {
        let mut found = Vec::new();
        if self.has_path(commit, ".gitmodules") {
            self.tree(commit)?.walk(TreeWalkMode::PreOrder, |folder, entry| {
                if entry.filemode() == i32::from(FileMode::Commit) {
                    found.push((
                        Path::new(folder).join(&*String::from_utf8_lossy(entry.name_bytes())),
                        ours(entry.id()),
                    ));
                }
                TreeWalkResult::Ok
            })?;
        }
        Ok(found)
    }
}

fn trailer(win: &Win) -> String {
    format!("Conclave-{}: {} {}", if win.revert.is_some() { "Revert" } else { "Win" }, win.id, win.commit)
}

fn win_message(win: &Win) -> String {
    let checks: String =
        win.proof.checks.iter().map(|check| format!("- {}: {}\n", check.name, show::one_line(&check.detail))).collect();
    format!("{}\n\nResult: {}\n{checks}\nConclave-Lane: {}\n{}\n", win.summary, win.result(), win.lane, trailer(win))
}
