//! Keeps the clones of lanes that rest, and old transcripts, within `keep_gb`. The mirror has every commit, and stays.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant, SystemTime};

use anyhow::Result;
use conclave_engine::State;
use conclave_protocol::{Lane, Oid, Phase, SessionId};
use futures_util::FutureExt;

use crate::hub::Hub;
use crate::locks;
use crate::sandbox::{self, Place};

/// So that walking large clones takes a small share of the time. Clearing them earns no rest, or the disk could fill meanwhile.
const REST_FACTOR: u32 = 200;
const LEAST_REST: Duration = Duration::from_secs(1);
const MOST_REST: Duration = Duration::from_secs(1800);

pub async fn run(hub: Arc<Hub>) {
    let facts = |state: &State| (state.ids.session, state.lanes.iter().filter(|lane| rests(state, lane)).count());
    let mut rest = LEAST_REST;
    loop {
        tokio::time::sleep(rest).await;
        let (state, started) = (hub.engine.state(), Instant::now());
        let clearing = sweep(&hub, &state)
            .await
            .inspect_err(|error| tracing::warn!("cannot clear old clones and transcripts: {error:#}"))
            .unwrap_or_default();
        rest = (REST_FACTOR * (started.elapsed() - clearing)).clamp(LEAST_REST, MOST_REST);
        hub.engine.until(|now| (facts(now) != facts(&state)).then_some(())).await;
    }
}

fn rests(state: &State, lane: &Lane) -> bool {
    let is_done = lane.pause.is_some() || lane.piece.as_ref().is_some_and(|piece| piece.state.is_settled());
    lane.running().is_none() && (is_done || state.run.phase != Phase::Running)
}

/// It follows no link.
fn size(path: &Path) -> u64 {
    let Ok(file) = path.symlink_metadata() else { return 0 };
    let inside = file.is_dir().then(|| fs::read_dir(path).ok()).flatten().into_iter().flatten().flatten();
    512 * file.blocks() + inside.map(|entry| size(&entry.path())).sum::<u64>()
}

/// Those of a folder's entries that are wanted, each with its size, the oldest first.
async fn old_in(folder: PathBuf, is_wanted: impl Fn(&str) -> bool + Send + 'static) -> Result<Vec<(PathBuf, u64)>> {
    let walk = move || {
        let all = fs::read_dir(folder).into_iter().flatten().flatten();
        let mut wanted: Vec<_> = all.filter(|entry| is_wanted(&entry.file_name().to_string_lossy())).collect();
        wanted.sort_by_cached_key(|entry| {
            entry.metadata().and_then(|file| file.modified()).unwrap_or(SystemTime::UNIX_EPOCH)
        });
        wanted.iter().map(|entry| (entry.path(), size(&entry.path()))).collect()
    };
    Ok(tokio::task::spawn_blocking(walk).await?)
}

/// Returns the time that went on clones which it made smaller.
async fn sweep(hub: &Hub, state: &Arc<State>) -> Result<Duration> {
    let (for_clones, for_logs) = (state.clone(), state.clone());
    let is_old = move |name: &str| {
        let id = name.strip_suffix(".jsonl").and_then(|id| id.parse().ok()).map(SessionId);
        id.is_some_and(|id| id <= for_logs.ids.session && for_logs.session(id).is_none())
    };
    let clones = old_in(hub.sandbox.places().join("lanes"), move |name| {
        for_clones.lane(name).is_none_or(|lane| rests(&for_clones, lane))
    })
    .await?;
    let transcripts = old_in(hub.project.private.join("transcripts"), is_old).await?;
    let allowance = (state.config.pace.keep_gb * 1e9) as u64;
    let mut of_transcripts: u64 = transcripts.iter().map(|(_, size)| size).sum();
    let mut of_clones: u64 = clones.iter().map(|(_, size)| size).sum();
    let mut clearing = Duration::ZERO;
    for (clone, before) in clones {
        if of_clones + of_transcripts > allowance {
            let started = Instant::now();
            tidy(hub, &clone)
                .await
                .inspect_err(|error| tracing::warn!("cannot clear {}: {error:#}", clone.display()))
                .ok();
            let freed = before.saturating_sub(tokio::task::spawn_blocking(move || size(&clone)).await?);
            of_clones -= freed;
            if freed > 0 {
                clearing += started.elapsed();
            }
        }
    }
    // Clones that must stay do not crowd out all of the transcripts.
    for (transcript, size) in transcripts {
        if of_transcripts > allowance.saturating_sub(of_clones).max(allowance / 10) {
            fs::remove_file(transcript)?;
            of_transcripts -= size;
        }
    }
    Ok(clearing)
}

/// Its caches and ignored files go. The rest goes only if the mirror has all of it.
async fn tidy(hub: &Hub, clone: &Path) -> Result<()> {
    let name = clone.file_name().unwrap_or_default().to_string_lossy();
    let Some(_unused) = hub.locks.take(&locks::of_clone(&name)).now_or_never() else { return Ok(()) };
    let place = Place::here(clone.into());
    let head = Oid(String::from_utf8_lossy(&hub.sandbox.git(&place, &["tidy", ""], false).await?).trim().into());
    let is_spare = !head.0.is_empty() && hub.mirror.with(move |objects| Ok(objects.has(&head))).await?;
    sandbox::remove(&if is_spare { place.path.clone() } else { place.cache() }).await;
    Ok(())
}
