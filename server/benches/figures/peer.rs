//! Writes, the live feed, the board and memory, beside vibe-kanban 0.0.71.

use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use futures_util::future::try_join_all;
use futures_util::stream::BoxStream;
use futures_util::{StreamExt, TryStreamExt};
use serde_json::{Value, json};

use crate::rig::*;

const WRITERS: usize = 10;
const WRITES: usize = 5000;
const CLIENTS: usize = 100;
const LIVE_WRITES: usize = 300;
const ROUNDS: usize = 3;

/// Its server, with an empty project.
struct Peer {
    process: Child,
    url: String,
    project: String,
}

impl Peer {
    async fn start(rig: &Rig) -> Result<Self> {
        let port = std::net::TcpListener::bind("127.0.0.1:0")?.local_addr()?.port().to_string();
        let (home, mut command) = (rig.repo.with_file_name("peer"), rig.command(tool("peer/vibe-kanban")?));
        std::fs::create_dir(&home)?;
        // With no PATH it opens no browser, and it sweeps nothing outside its own folder.
        command.env("HOME", &home).env("TMPDIR", &home).env("PATH", &home).env("DISABLE_WORKTREE_ORPHAN_CLEANUP", "1");
        let process = command
            .env("HOST", "127.0.0.1")
            .env("PORT", &port)
            .current_dir(&home)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()?;
        let mut peer = Self { process, url: format!("http://127.0.0.1:{port}/api"), project: String::new() };
        let mut info: Value = loop {
            match rig.http.get(format!("{}/info", peer.url)).send().await {
                Ok(reply) => break reply.json().await?,
                Err(_) => tokio::time::sleep(Duration::from_millis(20)).await,
            }
        };
        info["data"]["config"]["analytics_enabled"] = false.into();
        fetch(rig.http.put(format!("{}/config", peer.url)).json(&info["data"]["config"])).await?;
        let project = json!({"name": "bench", "git_repo_path": home.join("repo"), "use_existing_repo": false});
        let made: Value = rig.http.post(format!("{}/projects", peer.url)).json(&project).send().await?.json().await?;
        peer.project = made["data"]["id"].as_str().context("the peer made no project")?.into();
        Ok(peer)
    }
}

impl Drop for Peer {
    fn drop(&mut self) {
        self.process.kill().and_then(|()| self.process.wait()).ok();
    }
}

/// Conclave is side 0.
struct Both(Peer, Rig);

impl Both {
    async fn start() -> Result<Self> {
        let mut rig = Rig::new(1)?;
        rig.configure(&Rig::lane("a", "true"))?;
        rig.serve()?;
        rig.conclave("start")?;
        Ok(Self(Peer::start(&rig).await?, rig))
    }

    fn write(&self, side: usize, title: &str) -> reqwest::RequestBuilder {
        let (Self(peer, rig), text) = (self, "x".repeat(200));
        match side {
            0 => rig.act(&json!({"action": "post", "section": "results", "text": format!("{title} {text}")})),
            _ => rig
                .http
                .post(format!("{}/tasks", peer.url))
                .json(&json!({"project_id": peer.project, "title": title, "description": text})),
        }
    }

    /// The rate, and the 99th percentile.
    async fn load(&self, side: usize) -> Result<[f64; 2]> {
        let start = Instant::now();
        let writes =
            futures_util::stream::iter(0..WRITES).map(|index| fetch(self.write(side, &format!("entry {index}"))));
        let times: Vec<_> = writes.buffer_unordered(WRITERS).try_collect().await?;
        Ok([WRITES as f64 / start.elapsed().as_secs_f64(), percentile(times, 99)])
    }

    async fn list(&self, side: usize, page: &str) -> Result<f64> {
        let (Self(peer, rig), mut times) = (self, Vec::new());
        for _ in 0..100 {
            times.push(
                fetch(if side == 0 {
                    rig.get(page)
                } else {
                    rig.http.get(format!("{}/tasks?project_id={}", peer.url, peer.project))
                })
                .await?,
            );
        }
        Ok(percentile(times, 50))
    }

    async fn listen(&self, side: usize) -> Result<BoxStream<'static, Option<axum::body::Bytes>>> {
        let Self(peer, rig) = self;
        Ok(match side {
            0 => rig
                .socket(&format!("live?after={}", rig.snapshot().await?.seq))
                .await?
                .map(|it| Some(it.ok()?.into_data()))
                .boxed(),
            _ => rig.http.get(format!("{}/events", peer.url)).send().await?.bytes_stream().map(Result::ok).boxed(),
        })
    }

    /// The 99th percentile from a write to its arrival, and how many did not arrive exactly once.
    async fn fan_out(&self, side: usize) -> Result<[f64; 2]> {
        let (mark, length) =
            (regex::bytes::Regex::new(r"live-(\d+)")?, Duration::from_millis(20) * LIVE_WRITES as u32 * 2);
        let mut clients = Vec::new();
        for feed in try_join_all((0..CLIENTS).map(|_| self.listen(side))).await? {
            clients.push(tokio::spawn(
                feed.take_until(tokio::time::sleep(length)).map(|data| (Instant::now(), data)).collect::<Vec<_>>(),
            ));
        }
        let mut sent = Vec::new();
        for index in 0..LIVE_WRITES {
            sent.push(Instant::now());
            fetch(self.write(side, &format!("live-{index}"))).await?;
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
        let (mut delays, mut wrong) = (Vec::new(), 0);
        for arrivals in try_join_all(clients).await? {
            let mut counts = [0; LIVE_WRITES];
            for (at, data) in arrivals {
                for found in mark.captures_iter(&data.unwrap_or_default()) {
                    let index: usize = std::str::from_utf8(&found[1])?.parse()?;
                    counts[index] += 1;
                    delays.push((at - sent[index]).as_secs_f64() * 1000.0);
                }
            }
            wrong += counts.iter().filter(|count| **count != 1).count();
        }
        ensure!(!delays.is_empty(), "nothing arrived");
        Ok([percentile(delays, 99), wrong as f64])
    }
}

pub async fn measure() -> Result<()> {
    let mut rounds = [Vec::new(), Vec::new()];
    for _ in 0..ROUNDS {
        let (loaded, fresh) = (Both::start().await?, Both::start().await?);
        for (side, pid) in [loaded.1.pid(), loaded.0.process.id()].into_iter().enumerate() {
            let ([rate, slowest], [live, wrong]) = (loaded.load(side).await?, fresh.fan_out(side).await?);
            let (json, page) = (loaded.list(side, "/api/v1/board").await?, loaded.list(side, "/board").await?);
            rounds[side].push([rate, slowest, live, wrong, json, page, resident_mib(pid)?]);
        }
    }
    let median =
        |figure: usize| rounds.each_ref().map(|side| percentile(side.iter().map(|round| round[figure]).collect(), 50));
    report("Durable writes a second, 10 writers", median(0), 4.0..);
    report("Their p99, ms", median(1), ..=0.1);
    report("Write to 100 live clients, p99, ms", median(2), ..1.0);
    println!("Of {} arrivals, lost or doubled: {:?}", CLIENTS * LIVE_WRITES, median(3));
    report("First page of 5,000 entries as JSON, ms", median(4), ..=0.1);
    report("The same as a rendered page, ms", median(5), ..=0.1);
    report("Memory afterwards, MiB", median(6), ..=0.5);
    Ok(())
}
