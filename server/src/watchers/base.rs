//! Follows the base branch, and moves it when the Pope has approved.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use conclave_engine::{Command, Finding, State};
use conclave_protocol::{Oid, Topic, Win, WinId};

use crate::hub::Hub;

const POLL: Duration = Duration::from_secs(2);

pub async fn run(hub: Arc<Hub>) {
    let mut settled = None;
    loop {
        let known = |state: &State| (state.run.base_branch.clone(), state.run.base.commit.clone());
        let (branch, commit) = hub.engine.until(|state| state.follows_base().then(|| known(state))).await;
        let signs = Some((hub.user.files_of(&branch), branch, commit));
        if signs != settled {
            let seen = look(&hub, &hub.base_lock.lock().await).await;
            settled = signs.filter(|_| seen.is_ok());
            hub.notice(Topic::Base, seen.map(drop)).await;
        }
        tokio::time::sleep(POLL).await;
    }
}

/// Tells the engine where the base branch is, and which wins it has come to hold.
async fn look(hub: &Hub, _lock: &tokio::sync::MutexGuard<'_, ()>) -> Result<Oid> {
    let state = hub.engine.state();
    let (branch, known) = (state.run.base_branch.clone(), state.run.base.commit.clone());
    if hub.user.tip(&branch).await.as_ref() == Some(&known) {
        return Ok(known);
    }
    let base = hub.mirror.fetch_base(&hub.user, &branch).await.context("The base branch cannot be read")?;
    let (commit, stack): (_, Vec<Win>) =
        (base.commit.clone(), state.stack().chain(state.reverting()).cloned().collect());
    let tip = commit.clone();
    let landed = hub.mirror.with(move |objects| objects.landed(&known, &tip, &stack)).await?;
    hub.engine.report(Command::BaseSeen { branch, base, landed }).await;
    Ok(commit)
}

pub async fn merge(hub: &Hub, state: &State, base: &Oid, wins: &[WinId]) -> Result<Finding> {
    land(hub, base, &stack_commits(hub, state).await?[..wins.len()]).await
}

pub async fn revert(hub: &Hub, win: &Win, base: &Oid, tree: &Oid) -> Result<Finding> {
    let (win, parent, tree) = (win.clone(), base.clone(), tree.clone());
    land(hub, base, &[hub.mirror.with(move |objects| objects.revert(&win, &parent, &tree)).await?]).await
}

async fn land(hub: &Hub, base: &Oid, commits: &[Oid]) -> Result<Finding> {
    let lock = hub.base_lock.lock().await;
    // Where the base has moved, the engine checks again and then asks again.
    if look(hub, &lock).await? == *base {
        let landed = hub.user.land(&hub.mirror, &hub.engine.state().run.base_branch, base, commits).await;
        look(hub, &lock).await?;
        landed?;
    }
    Ok(Finding::MergeTried)
}

/// The commits of `conclave-best` above the base. The stack must be green.
pub async fn stack_commits(hub: &Hub, state: &State) -> Result<Vec<Oid>> {
    let base = state.run.base.commit.clone();
    let stack: Vec<Win> = state.stack().cloned().collect();
    hub.mirror.with(move |objects| objects.stack(&base, &stack)).await
}

/// The tip of `conclave-best`, unless the stack is being rebuilt.
pub async fn best_commit(hub: &Hub, state: &State) -> Result<Option<Oid>> {
    if state.best_tree().is_none() {
        return Ok(None);
    }
    Ok(stack_commits(hub, state).await?.pop().or_else(|| Some(state.run.base.commit.clone())))
}
