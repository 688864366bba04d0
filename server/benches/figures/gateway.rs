//! What the gateway adds to a model call.

use std::net::Ipv4Addr;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use axum::body::Body;
use axum::serve::ListenerExt;
use futures_util::future::try_join_all;
use futures_util::{StreamExt, stream};
use serde_json::json;

use crate::rig::Rig;

const STREAMS: usize = 50;
const CALLS_A_STREAM: usize = 20;
const ROUNDS: usize = 5;
const PIECES: u32 = 10;
const REPLY_TIME: Duration = Duration::from_millis(100);

pub async fn measure() -> Result<()> {
    let provider = start_provider().await?;
    let mut rig = Rig::new(1)?;
    rig.configure(&format!(
        "budget.usd = 100000\nproviders.p = {{ kind = 'anthropic', base_url = '{provider}' }}\n{}provider = 'p'",
        Rig::lane("a", "conclave board Claims $CONCLAVE_TOKEN; sleep 600")
    ))?;
    rig.serve()?;
    rig.conclave("start")?;
    let claim = rig.until(|it| it.posts.iter().find(|post| post.sender == "a").cloned()).await.context("no token")?;
    for request_bytes in [1_000, 200_000] {
        compare(&provider, &format!("{}/gateway", rig.url), &claim.text, request_bytes).await?;
    }
    Ok(())
}

/// Streams each reply in pieces, over [`REPLY_TIME`].
async fn start_provider() -> Result<String> {
    let reply = async |_request: axum::body::Bytes| {
        let started = tokio::time::Instant::now();
        Body::from_stream(stream::iter(1..=PIECES).then(move |piece| async move {
            tokio::time::sleep_until(started + REPLY_TIME * piece / PIECES).await;
            let usage = json!({"type": "message_delta", "usage": {"input_tokens": 1000, "output_tokens": 100}});
            let event = if piece == PIECES {
                usage
            } else {
                json!({"type": "content_block_delta", "delta": {"text": "word ".repeat(10)}})
            };
            anyhow::Ok(format!("data: {event}\n\n"))
        }))
    };
    let listener = tokio::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let url = format!("http://{}", listener.local_addr()?);
    tokio::spawn(
        axum::serve(listener.tap_io(|stream| drop(stream.set_nodelay(true))), axum::Router::new().fallback(reply))
            .into_future(),
    );
    Ok(url)
}

async fn compare(direct: &str, gateway: &str, token: &str, request_bytes: usize) -> Result<()> {
    let http = reqwest::Client::builder().no_proxy().build()?;
    let message = json!({"role": "user", "content": "x".repeat(request_bytes)});
    let body = axum::body::Bytes::from(
        json!({"model": "claude-sonnet-4-5", "max_tokens": 1000, "stream": true, "messages": [message]}).to_string(),
    );
    let one_stream = async |url: &str, index: usize| {
        // Spread over one reply's time, as seats do not call in step.
        tokio::time::sleep(REPLY_TIME * index as u32 / STREAMS as u32).await;
        let mut times = Vec::new();
        for _ in 0..CALLS_A_STREAM {
            let started = Instant::now();
            let request = http.post(format!("{url}/v1/messages")).header("x-api-key", token).body(body.clone());
            request.send().await?.error_for_status()?.bytes().await?;
            times.push(started.elapsed().as_secs_f64() * 1000.0);
        }
        anyhow::Ok(times)
    };
    let mut sides = [(direct, Vec::new()), (gateway, Vec::new())];
    for _ in 0..ROUNDS {
        for (url, times) in &mut sides {
            times.extend(try_join_all((0..STREAMS).map(|index| one_stream(url, index))).await?.concat());
        }
    }
    let [direct, through] = sides.map(|(_, mut times)| {
        times.sort_by(f64::total_cmp);
        [times[times.len() / 2], times[times.len() * 99 / 100]]
    });
    for (index, name) in ["median", "p99"].into_iter().enumerate() {
        let (direct, through) = (direct[index], through[index]);
        let added = (through / direct - 1.0) * 100.0;
        println!(
            "{STREAMS} streams, {} kB requests, {name}: direct {direct:.1} ms, gateway {through:.1} ms (+{added:.1}%)",
            request_bytes / 1000
        );
    }
    Ok(())
}
