//! The user's own repository. Conclave adds its branches there, and changes no setting and no hook.

use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use conclave_protocol::{BEST_BRANCH, Oid, lane_branch};

use super::{Git, Mirror};
use crate::project::Project;

const PUSH_LIMIT: Duration = Duration::from_secs(120);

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

    /// Where the base branch is pushed, if there is such a place.
    pub async fn remote_for(&self, base_branch: &str) -> Option<String> {
        for key in
            [&format!("branch.{base_branch}.pushRemote"), "remote.pushDefault", &format!("branch.{base_branch}.remote")]
        {
            if let Some(remote) = self.setting(&[key]).await.filter(|name| name != ".") {
                return Some(remote);
            }
        }
        let remotes = self.git().arg("remote").text().await.ok()?;
        remotes.lines().find(|name| *name == "origin").or(remotes.lines().next()).map(String::from)
    }

    pub async fn push(&self, mirror: &Mirror, base_branch: &str, branches: &[(String, Oid)]) -> Result<()> {
        let Some(remote) = &self.remote_for(base_branch).await else { return Ok(()) };
        self.fetch(mirror, &branches.iter().map(|(_, commit)| commit.to_string()).collect::<Vec<_>>()).await?;
        let push = async {
            let there = self.remote_tip(remote, BEST_BRANCH).await?;
            // `conclave-best` is rebuilt, so it may replace a commit of Conclave's own, and no other.
            let lease = format!("--force-with-lease={BEST_BRANCH}:{there}");
            let is_ours = mirror.with(move |objects| Ok(objects.has(&there))).await?;
            let refspecs: Vec<_> =
                branches.iter().map(|(branch, commit)| format!("{commit}:refs/heads/{branch}")).collect();
            self.push_to(remote, is_ours.then_some(lease), refspecs).await
        };
        push.await.with_context(|| format!("Conclave's branches are not pushed to {remote}"))
    }

    /// Points a delivery's branch at a commit, here and on the remote. It is rebuilt with the stack, so it may replace
    /// a commit of Conclave's own, and no other.
    pub async fn publish(&self, mirror: &Mirror, branch: &str, commit: &Oid, remote: Option<&str>) -> Result<()> {
        let is_ours = async |there: Oid| {
            Ok::<_, anyhow::Error>(there.0.is_empty() || mirror.with(move |objects| Ok(objects.has(&there))).await?)
        };
        let here = self.tip(branch).await.unwrap_or_default();
        if here != *commit {
            ensure!(is_ours(here).await?, "{branch} has commits of yours, so it cannot follow the stack. Rename it.");
            self.fetch(mirror, &[format!("+{commit}:refs/heads/{branch}")]).await?;
        }
        let Some(remote) = remote else { return Ok(()) };
        let there = self.remote_tip(remote, branch).await?;
        if there != *commit {
            ensure!(
                is_ours(there.clone()).await?,
                "Somebody has pushed to {branch} on {remote}, so it cannot follow the stack."
            );
            self.push_to(
                remote,
                Some(format!("--force-with-lease={branch}:{there}")),
                [format!("{commit}:refs/heads/{branch}")],
            )
            .await?;
        }
        Ok(())
    }

    pub async fn push_url(&self, remote: &str) -> Result<String> {
        self.git().args(["remote", "get-url", "--push", "--", remote]).text().await
    }

    pub async fn remote_has(&self, remote: &str, branch: &str, commit: &Oid) -> Result<bool> {
        let there = self.remote_tip(remote, branch).await?;
        Ok(self.git().args(["merge-base", "--is-ancestor", &commit.0, &there.0]).run().await.is_ok())
    }

    /// Moves a branch of the remote forward, and never sideways.
    pub async fn advance(&self, remote: &str, branch: &str, commit: &Oid) -> Result<()> {
        let pushed = self.push_to(remote, None, [format!("{commit}:refs/heads/{branch}")]).await;
        pushed.with_context(|| {
            format!("It is merged here, but {branch} on {remote} did not take it. Merge its pull request there")
        })
    }

    /// Empty where it has no such branch.
    async fn remote_tip(&self, remote: &str, branch: &str) -> Result<Oid> {
        let listed = self
            .git()
            .args(["ls-remote", "--", remote, &format!("refs/heads/{branch}")])
            .limit(PUSH_LIMIT)
            .text()
            .await?;
        Ok(Oid(listed.split('\t').next().unwrap_or_default().into()))
    }

    async fn push_to(
        &self,
        remote: &str,
        lease: Option<String>,
        refspecs: impl IntoIterator<Item = String>,
    ) -> Result<()> {
        let push = self.git().args(["push", "--quiet", "--no-follow-tags", "--recurse-submodules=no"]);
        push.args(lease).args(["--", remote]).args(refspecs).limit(PUSH_LIMIT).run().await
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
