//! The ledger of model calls, and its sums.

use std::collections::BTreeMap;

use anyhow::Result;
use conclave_engine::Call;
use conclave_protocol::{CallId, Cost, RunId, Share, Time, Usd};
use sqlx::SqliteConnection;
use sqlx::types::Json;

use super::Store;

const PAGE: u32 = 1000;

pub(super) async fn store(connection: &mut SqliteConnection, calls: &[Call]) -> Result<()> {
    if calls.is_empty() {
        return Ok(());
    }
    // One statement for all, since the gateway's callers wait for this commit.
    let insert = "INSERT OR REPLACE INTO calls
        SELECT value ->> 'id', value ->> 'run', value ->> 'charged' IS NULL, value FROM json_each(?)";
    sqlx::query(insert).bind(Json(calls)).execute(&mut *connection).await?;

    let charged =
        calls.iter().filter(|call| call.charged.is_some_and(|cost| cost > Usd(0) || call.usage != Default::default()));
    let rows = charged.map(|call| {
        let (hour, tokens) =
            (call.at.0 - call.at.0.rem_euclid(3_600_000), call.usage.prompt().saturating_add(call.usage.output));
        // SQLite's sums fail beyond 63 bits, which only a made-up output limit can reach.
        let bounded = |amount: u64| amount.min(1 << 50);
        (
            call.run,
            hour,
            &call.seat,
            call.task.role(),
            &call.model,
            call.basis.words(),
            call.charged.map(|it| bounded(it.0)),
            bounded(tokens),
        )
    });
    let rows: Vec<_> = rows.collect();
    if !rows.is_empty() {
        let add = "INSERT INTO spend
            SELECT value ->> 0, value ->> 1, value ->> 2, value ->> 3, value ->> 4, value ->> 5, value ->> 6, 1, value ->> 7
            FROM json_each(?) WHERE true
            ON CONFLICT DO UPDATE SET cost = cost + excluded.cost, calls = calls + 1, tokens = tokens + excluded.tokens";
        sqlx::query(add).bind(Json(rows)).execute(connection).await?;
    }
    Ok(())
}

impl Store {
    pub async fn cost(&self, run: RunId) -> Result<Cost> {
        let sums = "SELECT seat, role, model, basis, sum(cost), sum(calls), sum(tokens) FROM spend WHERE run = ? GROUP BY 1, 2, 3, 4";
        type Row = (String, String, String, String, i64, i64, i64);
        let rows: Vec<Row> = sqlx::query_as(sums).bind(run.0).fetch_all(&self.readers).await?;
        let by = |key: fn(&Row) -> &String| {
            let mut shares = BTreeMap::new();
            for row in &rows {
                let share = shares.entry(key(row)).or_insert(Share {
                    name: key(row).clone(),
                    usd: Usd(0),
                    calls: 0,
                    tokens: 0,
                });
                share.usd += Usd(row.4 as u64);
                (share.calls, share.tokens) = (share.calls + row.5 as u64, (share.tokens + row.6 as u64).min(1 << 50));
            }
            let mut shares: Vec<_> = shares.into_values().collect();
            shares.sort_by_key(|share| std::cmp::Reverse(share.usd));
            shares
        };
        let hours = sqlx::query_as("SELECT hour, sum(cost) FROM spend WHERE run = ? GROUP BY 1 ORDER BY 1").bind(run.0);
        let hours: Vec<(i64, i64)> = hours.fetch_all(&self.readers).await?;
        Ok(Cost {
            by_lane: by(|row| &row.0),
            by_role: by(|row| &row.1),
            by_model: by(|row| &row.2),
            by_basis: by(|row| &row.3),
            by_hour: hours.into_iter().map(|(hour, cost)| (Time(hour), Usd(cost as u64))).collect(),
        })
    }

    /// The next page of a run's charged calls.
    pub async fn calls_after(&self, run: RunId, after: CallId) -> Result<Vec<Call>> {
        let query =
            sqlx::query_scalar("SELECT body FROM calls WHERE run = ? AND id > ? AND NOT open ORDER BY id LIMIT ?");
        let calls: Vec<Json<Call>> = query.bind(run.0).bind(after.0).bind(PAGE).fetch_all(&self.readers).await?;
        Ok(calls.into_iter().map(|call| call.0).collect())
    }
}
