//! The command line, a new lane, the engine's share of a proof, and an idle server.

use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use conclave_protocol::{TranscriptPage, WinState};

use crate::rig::*;

pub async fn measure() -> Result<()> {
    reading_and_idling().await?;
    new_lane().await
}

pub async fn proofs() -> Result<()> {
    for files in [200, 20_000] {
        proof(files).await?;
    }
    Ok(())
}

async fn reading_and_idling() -> Result<()> {
    let mut rig = Rig::new(10)?;
    rig.configure(
        &(0..50)
            .map(|n| Rig::lane(&format!("n{n}"), "conclave board Results Tried it; conclave board Results Again"))
            .collect::<String>(),
    )?;
    rig.serve()?;
    rig.conclave("start")?;
    rig.until(|it| it.lanes.iter().all(|lane| lane.last_end().is_some()).then_some(())).await?;
    // The branches and the disk are seen to a little later.
    tokio::time::sleep(Duration::from_secs(5)).await;
    for command in ["status", "status --json", "board"] {
        let floor = || rig.run("python3", &["-c", "import argparse,json,subprocess,tomllib"]);
        let times = in_turn(40, |side| if side == 0 { rig.conclave(command) } else { floor() })?;
        report(&format!("`conclave {command}` with 50 lanes, beside Python's imports, ms"), times, ..=0.5);
    }
    let before = cpu_ms(rig.pid())?;
    tokio::time::sleep(Duration::from_secs(30)).await;
    println!("CPU of a server whose 50 lanes wait: {} ms in 30 s", cpu_ms(rig.pid())? - before);
    Ok(())
}

async fn new_lane() -> Result<()> {
    let mut rig = Rig::new(20_000)?;
    rig.configure(&(0..7).map(|n| Rig::lane(&format!("n{n}"), "true")).collect::<String>())?;
    rig.serve()?;
    let mut times = [Vec::new(), Vec::new()];
    for n in 0..7 {
        rig.conclave(&format!("start n{n}"))?;
        let session = rig.until(|it| it.lanes[n].session.clone().filter(|session| session.end.is_some())).await?;
        let page: TranscriptPage =
            rig.get(&format!("/api/v1/sessions/{}/transcript", session.id)).send().await?.json().await?;
        times[0].push(page.entries.first().context("it had no brief")?.at.seconds_since(session.started_at) * 1000.0);
        rig.sh("sync")?;
        let start = Instant::now();
        rig.sh(&format!("git worktree add -q -b w{n} ../w{n}"))?;
        times[1].push(milliseconds_since(start));
        rig.sh("sync")?;
    }
    report(
        "A new lane of 20,000 files until its brief, beside `git worktree add`, ms",
        times.map(|it| percentile(it, 50)),
        ..=1.25,
    );
    Ok(())
}

async fn proof(files: usize) -> Result<()> {
    const BENCHMARK: &str = "sleep 1; echo n=$(($(sh show.sh) + RANDOM % 5))";
    let mut rig = Rig::new(files)?;
    let lane = Rig::lane("a", "echo 800 > cost; git commit -qam Win; conclave win Win");
    rig.configure(&format!("measure = {{ command = '{BENCHMARK}', pattern = '=(.*)', margin = '1%' }}\nverify.gates = ['sh show.sh']\n{lane}"))?;
    rig.serve()?;
    rig.conclave("start")?;
    let win = rig.until(|it| it.wins.iter().find(|win| win.state == WinState::Proved).cloned()).await?;
    let runs = 2 * win.proof.comparison.context("it was not measured")?.pairs.len();
    let own = runs as f64 * in_turn(2, |_| rig.sh(BENCHMARK))?[0] / 1000.0;
    let whole = win.judged_at.unwrap_or_default().seconds_since(win.offered_at);
    report(
        &format!("The engine's seconds in a proof of {runs} runs of 1 s, in {files} files"),
        [whole - own, whole],
        ..0.05,
    );
    Ok(())
}
