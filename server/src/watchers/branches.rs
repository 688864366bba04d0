//! Shows the lanes and `conclave-best` as branches in the user's repository, and pushes them.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use conclave_engine::State;
use conclave_protocol::{BEST_BRANCH, Oid, Outcome, Topic, WinId, lane_branch};

use super::base::best_commit;
use crate::hub::Hub;

const RETRY: Duration = Duration::from_secs(60);

/// All that the branches are made from.
#[derive(Clone, Default, PartialEq)]
struct Sources {
    lanes: Vec<(String, Oid)>,
    best: Option<(Oid, Vec<WinId>, Oid)>,
}

impl Sources {
    fn of(state: &State) -> Self {
        let heads =
            state.lanes.iter().filter_map(|lane| Some((lane_branch(&lane.name), lane.head.as_ref()?.commit.clone())));
        let best = state.best_tree().map(|tree| (state.run.base.commit.clone(), state.run.stack.clone(), tree.clone()));
        Self { lanes: heads.collect(), best: best.filter(|_| state.run.started_at.is_some()) }
    }
}

pub async fn run(hub: Arc<Hub>) {
    // Apart, so that a slow remote does not hold up the local branches.
    tokio::join!(keep_up(&hub, Topic::Branches), keep_up(&hub, Topic::Push));
}

/// Brings the local branches up to date before the server ends.
pub async fn show_now(hub: &Hub) {
    let state = hub.engine.state();
    if state.follows_base() {
        publish(hub, &state, Topic::Branches, &Sources::of(&state), &Sources::default()).await.ok();
    }
}

/// Pushes every branch once more, and says where the work is. It fails if any of it is not where it should be.
pub async fn push_all(hub: &Hub) -> Result<String> {
    let state = hub.engine.state();
    for lane in &state.lanes {
        if let Some(Outcome::Failed(cause)) = lane.last_end().map(|end| &end.outcome) {
            ensure!(!cause.starts_with(crate::agents::UNSAVED), "{}: {cause}", lane.name);
        }
    }
    for topic in [Topic::Branches, Topic::Push] {
        publish(hub, &state, topic, &Sources::of(&state), &Sources::default()).await?;
    }
    super::pulls::deliver(hub).await?;
    Ok(match hub.user.remote_for(&state.run.base_branch).await {
        Some(remote) if state.config.pace.push => format!("Every branch of Conclave's is pushed to {remote}."),
        Some(_) => "Nothing is pushed, as `push` under [loop] is false. The branches are in this repository.".into(),
        None => "There is no remote to push to. The branches are in this repository.".into(),
    })
}

async fn keep_up(hub: &Hub, topic: Topic) {
    // The branches of a run that is over are the user's to delete.
    let state = hub.engine.state();
    let mut done = if state.follows_base() || state.is_busy() { Sources::default() } else { Sources::of(&state) };
    loop {
        let state = hub.engine.state();
        let sources = Sources::of(&state);
        let result = publish(hub, &state, topic, &sources, &done).await;
        let failed = result.is_err();
        if !failed {
            done = sources.clone();
        }
        hub.notice(topic, result).await;
        tokio::select! {
            () = hub.engine.until(|state| (Sources::of(state) != sources).then_some(())) => {}
            () = tokio::time::sleep(RETRY), if failed => {}
        }
    }
}

async fn publish(hub: &Hub, state: &State, topic: Topic, sources: &Sources, done: &Sources) -> Result<()> {
    let mut branches: Vec<_> = sources.lanes.iter().filter(|lane| !done.lanes.contains(lane)).cloned().collect();
    if sources.best.is_some() && sources.best != done.best {
        branches.extend(best_commit(hub, state).await?.map(|commit| (BEST_BRANCH.to_owned(), commit)));
    }
    match topic {
        _ if branches.is_empty() => Ok(()),
        Topic::Push if state.config.pace.push => {
            let _pushing = hub.push_lock.lock().await;
            hub.user.push(&hub.mirror, &state.run.base_branch, &branches).await
        }
        Topic::Push => Ok(()),
        _ => {
            let _moving = hub.branch_lock.lock().await;
            hub.user.show_branches(&hub.mirror, &branches).await
        }
    }
}
