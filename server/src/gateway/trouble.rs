//! Tells a provider's limits, bad logins and outages from the errors of one request.

use axum::http::{HeaderMap, StatusCode};
use conclave_engine::Trouble;
use conclave_protocol::{LimitKind, Time};
use serde_json::Value;

use crate::{clock, secrets};

const NO_CREDIT: [&str; 7] = [
    "specified api usage limits",
    "key limit exceeded",
    "used all available credits",
    "insufficient_quota",
    "credit balance is too low",
    "insufficient balance",
    "billing_error",
];
const BAD_LOGIN: [&str; 4] =
    ["api_key_invalid", "api key not valid", "token has been revoked", "organization has been disabled"];

/// These come with 429, though no wait would help and other requests still pass.
const TOO_LARGE: [&str; 2] = ["request too large", "required for long context"];

fn says(body: &[u8], phrases: &[&str]) -> bool {
    let text = String::from_utf8_lossy(body).to_lowercase();
    phrases.iter().any(|phrase| text.contains(phrase))
}

/// The status that a CLI is given, so that it does not retry what can never pass.
pub fn true_status(status: StatusCode, body: &[u8]) -> StatusCode {
    if status == StatusCode::TOO_MANY_REQUESTS && says(body, &TOO_LARGE) { StatusCode::BAD_REQUEST } else { status }
}

pub fn of(status: StatusCode, headers: &HeaderMap, body: &[u8]) -> Option<Trouble> {
    let kind = match status.as_u16() {
        400 | 403 | 429 if says(body, &NO_CREDIT) => LimitKind::Credit,
        400 | 403 if says(body, &BAD_LOGIN) => LimitKind::Login,
        401 => LimitKind::Login,
        402 => LimitKind::Credit,
        429 => LimitKind::Rate,
        500.. => LimitKind::Outage,
        _ => return None,
    };
    let json: Value = serde_json::from_slice(body).unwrap_or_default();
    let error = &json.get(0).unwrap_or(&json)["error"];
    let message = error["message"].as_str().map_or_else(|| status.to_string(), secrets::hide);
    Some(Trouble { kind, reset: reset(headers, error), cause: message })
}

/// When the provider says that it will take calls again.
fn reset(headers: &HeaderMap, error: &Value) -> Option<Time> {
    let header = |name: &str| headers.get(name)?.to_str().ok();
    let seconds = |name: &str| header(name)?.parse::<f64>().ok();
    let details = || error["details"].as_array().into_iter().flatten();

    let subscription = seconds("anthropic-ratelimit-unified-reset")
        .filter(|_| header("anthropic-ratelimit-unified-status") == Some("rejected"));
    let at = subscription.or(error["resets_at"].as_f64()).map(|epoch| Time(0).plus_seconds(epoch));
    let date = header("retry-after")
        .and_then(|date| jiff::fmt::rfc2822::parse(date).ok())
        .map(|date| Time(date.timestamp().as_millisecond()));
    // Google's daily quotas start anew at midnight in California, which is 08:00 UTC at the latest.
    let is_daily = details().any(|detail| detail["violations"].to_string().contains("PerDay"));
    let next_day = is_daily.then(|| clock::now().plus_seconds(-8.0 * 3600.0).next_day().plus_seconds(8.0 * 3600.0));
    let delay = details().find_map(|detail| detail["retryDelay"].as_str()?.trim_end_matches('s').parse().ok());
    let after = seconds("retry-after").or(error["resets_in_seconds"].as_f64()).or(delay);
    at.or(next_day).or(date).or(after.map(|after| clock::now().plus_seconds(after)))
}
