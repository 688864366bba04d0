//! The four protocols: which requests pass, what each can cost, and what it did.

use anyhow::{Result, bail};
use axum::body::Bytes;
use axum::http::Method;
use conclave_engine::Settlement;
use conclave_engine::config::ProviderKind;
use conclave_engine::prices::{self, Usage};
use conclave_protocol::{Usd, show};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::fees::{self, Fees, Prices};

/// For a request that sets no limit: the longest output of any model in the price table.
const LONGEST_OUTPUT: u64 = 128_000;
/// For a request that refers to input which the provider has stored.
const LONGEST_STORED_INPUT: u64 = 1_000_000;

#[derive(Clone, Copy, PartialEq)]
pub enum Protocol {
    Messages,
    Responses,
    Chat,
    Gemini,
}

/// A request that costs money.
pub struct Priced {
    pub protocol: Protocol,
    pub model: String,
    pub worst: Usage,
}

/// The fields of any of the protocols that bear on cost.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Request {
    model: Option<String>,
    stream: Option<bool>,
    max_tokens: Option<u64>,
    max_completion_tokens: Option<u64>,
    #[serde(alias = "maxOutputTokens")]
    max_output_tokens: Option<u64>,
    #[serde(alias = "candidateCount", alias = "candidate_count")]
    n: Option<u64>,
    #[serde(alias = "generationConfig")]
    generation_config: Option<Box<Request>>,
    background: Option<bool>,
    speed: Option<String>,
    service_tier: Option<String>,
    inference_geo: Option<String>,
    #[serde(alias = "cachedContent", alias = "cached_content")]
    previous_response_id: Option<IgnoredAny>,
}

/// Checks a request against the list of those that pass, and prices it unless it is free. A streamed chat is
/// made to ask for its token counts.
pub fn examine(
    kind: ProviderKind,
    method: &Method,
    path: &str,
    body: &mut Bytes,
    prices: &Prices,
) -> Result<Option<Priced>> {
    let gemini = path.strip_prefix("/v1beta/models/").and_then(|rest| rest.split_once(':'));
    let gemini = gemini.filter(|(model, _)| model.chars().all(|c| c.is_ascii_alphanumeric() || "-._".contains(c)));
    let protocol = match (kind, method.as_str(), gemini.map_or(path, |(_, verb)| verb)) {
        (ProviderKind::Anthropic, "POST", "/v1/messages") => Protocol::Messages,
        (ProviderKind::Openai, "POST", "/v1/responses" | "/v1/responses/compact") => Protocol::Responses,
        (ProviderKind::Openai, "POST", "/v1/chat/completions") => Protocol::Chat,
        (ProviderKind::Gemini, "POST", "generateContent" | "streamGenerateContent") => Protocol::Gemini,
        (ProviderKind::Anthropic, "POST", "/v1/messages/count_tokens")
        | (ProviderKind::Gemini, "POST", "countTokens")
        | (ProviderKind::Anthropic | ProviderKind::Openai, "GET", "/v1/models") => return Ok(None),
        _ => bail!("it forwards only model calls of this seat's provider, and not {method} {}", show::clip(path, 100)),
    };
    let request: Request = serde_json::from_slice(body)?;
    let Some(model) = gemini.map(|(model, _)| model).or(request.model.as_deref()) else {
        bail!("the request names no model")
    };
    if request.background == Some(true) {
        bail!("a background response cannot be metered");
    }
    // No token is shorter than a byte, and none costs more than one that is written to the long cache.
    let prompt = body.len() as u64 + request.previous_response_id.map_or(0, |_| LONGEST_STORED_INPUT);
    let limits = request.generation_config.as_deref().filter(|_| protocol == Protocol::Gemini).unwrap_or(&request);
    let limit = match protocol {
        Protocol::Messages => limits.max_tokens,
        Protocol::Chat => limits.max_tokens.max(limits.max_completion_tokens),
        Protocol::Responses | Protocol::Gemini => limits.max_output_tokens,
    };
    let output = limit.unwrap_or(LONGEST_OUTPUT).saturating_mul(limits.n.unwrap_or(1).max(1));
    let mut worst = match protocol {
        Protocol::Messages => Usage { cache_write_1h: prompt, output, ..Usage::default() },
        Protocol::Responses | Protocol::Chat => Usage { cache_write: prompt, output, ..Usage::default() },
        Protocol::Gemini => Usage { input: prompt, output, ..Usage::default() },
    };
    let terms = [&request.speed, &request.service_tier, &request.inference_geo].map(Option::as_deref);
    worst.fees = fees::surcharge(prices::of(model, prices).0.cost(&worst), fees::markup(protocol, model, terms));
    if protocol == Protocol::Chat && request.stream == Some(true) {
        let mut request: Value = serde_json::from_slice(body)?;
        request["stream_options"] = json!({"include_usage": true});
        *body = request.to_string().into();
    }
    Ok(Some(Priced { protocol, model: show::clip(model, 200), worst }))
}

impl Priced {
    /// Reads the counts in a reply, streamed or not. `is_whole` is false where the connection broke.
    pub fn settlement(&self, reply: &[u8], is_whole: bool, prices: &Prices) -> Settlement {
        let text = String::from_utf8_lossy(reply);
        let streamed =
            text.lines().filter_map(|line| line.strip_prefix("data:")).filter(|data| data.contains("\"usage"));
        let values = streamed.chain([&*text]).filter_map(|data| serde_json::from_str::<Value>(data).ok());
        let events = values.flat_map(|value| if let Value::Array(events) = value { events } else { vec![value] });

        let (mut usage, mut fees, mut cost, mut is_final) = (None::<Usage>, Fees::default(), None, false);
        for event in events {
            let places = [
                (&event, "usage"),
                (&event["message"], "usage"),
                (&event["response"], "usage"),
                (&event, "usageMetadata"),
            ];
            let mut places = places.into_iter().map(|(reply, name)| (reply, &reply[name]));
            let Some((reply, counts)) = places.find(|(_, counts)| counts.is_object()) else { continue };
            fees.read(self.protocol, &self.model, prices, reply, counts);
            let read = self.protocol.usage(counts);
            // Anthropic's later counts may leave out the input, and Gemini's are running totals.
            usage = Some(match usage {
                Some(known) if self.protocol == Protocol::Messages => merge_messages(known, read),
                _ => read,
            });
            cost = counts["cost"].as_f64().filter(|_| counts["is_byok"] != true).map(Usd::from_dollars);
            is_final = event["type"] != "message_start";
        }
        let with_fees = |usage| Usage { fees: fees.beyond(prices::of(&self.model, prices).0, &usage), ..usage };
        match usage {
            Some(usage) if is_final && (is_whole || self.protocol == Protocol::Responses) => {
                Settlement::Counted(with_fees(usage), cost)
            }
            Some(usage) => Settlement::CutOff(with_fees(Usage { output: self.worst.output, ..usage })),
            None => Settlement::CutOff(self.worst),
        }
    }
}

fn merge_messages(known: Usage, later: Usage) -> Usage {
    let written = |usage: Usage| usage.cache_write + usage.cache_write_1h;
    let merged = known.combine(later, u64::max);
    Usage { cache_write: written(known).max(written(later)) - merged.cache_write_1h, output: later.output, ..merged }
}

impl Protocol {
    /// Each protocol folds cached and reasoning tokens into its counts in its own way.
    pub fn usage(self, counts: &Value) -> Usage {
        let count = |pointer: &str| counts.pointer(pointer).and_then(Value::as_u64).unwrap_or(0);
        let with_details = |prompt: &str, output| {
            let [read, written] =
                ["cached_tokens", "cache_write_tokens"].map(|it| count(&format!("{prompt}_details/{it}")));
            Usage::with_cache_inside(count(prompt), read, written, output)
        };
        match self {
            Self::Messages => {
                let cache_write_1h = count("/cache_creation/ephemeral_1h_input_tokens");
                Usage {
                    input: count("/input_tokens"),
                    cache_read: count("/cache_read_input_tokens"),
                    cache_write: count("/cache_creation_input_tokens").saturating_sub(cache_write_1h),
                    cache_write_1h,
                    output: count("/output_tokens"),
                    ..Usage::default()
                }
            }
            Self::Responses => with_details("/input_tokens", count("/output_tokens")),
            Self::Chat => {
                // Some services count reasoning only in the total.
                let output =
                    count("/completion_tokens").max(count("/total_tokens").saturating_sub(count("/prompt_tokens")));
                with_details("/prompt_tokens", output)
            }
            Self::Gemini => Usage::with_cache_inside(
                count("/promptTokenCount") + count("/toolUsePromptTokenCount"),
                count("/cachedContentTokenCount"),
                0,
                count("/candidatesTokenCount") + count("/thoughtsTokenCount"),
            ),
        }
    }
}
