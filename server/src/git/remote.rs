//! What goes to the user's remote.

use super::Mirror;
use super::UserRepo;
use anyhow::{Context, Result, ensure};
use conclave_protocol::{BEST_BRANCH, Oid};
use std::time::Duration;

const PUSH_LIMIT: Duration = Duration::from_secs(120);

impl UserRepo {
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
}
