//! `conclave cost`.

use super::source::read_store;
use super::terminal::{say, say_json, table};
use crate::{clock, cost};
use anyhow::Result;
use conclave_protocol::*;
use futures_util::TryStreamExt;
use std::io::Write;

pub async fn cost(json: bool, csv: bool) -> Result<()> {
    let store = read_store().await?;
    let snapshot = store.snapshot().await?;
    let (run, now) = (&snapshot.run, clock::now());
    if csv {
        return cost::csv(store, run.id).try_for_each(async |rows| Ok(std::io::stdout().write_all(&rows)?)).await;
    }
    let cost = store.cost(run.id).await?;
    if json {
        let shares = |shares: &[Share]| -> Vec<_> {
            shares.iter().map(|it| serde_json::json!({"name": it.name, "usd": it.usd.dollars(), "calls": it.calls, "tokens": it.tokens})).collect()
        };
        let cuts: serde_json::Map<_, _> =
            cost.cuts().map(|(name, cut)| (name.to_lowercase(), shares(cut).into())).into_iter().collect();
        return say_json(&cuts);
    }
    say(format!(
        "Spent {}, of which {} is estimated. The budget is {}.",
        run.spent.total,
        run.spent.estimated,
        run.budget.describe()
    ));
    if let Some(rate) = cost.burn_rate(run, now) {
        let end =
            cost.runs_out(run, now).map(|at| format!(", which lasts {} more", show::duration(at.seconds_since(now))));
        say(format!("It burns {} an hour{}.", Usd::from_dollars(rate), end.unwrap_or_default()));
    }
    if let Some((percent, price)) = snapshot.price_of_a_percent() {
        say(format!("Each of the {} percent proved has cost {price}.", show::number(percent)));
    }
    for (name, shares) in cost.cuts().into_iter().filter(|(_, shares)| !shares.is_empty()) {
        say(format!("\n{name}"));
        table(
            &shares
                .iter()
                .map(|it| [show::one_line(&it.name), it.usd.to_string(), show::count(it.calls as usize, "call")])
                .collect::<Vec<_>>(),
        );
    }
    Ok(())
}
