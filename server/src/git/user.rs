//! The user's own repository. Conclave adds its branches there, and changes no setting and no hook.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use anyhow::{Result, bail};
use conclave_protocol::{BEST_BRANCH, Oid, lane_branch};

use super::{Git, Mirror};
use crate::project::Project;

#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub struct Identity {
    pub name: String,
    pub email: String,
}

pub struct UserRepo {
    pub root: PathBuf,
    pub git_dir: PathBuf,
}

impl UserRepo {
    pub fn new(project: &Project) -> Self {
        Self { root: project.root.clone(), git_dir: project.git_dir.clone() }
    }

    pub fn git(&self) -> Git {
        Git::at(&self.root)
    }

    pub async fn setting(&self, args: &[&str]) -> Option<String> {
        self.git().arg("config").args(args).text().await.ok().filter(|value| !value.is_empty())
    }

    pub async fn identity(&self) -> Identity {
        let (name, email) = tokio::join!(self.setting(&["user.name"]), self.setting(&["user.email"]));
        let plain =
            |text: Option<String>, default: &str| text.map_or(default.into(), |text| text.replace(['<', '>'], ""));
        Identity { name: plain(name, "Conclave"), email: plain(email, "conclave@localhost") }
    }

    /// What the user ignores outside of .gitignore files, which a clone would otherwise not know.
    pub async fn ignore_rules(&self) -> String {
        let global = self.setting(&["--type=path", "core.excludesFile"]).await;
        let global = crate::project::expand_home(global.as_deref().unwrap_or("~/.config/git/ignore"));
        [global, self.git_dir.join("info/exclude")]
            .map(|path| std::fs::read_to_string(path).unwrap_or_default())
            .join("\n")
    }

    pub async fn tip(&self, branch: &str) -> Option<Oid> {
        self.git().args(["show-ref", "--verify", "--hash", &format!("refs/heads/{branch}")]).text().await.ok().map(Oid)
    }

    /// The inode and time of each file that git can keep a branch in. It moves one by replacing a file.
    pub fn files_of(&self, branch: &str) -> [Option<(u64, i64, i64)>; 3] {
        [&format!("refs/heads/{branch}"), "packed-refs", "reftable/tables.list"].map(|name| {
            self.git_dir.join(name).metadata().ok().map(|file| (file.ino(), file.ctime(), file.ctime_nsec()))
        })
    }

    pub async fn current_branch(&self) -> Option<String> {
        self.git().args(["branch", "--show-current"]).text().await.ok().filter(|name| !name.is_empty())
    }

    /// The base branch where conclave.toml names none.
    pub async fn default_branch(&self) -> String {
        for usual in ["main", "master"] {
            if self.tip(usual).await.is_some() {
                return usual.into();
            }
        }
        self.current_branch().await.unwrap_or_else(|| "main".into())
    }

    pub(super) async fn fetch(&self, mirror: &Mirror, refspecs: &[String]) -> Result<()> {
        let quiet = ["--quiet", "--no-tags", "--no-prune", "--no-write-fetch-head", "--no-recurse-submodules"];
        self.git().arg("fetch").args(quiet).arg(mirror.path()).args(refspecs).run().await
    }

    /// Moves Conclave's branches to these commits. A branch that holds a commit of the user's, or that is
    /// checked out, is left alone and named in the error.
    pub async fn show_branches(&self, mirror: &Mirror, branches: &[(String, Oid)]) -> Result<()> {
        let mut problems = Vec::new();
        for (branch, commit) in branches {
            let present = self.tip(branch).await;
            if present.as_ref() == Some(commit) {
                continue;
            }
            let is_ours = match present {
                Some(present) => mirror.with(move |objects| Ok(objects.has(&present))).await?,
                None => true,
            };
            let force = if is_ours && branch == BEST_BRANCH { "+" } else { "" };
            if let Err(error) = self.fetch(mirror, &[format!("{force}{commit}:refs/heads/{branch}")]).await {
                let cause = if is_ours { error.to_string() } else { "it has commits of yours; rename it".into() };
                problems.push(format!("The branch {branch} cannot be updated in your repository: {cause}"));
            }
        }
        if !problems.is_empty() {
            bail!("{}", problems.join("\n"));
        }
        Ok(())
    }

    /// Refuses a base branch that Conclave cannot work from, with the reason.
    pub(super) async fn require_base(&self, branch: &str) -> Result<()> {
        if is_conclaves(branch) {
            bail!("`{branch}` is one of Conclave's own branches. Set `base_branch` under [conclave] to one of yours.");
        }
        if self.tip("conclave").await.is_some() {
            bail!("Your branch `conclave` leaves git no room for `conclave/<lane>`. Rename it with `git branch -m`.");
        }
        if self.tip(branch).await.is_none() {
            let branches = self.git().args(["for-each-ref", "--format=%(refname:short)", "refs/heads"]);
            let branches = branches.text().await?;
            let yours: Vec<_> = branches.lines().filter(|name| !is_conclaves(name)).map(String::from).collect();
            match conclave_protocol::show::some(&yours).as_str() {
                "" => bail!("The repository has no commit yet. Commit your files first."),
                known => bail!(
                    "There is no branch `{branch}`. Make it again, or set `base_branch` under [conclave] to one of: {known}."
                ),
            }
        }
        Ok(())
    }
}

fn is_conclaves(branch: &str) -> bool {
    branch == BEST_BRANCH || branch.starts_with(&lane_branch(""))
}
