//! Moves the base branch forward, and the checkout that has it open. Either both move or neither does, and
//! what the user has not committed is never touched.

use std::collections::BTreeSet;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use conclave_protocol::{Oid, show};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};

use super::command::complaint;
use super::{Git, Mirror, UserRepo};

const ANSWER_LIMIT: Duration = Duration::from_secs(30);

impl UserRepo {
    /// `commits` are the mirror's, each the child of the one before, the first a child of `from`.
    pub async fn land(&self, mirror: &Mirror, branch: &str, from: &Oid, commits: &[Oid]) -> Result<()> {
        let top = commits.last().context("there is nothing to merge")?;
        self.fetch(mirror, &[top.to_string()]).await?;
        let signs = self.setting(&["--type=bool", "commit.gpgSign"]).await.as_deref() == Some("true");
        let to =
            if signs { self.sign(from, commits).await.context("the commit could not be signed")? } else { top.clone() };
        let checkout = self.checkout_of(branch).await?;

        // The branch is locked before any file changes, so that a failure to move it leaves no reverse diff.
        let mut update = self.git().args(["update-ref", "-m", "conclave: merge", "--stdin"]).spawn()?;
        let mut orders = update.stdin.take().context("git has no input")?;
        let mut answers = BufReader::new(update.stdout.take().context("git has no output")?).lines();
        orders.write_all(format!("start\nupdate refs/heads/{branch} {to} {from}\nprepare\n").as_bytes()).await?;
        let prepared = async { answers.next_line().await.and(answers.next_line().await) };
        let prepared = tokio::time::timeout(ANSWER_LIMIT, prepared).await.context("a git hook gave no answer")?;
        if prepared?.as_deref() == Some("prepare: ok") {
            if let Some(checkout) = &checkout
                && let Err(error) = move_checkout(checkout, from, &to).await
            {
                drop(orders);
                update.wait().await?;
                return Err(error);
            }
            orders.write_all(b"commit\n").await?;
        }
        drop(orders);
        let output = update.wait_with_output().await?;
        if !output.status.success() {
            bail!("{}", complaint(&output.stderr));
        }
        Ok(())
    }

    async fn sign(&self, from: &Oid, commits: &[Oid]) -> Result<Oid> {
        let mut parent = from.clone();
        for commit in commits {
            let message =
                self.git().args(["log", "-1", "--no-show-signature", "--format=format:%B", &commit.0]).bytes().await?;
            let signed = self.git().args(["commit-tree", "-S", "-p", &parent.0, &format!("{commit}^{{tree}}")]);
            parent = Oid(signed.input(message).limit(ANSWER_LIMIT).text().await?);
        }
        Ok(parent)
    }

    /// The worktree that has `branch` checked out, if one has.
    async fn checkout_of(&self, branch: &str) -> Result<Option<PathBuf>> {
        let reference = format!("refs/heads/{branch}");
        let list = self.git().args(["worktree", "list", "--porcelain"]).text().await?;
        let mut found = None;
        for entry in list.split("\n\n") {
            let Some(folder) = entry.lines().find_map(|line| line.strip_prefix("worktree ")).map(Path::new) else {
                continue;
            };
            // A submodule's or a separate git folder is listed in place of its checkout.
            let folder = if folder == self.git_dir && !entry.contains("\nbare") { &self.root } else { folder };
            let Ok(git_dir) = Git::at(folder).args(["rev-parse", "--absolute-git-dir"]).text().await else {
                continue;
            };
            let state = |name: &str| std::fs::read_to_string(Path::new(&git_dir).join(name)).ok();
            let rebases = |name: &&str| state(name).is_some_and(|head| head.trim() == reference);
            let has_branch = entry.lines().any(|line| line.strip_prefix("branch ") == Some(&reference));
            let midway = ["MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD", "rebase-apply/applying"].map(state);
            if ["rebase-merge/head-name", "rebase-apply/head-name"].iter().any(rebases)
                || has_branch && midway.iter().any(Option::is_some)
            {
                bail!(
                    "you are in the middle of a merge or rebase of {branch} in {}. Finish it first.",
                    folder.display()
                );
            }
            found = found.or(has_branch.then(|| folder.to_owned()));
        }
        Ok(found)
    }
}

async fn move_checkout(checkout: &Path, from: &Oid, to: &Oid) -> Result<()> {
    let paths = async |args: &[&str]| -> Result<BTreeSet<PathBuf>> {
        let list = Git::at(checkout).args(args).bytes().await?;
        Ok(list.split(|byte| *byte == 0).filter(|it| !it.is_empty()).map(|it| OsStr::from_bytes(it).into()).collect())
    };
    // This fails without a word on a locked index, which the last step then names.
    Git::at(checkout).args(["update-index", "-q", "--ignore-submodules", "--refresh"]).run().await.ok();
    let changed = paths(&["diff-tree", "-r", "-z", "--name-only", &from.0, &to.0]).await?;
    let unstaged = paths(&["diff", "-z", "--name-only", "--no-renames"]).await?;
    let tracked = paths(&["ls-files", "-z"]).await?;
    // What is staged exactly as the win has it is a merge that was cut off, and can go on.
    let staged = paths(&["diff-index", "-z", "--name-only", "--cached", &from.0]).await?;
    let staged = &staged & &paths(&["diff-index", "-z", "--name-only", "--cached", &to.0]).await?;
    let untracked = async |path: &Path| -> Result<bool> {
        let literal = format!(":(literal){}", path.display());
        Ok(!paths(&["ls-files", "-z", "--others", "--", &literal]).await?.is_empty())
    };

    let mut in_the_way = Vec::new();
    for path in &changed {
        // Git itself would overwrite an ignored file, or one that stands where a folder must go.
        let is_file = |it: &&Path| checkout.join(it).symlink_metadata().is_ok_and(|file| !file.is_dir());
        let covered = match path.ancestors().find(is_file) {
            Some(file) => !tracked.contains(file),
            None => checkout.join(path).is_dir() && !tracked.contains(path) && untracked(path).await?,
        };
        if covered || unstaged.contains(path) || staged.contains(path) {
            in_the_way.push(path.display().to_string());
        }
    }
    if !in_the_way.is_empty() {
        let paths = show::some(&in_the_way);
        bail!("it would overwrite your uncommitted work in {paths}. Commit, stash or move that, then try again.");
    }
    Git::at(checkout).args(["read-tree", "-m", "-u", "--no-recurse-submodules", &from.0, &to.0]).run().await
}
