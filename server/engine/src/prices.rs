//! What tokens cost.

use std::collections::BTreeMap;

use conclave_protocol::Usd;
use serde::{Deserialize, Serialize};

/// Counts of tokens, none of which includes another. Reasoning is output.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Usage {
    pub input: u64,
    pub cache_read: u64,
    pub cache_write: u64,
    pub cache_write_1h: u64,
    pub output: u64,
    /// What it costs beyond the list price of these.
    pub fees: Usd,
}

impl Usage {
    pub fn with_cache_inside(prompt: u64, cache_read: u64, cache_write: u64, output: u64) -> Self {
        let input = prompt.saturating_sub(cache_read).saturating_sub(cache_write);
        Self { input, cache_read, cache_write, output, ..Self::default() }
    }

    pub fn prompt(self) -> u64 {
        [self.cache_read, self.cache_write, self.cache_write_1h].into_iter().fold(self.input, u64::saturating_add)
    }

    pub fn combine(self, other: Self, each: fn(u64, u64) -> u64) -> Self {
        Self {
            input: each(self.input, other.input),
            cache_read: each(self.cache_read, other.cache_read),
            cache_write: each(self.cache_write, other.cache_write),
            cache_write_1h: each(self.cache_write_1h, other.cache_write_1h),
            output: each(self.output, other.output),
            fees: Usd(each(self.fees.0, other.fees.0)),
        }
    }
}

/// Dollars per million tokens.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Price {
    pub input: f64,
    pub output: f64,
    /// The input price, where it is not given.
    pub cache_read: Option<f64>,
    /// 1.25 times the input price, where it is not given.
    pub cache_write: Option<f64>,
    /// Above [`LONG_PROMPT`], input costs twice as much, and output half as much again.
    #[serde(skip)]
    steps_up: bool,
}

const LONG_PROMPT: u64 = 200_000;

impl Price {
    const fn new(input: f64, output: f64, cache_read: f64) -> Self {
        Self { input, output, cache_read: Some(cache_read), cache_write: None, steps_up: false }
    }

    const fn stepped(self) -> Self {
        Self { steps_up: true, ..self }
    }

    pub fn cost(&self, usage: &Usage) -> Usd {
        let cache_write = self.cache_write.unwrap_or(self.input * 1.25);
        let prompt = usage.input as f64 * self.input
            + usage.cache_read as f64 * self.cache_read.unwrap_or(self.input)
            + usage.cache_write as f64 * cache_write
            + usage.cache_write_1h as f64 * cache_write.max(self.input * 2.0);
        let steps = if self.steps_up && usage.prompt() > LONG_PROMPT { (2.0, 1.5) } else { (1.0, 1.0) };
        Usd::from_dollars((prompt * steps.0 + usage.output as f64 * self.output * steps.1) / 1e6) + usage.fees
    }
}

/// As of January 2027. Claude's are what the `claude` CLI 2.1.358 charges. The others are those that aider 0.86.2 ships with.
const LISTED: &[(&str, Price)] = &[
    ("claude-haiku-4-5", Price::new(1.0, 5.0, 0.1)),
    ("claude-haiku-5-5", Price::new(0.1, 0.5, 0.01)),
    ("claude-sonnet-4", Price::new(3.0, 15.0, 0.3)),
    ("claude-sonnet-4-5", Price::new(3.0, 15.0, 0.3)),
    ("claude-sonnet-4-6", Price::new(3.0, 15.0, 0.3)),
    ("claude-sonnet-5", Price::new(2.0, 10.0, 0.2)),
    ("claude-sonnet-5-6", Price::new(2.0, 10.0, 0.1)),
    ("claude-opus-4-5", Price::new(5.0, 25.0, 0.5)),
    ("claude-opus-4-6", Price::new(5.0, 25.0, 0.5)),
    ("claude-opus-4-7", Price::new(5.0, 25.0, 0.5)),
    ("claude-opus-4-8", Price::new(5.0, 25.0, 0.5)),
    ("claude-opus-5", Price::new(5.0, 25.0, 0.5)),
    ("claude-opus-5-5", Price::new(4.0, 20.0, 0.2)),
    ("claude-opus-5-6", Price::new(4.0, 20.0, 0.2)),
    ("gpt-4o", Price::new(2.5, 10.0, 1.25)),
    ("gpt-4o-mini", Price::new(0.15, 0.6, 0.075)),
    ("gpt-4.1", Price::new(2.0, 8.0, 0.5)),
    ("gpt-4.1-mini", Price::new(0.4, 1.6, 0.1)),
    ("gpt-5", Price::new(1.25, 10.0, 0.125)),
    ("gpt-5-mini", Price::new(0.25, 2.0, 0.025)),
    ("gpt-5-nano", Price::new(0.05, 0.4, 0.005)),
    ("gpt-5-codex", Price::new(1.25, 10.0, 0.125)),
    ("gpt-5-pro", Price::new(15.0, 120.0, 15.0)),
    ("gpt-5.1", Price::new(1.25, 10.0, 0.125)),
    ("gpt-5.1-codex", Price::new(1.25, 10.0, 0.125)),
    ("gpt-5.2", Price::new(1.75, 14.0, 0.175)),
    ("gpt-5.2-codex", Price::new(1.75, 14.0, 0.175)),
    ("gpt-5.2-pro", Price::new(21.0, 168.0, 21.0)),
    ("o3", Price::new(2.0, 8.0, 0.5)),
    ("o4-mini", Price::new(1.1, 4.4, 0.275)),
    ("gemini-2.5-pro", Price::new(1.25, 10.0, 0.125).stepped()),
    ("gemini-2.5-flash", Price::new(0.3, 2.5, 0.03)),
    ("gemini-2.5-flash-lite", Price::new(0.1, 0.4, 0.01)),
    ("gemini-3-pro-preview", Price::new(2.0, 12.0, 0.2).stepped()),
    ("gemini-3-flash-preview", Price::new(0.5, 3.0, 0.05)),
    ("deepseek-chat", Price::new(0.28, 0.42, 0.028)),
    ("deepseek-reasoner", Price::new(0.28, 0.42, 0.028)),
    ("kimi-k2-thinking", Price::new(0.6, 2.5, 0.15)),
    ("grok-4", Price::new(3.0, 15.0, 3.0)),
    ("grok-code-fast-1", Price::new(0.2, 1.5, 0.02)),
];

/// Anthropic and OpenAI both charge a cent for a web search.
pub fn searches(count: u64) -> Usd {
    Usd::from_dollars(count as f64 * 0.01)
}

/// High, so that an unknown model stops the run early and not late.
pub const UNKNOWN: Price = Price::new(15.0, 75.0, 1.5);

/// A model's price, and whether that is known. A date at the end of its name and a vendor at the start do not matter.
pub fn of(model: &str, overrides: &BTreeMap<String, Price>) -> (Price, bool) {
    let is_date = |text: &str| text.starts_with("-20") && text.bytes().filter(u8::is_ascii_digit).count() == 8;
    let cut = |length| model.split_at_checked(model.len().checked_sub(length)?).filter(|(_, end)| is_date(end));
    let undated = cut("-20250514".len()).or(cut("-2025-05-14".len())).map_or(model, |(name, _)| name);
    let bare = undated.rsplit('/').next().unwrap_or(undated);
    // Claude Code takes these for the latest of their kind, and names the real one in each call.
    let alias = ["opus", "sonnet", "haiku"].contains(&bare).then(|| format!("claude-{bare}-"));
    let listed =
        LISTED.iter().rfind(|(name, _)| *name == bare || alias.as_ref().is_some_and(|start| name.starts_with(start)));
    let price =
        [model, undated, bare].into_iter().find_map(|name| overrides.get(name)).or(listed.map(|(_, price)| price));
    (price.copied().unwrap_or(UNKNOWN), price.is_some())
}
