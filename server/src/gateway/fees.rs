//! What a call costs beyond the tokens that its reply counts at the top: searches, side passes and dearer tiers.

use std::collections::BTreeMap;

use conclave_engine::prices::{self, Price, Usage};
use conclave_protocol::Usd;
use serde_json::Value;

use super::Protocol;

/// Gemini 2.5 charges for each prompt that searches, and Gemini 3 for each query. The dearer counts.
const GEMINI_SEARCH: (Usd, Usd) = (Usd(35_000_000), Usd(14_000_000));

pub type Prices = BTreeMap<String, Price>;

/// How many times the list price a call costs, by its `speed`, `service_tier` and `inference_geo`.
pub fn markup(protocol: Protocol, model: &str, [speed, tier, place]: [Option<&str>; 3]) -> f64 {
    let is_an_early_opus = ["opus-4-6", "opus-4-7"].iter().any(|name| model.contains(name));
    let haste = match (protocol, speed, tier) {
        (Protocol::Messages, Some("fast"), _) if is_an_early_opus => 6.0,
        (Protocol::Messages, Some("fast"), _) => 2.0,
        // Anthropic's priority is capacity that is bought ahead.
        (Protocol::Messages, ..) => 1.0,
        (_, _, Some("priority" | "fast")) => 2.0,
        (_, _, Some("ultrafast")) => 6.0,
        _ => 1.0,
    };
    haste * if place == Some("us") { 1.1 } else { 1.0 }
}

pub fn surcharge(cost: Usd, markup: f64) -> Usd {
    Usd::from_dollars(cost.dollars() * (markup - 1.0))
}

/// A reply's events repeat these, so each is the most that any has said.
#[derive(Default)]
pub struct Fees {
    searches: Usd,
    /// Anthropic lists a compaction, an adviser's answer or a fallback model's only among its `iterations`.
    passes: Usd,
    markup: f64,
}

impl Fees {
    /// `reply` is an event's message or response, and `counts` the usage in that.
    pub fn read(&mut self, protocol: Protocol, model: &str, prices: &Prices, reply: &Value, counts: &Value) {
        let terms = [&counts["speed"], &reply["service_tier"], &counts["inference_geo"]].map(Value::as_str);
        self.markup = self.markup.max(markup(protocol, model, terms));
        let cost =
            |pass: &Value| prices::of(pass["model"].as_str().unwrap_or(model), prices).0.cost(&protocol.usage(pass));
        self.passes = self.passes.max(items(&counts["iterations"]).map(cost).fold(Usd(0), |sum, cost| sum + cost));
        self.searches = self.searches.max(searches(protocol, reply, counts));
    }

    pub fn beyond(&self, price: Price, tokens: &Usage) -> Usd {
        let counted = price.cost(tokens);
        (self.passes - counted) + surcharge(self.passes.max(counted), self.markup) + self.searches
    }
}

fn searches(protocol: Protocol, reply: &Value, counts: &Value) -> Usd {
    match protocol {
        Protocol::Messages | Protocol::Chat => {
            prices::searches(counts["server_tool_use"]["web_search_requests"].as_u64().unwrap_or(0))
        }
        Protocol::Responses => {
            let only_reads =
                |item: &Value| ["open_page", "find_in_page"].iter().any(|it| item["action"]["type"] == *it);
            let calls = items(&reply["output"]).filter(|item| item["type"] == "web_search_call" && !only_reads(item));
            prices::searches(calls.count() as u64)
        }
        Protocol::Gemini => {
            let queries =
                items(&reply["candidates"]).flat_map(|it| items(&it["groundingMetadata"]["webSearchQueries"]));
            match queries.count() as u64 {
                0 => Usd(0),
                count => GEMINI_SEARCH.0.max(Usd(GEMINI_SEARCH.1.0 * count)),
            }
        }
    }
}

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
