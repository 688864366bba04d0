//! A host's time is reserved ahead and charged afterwards, as a model call is.

use std::time::{Duration, Instant};

use conclave_engine::prices::Usage;
use conclave_engine::{Command, Reply, Settlement};
use conclave_protocol::{SessionId, Usd};

use crate::engine::Engine;

const SLICE: Duration = Duration::from_secs(10);

/// `usd_per_hour` is asked again for each slice.
pub async fn pay(
    engine: Engine,
    host: String,
    session: Option<SessionId>,
    usd_per_hour: impl Fn() -> f64,
    gone: impl Future,
) {
    let (mut gone, mut since) = (std::pin::pin!(gone), Instant::now());
    loop {
        let rate = usd_per_hour();
        let price = |time: Duration| Usd::from_dollars(rate * time.as_secs_f64() / 3600.0);
        let reserved = engine.send(Command::Rent { host: host.clone(), session, price: price(SLICE) }).await;
        let is_over = tokio::time::timeout(SLICE, &mut gone).await.is_ok();
        // A slice that could not be stored is charged with the next.
        if let Ok(Reply::Admitted(call)) = reserved {
            let cost = price(std::mem::replace(&mut since, Instant::now()).elapsed());
            engine
                .report(Command::Settle { call, settlement: Settlement::Counted(Usage::default(), Some(cost)) })
                .await;
        }
        if is_over {
            return;
        }
    }
}
