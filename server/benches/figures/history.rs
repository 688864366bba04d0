//! Each interface on a small run, and on one of 100 lanes, 10,000 sessions, 5,000 wins and a million events.

use std::io::Write;
use std::process::{Command, Stdio};
use std::time::Instant;

use anyhow::{Context, Result};
use conclave_protocol::WinState;
use serde_json::json;
use sqlx::{Connection, SqliteConnection};

use crate::rig::*;

const PAGES: [&str; 12] = [
    "/",
    "/rulings",
    "/lanes",
    "/lanes/n0",
    "/board",
    "/cost",
    "/ideas",
    "/devils",
    "/work",
    "/runs",
    "/settings",
    "/api/v1/status",
];

/// A real run with one merged win, whose records are then repeated.
async fn run_of(lanes: usize, sessions: u32, wins: u32, posts: u32) -> Result<Rig> {
    let mut rig = Rig::new(10)?;
    let script =
        "[ $CONCLAVE_NAME != n0 ] || { echo 900 > cost; git commit -qam Win; conclave win 'Cache the parsed query'; }";
    let lanes: String = (0..lanes).map(|n| Rig::lane(&format!("n{n}"), script)).collect();
    rig.configure(&format!("measure = {{ command = 'sh show.sh', pattern = '\\d+' }}\n{lanes}"))?;
    rig.serve()?;
    rig.conclave("start")?;
    let is_done = |it: &conclave_protocol::Snapshot| it.lanes.iter().all(|lane| lane.last_end().is_some());
    rig.until(|it| (is_done(it) && it.wins.iter().any(|win| win.state == WinState::Proved)).then_some(())).await?;
    rig.conclave("approve 1")?;
    rig.stop()?;
    let mut database =
        SqliteConnection::connect(&format!("sqlite://{}/.git/conclave/conclave.db", rig.repo.display())).await?;
    for (kind, count) in [("session", sessions), ("win", wins), ("post", posts)] {
        let repeat = "WITH RECURSIVE last AS (SELECT * FROM records WHERE kind = ?1 ORDER BY id DESC LIMIT 1),
            more(id) AS (SELECT id + 1 FROM last UNION ALL SELECT id + 1 FROM more WHERE id < ?2)
            INSERT INTO records SELECT NULL, kind, more.id, run, lane, tag, json_set(body, '$.' || kind || '.id', more.id) FROM more, last;
            UPDATE ids SET body = json_set(body, '$.' || ?1, (SELECT max(id) FROM records WHERE kind = ?1))";
        sqlx::query(repeat).bind(kind).bind(count).execute(&mut database).await?;
    }
    database.close().await?;
    rig.serve()?;
    Ok(rig)
}

fn over_mcp(rig: &Rig, tool: &str) -> Result<()> {
    let hello =
        json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "bench", "version": "1"}});
    let mut server = rig.command(CONCLAVE).arg("mcp").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
    for message in [
        json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": hello}),
        json!({"jsonrpc": "2.0", "method": "notifications/initialized"}),
        json!({"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": {"name": tool, "arguments": {}}}),
    ] {
        writeln!(server.stdin.as_mut().context("no input")?, "{message}")?;
    }
    let replies = std::io::BufRead::lines(std::io::BufReader::new(server.stdout.take().context("no output")?));
    anyhow::ensure!(replies.take(2).last().context("no reply")??.contains("\"isError\":false"), "{tool} failed");
    Ok(server.wait().map(drop)?)
}

pub async fn measure() -> Result<()> {
    let mut rigs = [run_of(100, 10_000, 5000, 985_000).await?, run_of(3, 30, 15, 200).await?];
    for path in PAGES {
        let mut times = [Vec::new(), Vec::new()];
        for side in (0..40).map(|turn| turn % 2) {
            times[side].push(fetch(rigs[side].get(path)).await?);
        }
        report(&format!("GET {path}, large beside small, ms"), times.map(|it| percentile(it, 50)), ..=2.0);
    }
    let links = rigs[1].conclave("open --print")? + &rigs[0].conclave("open --print")?;
    let mut browser = Command::new("npm");
    browser.args("--prefix end2end test -- history --project desktop".split(' '));
    anyhow::ensure!(browser.env("PROFILE", "release").env("LINKS", links).status()?.success(), "the browser failed");
    for command in ["status", "status --json", "board", "board Results Noted", "logs n0", "cost", "runs", "ideas"] {
        report(&format!("conclave {command}, ms"), in_turn(15, |side| rigs[side].conclave(command))?, ..=2.0);
    }
    for tool in ["status", "board", "lanes"] {
        report(&format!("MCP {tool}, ms"), in_turn(15, |side| over_mcp(&rigs[side], tool))?, ..=2.0);
    }
    report("Memory, MiB", [resident_mib(rigs[0].pid())?, resident_mib(rigs[1].pid())?], ..=2.0);
    let mut times = [Vec::new(), Vec::new()];
    for side in (0..10).map(|turn| turn % 2) {
        rigs[side].stop()?;
        let start = Instant::now();
        rigs[side].serve()?;
        times[side].push(milliseconds_since(start));
    }
    report("A restart, ms", times.map(|it| percentile(it, 50)), ..=2.0);
    rigs[1] = run_of(10, 1000, 500, 98_500).await?;
    for command in ["report", "backup ../backup"] {
        report(
            &format!("conclave {command}, beside a tenth of the history, ms"),
            in_turn(1, |side| rigs[side].conclave(command))?,
            ..=12.0,
        );
    }
    Ok(())
}
