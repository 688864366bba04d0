//! Follows the files of `.conclave/` that people change: the board, and the flags that pause lanes.

use std::sync::Arc;
use std::time::{Duration, Instant};

use conclave_engine::Command;
use conclave_protocol::{Pause, Phase};

use crate::coord;
use crate::hub::Hub;
use crate::project::Project;

const POLL: Duration = Duration::from_millis(500);
const REST: Duration = Duration::from_millis(50);

pub async fn run(hub: Arc<Hub>) {
    let mut states = hub.engine.watch();
    loop {
        let has_changed = tokio::time::timeout(POLL, states.changed()).await.is_ok();
        let started = Instant::now();
        if has_changed || hub.coord.lock().await.has_work(&hub.project) {
            coord::sync(&hub).await;
        }
        obey_stop_flags(&hub).await;
        crate::drive::notice_a_removed_gate(&hub).await;
        // So that a long, busy board takes a small share of the time.
        tokio::time::sleep(REST + 20 * started.elapsed().min(POLL / 5)).await;
    }
}

fn stop_flag(project: &Project, lane: Option<&str>) -> std::path::PathBuf {
    project.root.join(".conclave").join(lane.map_or("STOP".into(), |lane| format!("STOP-{lane}")))
}

async fn obey_stop_flags(hub: &Hub) {
    let state = hub.engine.state();
    let is_flagged = |lane: &str| [None, Some(lane)].into_iter().any(|lane| stop_flag(&hub.project, lane).exists());
    let may_work = state
        .lanes
        .iter()
        .filter(|lane| state.run.phase == Phase::Running && matches!(lane.pause, None | Some(Pause::Idle)));
    let lanes: Vec<_> = may_work.map(|lane| lane.name.clone()).filter(|name| is_flagged(name)).collect();
    if !lanes.is_empty() {
        hub.engine.send(Command::Pause { lanes, now: false }).await.ok();
    }
}

pub fn remove_stop_flags<'a>(project: &Project, lanes: impl Iterator<Item = &'a str>) {
    for lane in lanes.map(Some).chain([None]) {
        std::fs::remove_file(stop_flag(project, lane)).ok();
    }
}
