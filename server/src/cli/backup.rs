//! `conclave backup` and `conclave restore`. A backup is a folder: the database, the commits, and the transcripts.

use std::fs::{self, DirBuilder};
use std::io::ErrorKind;
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use conclave_engine::config::CONFIG_FILE;

use super::terminal::say;
use crate::clock;
use crate::daemon::Home;
use crate::git::{Mirror, UserRepo};
use crate::project::Project;
use crate::store::{self, Store};

const FOLDERS: [&str; 2] = ["mirror", "transcripts"];
/// What people write in the checkout. A restore brings back only those that are missing.
const WRITTEN: [&str; 3] = [CONFIG_FILE, ".conclave", ".paircode"];

/// Last names first, so that git's refs are read before the objects that they name. Links are left out.
fn copy(from: &Path, to: &Path) -> std::io::Result<()> {
    let copied = from.symlink_metadata().and_then(|file| {
        if file.is_file() {
            fs::copy(from, to)?;
        } else if file.is_dir() && !from.ends_with(".conclave/worktrees") {
            fs::create_dir_all(to)?;
            let mut names: Vec<_> = fs::read_dir(from)?.flatten().map(|entry| entry.file_name()).collect();
            names.sort();
            names.iter().rev().try_for_each(|name| copy(&from.join(name), &to.join(name)))?;
        }
        Ok(())
    });
    // A running server deletes its temporary files.
    copied.or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

/// Once this returns, a power cut leaves the folder whole.
fn settle(folder: &Path) -> Result<()> {
    #[cfg(target_os = "linux")]
    rustix::fs::syncfs(fs::File::open(folder)?)?;
    Ok(())
}

pub async fn backup(folder: &Path) -> Result<()> {
    let project = Project::require().await?;
    ensure!(project.private.join(store::FILE).exists(), "Nothing has run here, so there is nothing to back up.");
    let folder = std::path::absolute(folder)?;
    let there = folder.ancestors().find(|part| part.exists()).unwrap_or(&folder);
    let folder = there.canonicalize()?.join(folder.strip_prefix(there)?);
    ensure!(!folder.exists(), "{} exists. Name a new folder.", folder.display());
    let is_inside =
        WRITTEN.iter().any(|name| folder.starts_with(project.root.join(name))) || folder.starts_with(&project.private);
    ensure!(!is_inside, "{} is inside what it would hold. Name another folder.", folder.display());
    let parent = folder.parent().context("Name a new folder.")?;
    DirBuilder::new().recursive(true).mode(0o700).create(parent)?;
    let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
    let partial = tempfile::Builder::new().prefix(".backup-").permissions(private).tempdir_in(parent)?;
    // The database first: commits are only ever added, so all that it names are there afterwards.
    Store::open(&project.private).await?.copy_to(partial.path()).await?;
    for (from, names) in [(&project.private, &FOLDERS[..]), (&project.root, &WRITTEN)] {
        names.iter().try_for_each(|name| copy(&from.join(name), &partial.path().join(name)))?;
    }
    settle(partial.path())?;
    fs::rename(partial.path(), &folder)?;
    say(format!("Backed up to {}", folder.display()));
    Ok(())
}

async fn prepare(project: &Project, staged: &Path) -> Result<()> {
    let (store, user) = (Store::open(staged).await?, UserRepo::new(project));
    store.require_sound().await?;
    let (base, mirror) =
        (store.snapshot().await?.run.base.commit, Mirror::at(staged.join("mirror"), user.identity().await)?);
    mirror.with(|objects| objects.read_all()).await.context("its commits are damaged")?;
    if !base.0.is_empty() {
        let history = mirror.git().args(["rev-list", &base.0]).text().await.context("its commits are damaged")?;
        let found =
            user.git().args(["cat-file", "--batch-check=%(objecttype)"]).input(history.into_bytes()).text().await?;
        ensure!(
            found.lines().any(|kind| kind == "commit"),
            "it is of another repository: this one has none of its commits"
        );
    }
    // Some may have been revoked since.
    store.forget_logins_and_tokens().await?;
    store.close().await;
    Ok(())
}

pub async fn restore(folder: &Path) -> Result<()> {
    let project = super::server::project().await?;
    let is_a_backup = folder.join(store::FILE).is_file() && folder.join("mirror/objects").is_dir();
    ensure!(is_a_backup, "{} is not a folder that `conclave backup` has written.", folder.display());
    let (_no_server, _) = Home::of(&project).claim().await?;
    let staged = tempfile::Builder::new().prefix("conclave-restoring-").tempdir_in(&project.git_dir)?;
    let names = || FOLDERS.into_iter().chain([store::FILE]);
    names().try_for_each(|name| copy(&folder.join(name), &staged.path().join(name)))?;
    prepare(&project, staged.path()).await.context("Nothing was restored")?;
    settle(staged.path())?;

    let aside = project.git_dir.join(format!("conclave-before-{}", clock::now().0));
    for entry in fs::read_dir(&project.private)?
        .collect::<Result<Vec<_>, _>>()?
        .iter()
        .filter(|it| it.file_name() != "server.lock")
    {
        DirBuilder::new().recursive(true).mode(0o700).create(&aside)?;
        fs::rename(entry.path(), aside.join(entry.file_name()))?;
    }
    for name in names().filter(|name| staged.path().join(name).exists()) {
        fs::rename(staged.path().join(name), project.private.join(name))?;
    }
    for name in WRITTEN.into_iter().filter(|name| !project.root.join(name).exists()) {
        copy(&folder.join(name), &project.root.join(name))?;
    }
    if aside.exists() {
        say(format!("What was here is now in {}", aside.display()));
    }
    say(
        "Restored. What was spent after the backup is not counted, and every device and token is logged out. `conclave open` goes on with the run.",
    );
    Ok(())
}
