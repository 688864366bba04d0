//! Makes a pattern for each number in a benchmark's output, so that the Pope can choose one by clicking it.

use std::sync::LazyLock;

use conclave_protocol::{Better, Choice};
use regex::{Captures, Match, Regex};

use crate::reading;

/// The last ones, since a result comes after the progress that led to it.
const MOST: usize = 100;
const CONTEXT_BYTES: usize = 200;
const ANY_NUMBER: &str = r"-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?";
const UNITS: [&str; 17] =
    ["ns", "us", "µs", "μs", "ms", "msec", "s", "sec", "secs", "seconds", "min", "b", "kb", "mb", "gb", "mib", "bytes"];

/// The digits of a word, as in `p95`, are no number.
static NUMBER: LazyLock<Regex> = LazyLock::new(|| crate::pattern(r"(?:\B-)?\b\d+(?:[.,]\d+)*(?:[eE][-+]?\d+)?"));
static UNIT: LazyLock<Regex> = LazyLock::new(|| crate::pattern(r"^[ \t]*(%|\p{L}+(?:/\p{L}+)?)"));
static VARYING: LazyLock<Regex> = LazyLock::new(|| crate::pattern(r"(\s+)|(\b\d[\d.,]*)|[^\s]"));
static MORE_IS_BETTER: LazyLock<Regex> = LazyLock::new(|| {
    crate::pattern(r"(?i)/s(ec)?\b|per sec|\b(ops|[qrtf]ps|throughput|score|accuracy|speedup|coverage)\b|flop")
});

/// Those from the byte `from` on. Each pattern has been seen to read its own number from this output.
pub fn choices(output: &str, from: usize) -> Vec<Choice> {
    let found: Vec<_> = NUMBER.find_iter(output).filter(|number| number.start() >= from).collect();
    found[found.len().saturating_sub(MOST)..].iter().filter_map(|number| choice(output, *number)).collect()
}

fn choice(output: &str, number: Match) -> Option<Choice> {
    let value: f64 = number.as_str().parse().ok()?;
    let before = &output[output.ceil_char_boundary(number.start().saturating_sub(CONTEXT_BYTES))..number.start()];
    let line_start = |text: &str| text.rfind('\n').map_or(0, |index| index + 1);
    let line = &before[line_start(before)..];
    let label = &line[line.trim_end().rfind([' ', '\t']).map_or(0, |index| index + 1)..];
    let two_lines = &before[line_start(&before[..line_start(before).saturating_sub(1)])..];

    // Its unit is part of the pattern, so that a change from ms to s is an error and not a gain.
    let next = UNIT.captures(&output[number.end()..]);
    let word = next.as_ref().map_or("", |next| next.get(1).map_or("", |word| word.as_str()));
    let is_unit = word.contains(['/', '%']) || UNITS.contains(&word.to_lowercase().as_str());
    let after = next.as_ref().map_or(String::new(), |next| loosely(&next[0]) + if word == "%" { "" } else { r"\b" });
    let unit_part = if is_unit { after.as_str() } else { "" };

    let around = |lead: String, tail: &str| format!("{lead}({ANY_NUMBER}){tail}");
    let patterns = [
        label.contains(char::is_alphabetic).then(|| around(loosely(label), unit_part)),
        Some(around(format!("^{}", loosely(line)), unit_part)),
        Some(around(format!("^{}", loosely(line)), if word.is_empty() { r"\s*$" } else { &after })),
        Some(around(format!("^{}", loosely(two_lines)), unit_part)),
    ];
    let finds_it =
        |pattern: &String| reading::pattern(pattern).is_ok_and(|it| reading::number(&it, output) == Ok(value));
    let better = if MORE_IS_BETTER.is_match(&format!("{label} {word}")) { Better::Higher } else { Better::Lower };
    let pattern = patterns.into_iter().flatten().find(finds_it)?;
    Some(Choice { range: number.range(), value, pattern, unit: if is_unit { word } else { "" }.into(), better })
}

/// A pattern for this text, whatever its numbers and its padding are in the next run.
fn loosely(text: &str) -> String {
    let part = |found: &Captures| match (found.get(1), found.get(2)) {
        (Some(_), _) => r"\s*".into(),
        (_, Some(_)) => r"[\d.,]+".into(),
        (None, None) => regex::escape(&found[0]),
    };
    VARYING.replace_all(text, part).into_owned()
}
