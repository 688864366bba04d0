//! `$LANES` or 100 lanes print 10 lines a second each, each to a client of its own, for `$MINUTES` or an hour.

use std::time::Duration;

use anyhow::{Result, ensure};
use conclave_protocol::{EntryKind, TranscriptPage};
use futures_util::StreamExt;
use futures_util::future::try_join_all;

use crate::rig::*;

fn setting(name: &str, usual: u64) -> u64 {
    std::env::var(name).ok().and_then(|value| value.parse().ok()).unwrap_or(usual)
}

pub async fn measure() -> Result<()> {
    let (lanes, minutes) = (setting("LANES", 100), setting("MINUTES", 60));
    let (mut rig, lines) = (Rig::new(10)?, minutes * 600);
    // Reading a pipe that stays empty is a sleep with no process of its own.
    let script = format!(
        "exec 3<> <(:); for ((n = 1; n <= {lines}; n++)); do echo $n of the lines that this agent prints; read -t 0.1 -u 3; done; true"
    );
    rig.configure(&(0..lanes).map(|n| Rig::lane(&format!("n{n}"), &script)).collect::<String>())?;
    rig.serve()?;
    rig.conclave("start")?;
    let snapshot = rig.snapshot().await?;
    let mut clients = Vec::new();
    for session in snapshot.lanes.iter().filter_map(|lane| lane.running()) {
        // Each has the two sockets of a lane's page.
        tokio::spawn(rig.socket(&format!("live?after={}", snapshot.seq)).await?.count());
        let mut transcript = rig.socket(&format!("sessions/{}/live?after=0", session.id)).await?;
        clients.push(tokio::spawn(async move {
            let mut seen = 0;
            while let Some(Ok(message)) = transcript.next().await.filter(|it| it.as_ref().is_ok_and(|it| it.is_text()))
            {
                for entry in serde_json::from_slice::<TranscriptPage>(&message.into_data())?.entries {
                    seen += u64::from(entry.kind == EntryKind::Output);
                    ensure!(
                        entry.kind != EntryKind::Output || entry.text.starts_with(&format!("{seen} ")),
                        "line {seen} is lost"
                    );
                }
            }
            Ok(seen)
        }));
    }
    for tenth in 1..=10 {
        let (seconds, before) = (minutes * 6, cpu_ms(rig.pid())?);
        tokio::time::sleep(Duration::from_secs(seconds)).await;
        let percent = (cpu_ms(rig.pid())? - before) / seconds / 10;
        println!("After {} s: {:.1} MiB, {percent}% of a core", tenth * seconds, resident_mib(rig.pid())?);
    }
    let seen = try_join_all(clients).await?.into_iter().sum::<Result<u64>>()?;
    println!("{seen} of {} lines arrived, each once and in order", lines * lanes);
    Ok(())
}
