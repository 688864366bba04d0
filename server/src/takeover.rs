//! Takes over the worktrees that conclave-team left in `.conclave/`. What is uncommitted in one becomes a commit of
//! its branch, from which the lane then starts. The folder stays, with its ignored files.
//!
//! Git runs there outside the sandbox, which gives nothing away: the agents that wrote there had none.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use conclave_protocol::lane_branch;

use crate::git::Git;
use crate::hub::Hub;

/// The branch is pushed, so these stay in the folder even where nothing ignores them.
const SECRETS: [&str; 4] = [":(exclude,glob)**/.env*", ":(exclude)*.pem", ":(exclude)*.key", ":(exclude)*.p12"];
const MESSAGE: &str = "Keep what was uncommitted in the lane's worktree";

pub async fn worktrees(hub: &Hub) -> Result<()> {
    let folder = hub.project.root.join(".conclave");
    for entry in fs::read_dir(folder.join("worktrees")).into_iter().flatten().flatten() {
        let (lane, worktree) = (entry.file_name().to_string_lossy().into_owned(), entry.path());
        let done = folder.join(format!("worktrees/{lane}.taken-over"));
        if done.exists() || !worktree.join(".git").is_file() {
            continue;
        }
        let pid = fs::read_to_string(folder.join(format!("run/{lane}.pid"))).unwrap_or_default();
        let command =
            fs::read(format!("/proc/{}/cmdline", pid.trim().parse::<u32>().unwrap_or_default())).unwrap_or_default();
        ensure!(
            !["conclave", "loop"].iter().all(|word| String::from_utf8_lossy(&command).contains(word)),
            "conclave-team's loop for `{lane}` still runs, as process {}. End it first.",
            pid.trim()
        );
        let kept = keep_work(hub, &worktree, &lane_branch(&lane)).await;
        kept.with_context(|| {
            format!("{} cannot be taken over. Mend what git says, or move it away", worktree.display())
        })?;
        fs::write(done, "")?;
    }
    Ok(())
}

async fn keep_work(hub: &Hub, worktree: &Path, branch: &str) -> Result<()> {
    let identity = hub.user.identity().await;
    let settings = [
        format!("user.name={}", identity.name),
        format!("user.email={}", identity.email),
        "core.hooksPath=/dev/null".into(),
    ];
    let git =
        |args: &[&str]| Git::at(worktree).args(settings.iter().flat_map(|setting| ["-c", setting])).args(args).text();
    let head = git(&["rev-parse", "HEAD"]).await?;
    let mut tip = hub.user.tip(branch).await.map_or(head.clone(), |tip| tip.0);
    // What is staged can differ from both the commit and the files. In a conflict there is no such tree.
    let staged = git(&["write-tree"]).await.ok();
    git(&["add", "--update"]).await?;
    git(&[&["add", "--all", "--", "."], &SECRETS[..]].concat()).await?;
    if head != tip {
        // What the branch has changed, and the worktree has yet to reach, stays as the branch has it.
        let fork = git(&["merge-base", &head, &tip]).await?;
        let here = git(&["diff-index", "-z", "--name-only", "--cached", &fork]).await?;
        let there = git(&["diff-tree", "-r", "-z", "--name-only", &fork, &tip]).await?;
        for path in there.split_terminator('\0').filter(|path| !here.split('\0').any(|own| own == *path)) {
            git(&["--literal-pathspecs", "reset", "--quiet", &tip, "--", path]).await?;
        }
    }
    // In the middle of a rebase, HEAD is not on the branch.
    let mut other = Some(head.as_str()).filter(|head| *head != tip);
    for tree in staged.into_iter().chain([git(&["write-tree"]).await?]) {
        if other.is_some() || tree != git(&["rev-parse", &format!("{tip}^{{tree}}")]).await? {
            let parents = [Some(tip.as_str()), other.take()].into_iter().flatten().flat_map(|parent| ["-p", parent]);
            tip = git(&["commit-tree", "--no-gpg-sign", "-m", MESSAGE, &tree]
                .into_iter()
                .chain(parents)
                .collect::<Vec<_>>())
            .await?;
        }
    }
    git(&["update-ref", &format!("refs/heads/{branch}"), &tip]).await?;
    // Git would not move a branch that is checked out, or being rebased.
    git(&["rebase", "--quit"]).await.ok();
    git(&["update-ref", "--no-deref", "HEAD", &tip]).await.map(drop)
}
