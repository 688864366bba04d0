//! The engine's bare repository, which holds every commit and tree that the state names. It is never pruned,
//! since the lanes' clones borrow its objects.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use conclave_protocol::{Base, Oid};

use super::{Git, Identity, Objects, UserRepo};
use crate::project::Project;

const CONFIG: &str = "[core]\n\trepositoryformatversion = 0\n\tbare = true\n\thooksPath = /dev/null\n\
                      \tfsync = committed\n\tfsyncMethod = batch\n[uploadpack]\n\tallowAnySHA1InWant = true\n";
/// libgit2 syncs objects only under a setting that the git program warns about, so it has a file of its own.
const LIBGIT2_CONFIG: &str = "[core]\n\tfsyncObjectFiles = true\n";

#[derive(Clone)]
pub struct Mirror {
    path: PathBuf,
    identity: Identity,
}

impl Mirror {
    pub async fn open(project: &Project, user: &UserRepo, identity: Identity) -> Result<Self> {
        let format = user.git().args(["rev-parse", "--show-object-format"]).text().await?;
        ensure!(
            format == "sha1",
            "This repository names its objects by {format}. Conclave can read only SHA-1 repositories."
        );
        Self::at(project.private.join("mirror"), identity)
    }

    pub fn at(path: PathBuf, identity: Identity) -> Result<Self> {
        if !path.join("libgit2.config").exists() {
            git2::Repository::init_bare(&path)?;
            std::fs::write(path.join("config"), CONFIG)?;
            std::fs::write(path.join("libgit2.config"), LIBGIT2_CONFIG)?;
        }
        Ok(Self { path, identity })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn git(&self) -> Git {
        Git::at(&self.path).arg("--git-dir=.")
    }

    /// Reads or writes objects, off the async threads.
    pub async fn with<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Objects) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let Self { path, identity } = self.clone();
        tokio::task::spawn_blocking(move || {
            // Not `open_bare`, which does not read where a shallow history ends.
            let repo = git2::Repository::open(&path)?;
            repo.config()?.add_file(&path.join("libgit2.config"), git2::ConfigLevel::App, false)?;
            work(&Objects { repo, identity })
        })
        .await?
    }

    pub async fn fetch_base(&self, user: &UserRepo, branch: &str) -> Result<Base> {
        user.require_base(branch).await?;
        let commit = self.fetch_branch(user, branch).await?.context("the base branch has just been deleted")?;
        let mut unvisited = vec![(user.root.clone(), commit.clone())];
        while let Some((folder, commit)) = unvisited.pop() {
            for (path, commit) in self.with(move |objects| objects.submodules(&commit)).await? {
                // One that the user has not checked out stays an empty folder, as it is for them.
                let folder = folder.join(path);
                if folder.join(".git").exists() && self.fetch(&folder, &commit, true).await.is_ok() {
                    unvisited.push((folder, commit));
                }
            }
        }
        self.with(move |objects| Ok(Base { tree: objects.tree_of(&commit)?, commit })).await
    }

    pub async fn fetch_branch(&self, user: &UserRepo, branch: &str) -> Result<Option<Oid>> {
        let Some(commit) = user.tip(branch).await else { return Ok(None) };
        // A partial clone would have to download its whole history to hand it over.
        let is_partial = user.setting(&["--get-regexp", r"^remote\..*\.promisor$"]).await.is_some();
        self.fetch(&user.git_dir, &commit, is_partial && !self.path.join("shallow").exists()).await?;
        Ok(Some(commit))
    }

    async fn fetch(&self, from: &Path, commit: &Oid, tip_only: bool) -> Result<()> {
        let reference = format!("refs/fetched/{commit}");
        if self.path.join(&reference).exists() {
            return Ok(());
        }
        let depth = if tip_only { "--depth=1" } else { "--update-shallow" };
        let settings =
            ["-c", "protocol.version=2", "-c", "protocol.file.allow=always", "-c", "fetch.fsckObjects=false"];
        let fetch = self.git().args(settings).args(["fetch", "--quiet", "--no-tags", "--no-write-fetch-head", depth]);
        fetch.arg(from).arg(format!("{commit}:{reference}")).run().await
    }

    /// Takes in a pack that came out of a sandbox, checking every object and link.
    pub async fn receive(&self, pack: Vec<u8>) -> Result<()> {
        self.git().args(["unpack-objects", "-q", "--strict"]).input(pack).run().await
    }
}
