//! What is read out of a deliberation's texts: findings, the answers to them, and how alike two versions are.

use std::sync::LazyLock;

use conclave_protocol::{Fate, Severity, show};
use imara_diff::{Algorithm, Diff, InternedInput};
use regex::Regex;

use crate::pattern;

const MAX_FINDINGS: usize = 20;
const MAX_FINDING_CHARS: usize = 500;

/// In small letters it needs a mark after it, or "High load is rare" would be a finding.
static RANKED: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"^[\s#*_>\[(-]*(?:\d+[.)])?[\s*\[(]*(?:(HIGH|MEDIUM|LOW)\b|(?i:(high|medium|low)(?: severity)?\s*(?:[:\])*]|$)))[\s*\]):—–-]*(.*)",
    )
});
static ITEM: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?:[-*]|\d+[.)])\s+(.+)"));
static NOTHING: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)^\W*(none|nothing|n/a|no findings?|findings?)?( found)?\W*$"));
static REPLY: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)^[\s*-]*F(\d+)[\s*:]+(fixed|rebutted|open)\b[\s*:.,—–-]*(.*)"));

/// Lines that begin with a rank, and the items under a heading that is one. The gravest come first.
pub fn findings(review: &str) -> Vec<(Severity, String)> {
    let (mut found, mut heading) = (Vec::new(), None);
    for line in review.lines().filter(|line| !REPLY.is_match(line)) {
        if let Some(parts) = RANKED.captures(line) {
            let rank = parts.get(1).or(parts.get(2)).map_or("", |rank| rank.as_str());
            let severity = [Severity::High, Severity::Medium, Severity::Low]
                .into_iter()
                .find(|it| it.word().eq_ignore_ascii_case(rank));
            heading = severity.filter(|_| NOTHING.is_match(&parts[3]));
            found.extend(severity.zip(Some(parts[3].to_owned())));
        } else if line.starts_with('#') {
            heading = None;
        } else {
            found.extend(heading.zip(ITEM.captures(line).map(|item| item[1].to_owned())));
        }
    }
    found.retain(|(_, text)| !NOTHING.is_match(text));
    found.sort_by_key(|(severity, _)| *severity);
    found.iter().take(MAX_FINDINGS).map(|(severity, text)| (*severity, show::clip(text, MAX_FINDING_CHARS))).collect()
}

/// Lines such as `F3: FIXED by a lock`, each with its finding's index.
pub fn replies(text: &str) -> impl Iterator<Item = (usize, Fate, String)> {
    text.lines().filter_map(|line| {
        let parts = REPLY.captures(line)?;
        let fate = match parts[2].to_lowercase().as_str() {
            "fixed" => Fate::Fixed,
            "rebutted" => Fate::Rebutted,
            _ => Fate::Open,
        };
        Some((parts[1].parse::<usize>().ok()?.checked_sub(1)?, fate, show::clip(&parts[3], MAX_FINDING_CHARS)))
    })
}

/// A version without alpha's answers to findings.
pub fn substance(version: &str) -> String {
    version.lines().filter(|line| !REPLY.is_match(line)).collect::<Vec<_>>().join("\n").trim().into()
}

/// The share of both texts' bytes that a diff by words leaves alone.
pub fn likeness(before: &str, after: &str) -> f64 {
    let (mut input, ends_a_word) = (InternedInput::default(), |c: char| !c.is_ascii_alphanumeric());
    input.update_before(before.split_inclusive(ends_a_word));
    input.update_after(after.split_inclusive(ends_a_word));
    let diff = Diff::compute(Algorithm::Myers, &input);
    let kept = (0..).zip(&input.before).filter(|(index, _)| !diff.is_removed(*index));
    match before.len() + after.len() {
        0 => 1.0,
        both => 2.0 * kept.map(|(_, word)| input.interner[*word].len()).sum::<usize>() as f64 / both as f64,
    }
}
