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
        r"^[\s#*_>\[(-]*(?:\d+[.)])?[\s*\[(]*(?:(HIGH|CRITICAL|BLOCKER|MEDIUM|LOW)\b|(?i:(high|critical|blocker|medium|low)(?: severity)?\s*(?:[:\])*]|$)))[\s*\]):—–-]*(.*)",
    )
});
/// A rank within a line: after its name, or between brackets at the end.
static RANKED_WITHIN: LazyLock<Regex> = LazyLock::new(|| {
    let rank = r"[\s*]*(high|critical|blocker|medium|low)\b[\s*]*";
    pattern(&format!(r"(?i)\b(?:severity|priority)\**:{rank}|[(\[]{rank}[)\]][\s*.]*$"))
});
static NAMES_RANKS: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)\b(sev|prio|rank|level)"));
static NAMES_COSTS: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)\b(cost|effort)"));
static ITEM: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?:[-*]|\d+[.)])\s+(.+)"));
static NOTHING: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)^\W*(none|nothing|n/a|no findings?|findings?)?( found)?\W*$"));
static REPLY: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)^[\s*-]*F(\d+)[\s*:]+(fixed|rebutted|open)\b[\s*:.,—–-]*(.*)"));

/// Lines that have a rank, and the items under a heading that is one. The gravest come first.
pub fn findings(review: &str) -> Vec<(Severity, String)> {
    let (mut found, mut heading, mut last, mut columns) = (Vec::new(), None, "", Vec::new());
    let rank =
        |parts: &regex::Captures| parts.iter().skip(1).flatten().next().and_then(|rank| Severity::named(rank.as_str()));
    for line in review.lines().filter(|line| !REPLY.is_match(line) && !line.trim().is_empty()) {
        let before = std::mem::replace(&mut last, line);
        if !line.contains('|') {
            columns.clear();
        }
        if show::is_under_headings(line) {
            columns = cells(before);
        } else if line.contains('|')
            && let Some(finding) = in_row(&columns, cells(line))
        {
            found.push(finding);
        } else if let Some(parts) = RANKED.captures(line) {
            heading = rank(&parts).filter(|_| NOTHING.is_match(&parts[3]));
            found.extend(rank(&parts).zip(Some(parts[3].to_owned())));
        } else if let Some(parts) = RANKED_WITHIN.captures(line) {
            let rest = sentence(cells(&RANKED_WITHIN.replace(line, "|")));
            found.extend(rank(&parts).zip(Some(if rest.is_empty() { sentence(cells(before)) } else { rest })));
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

/// Another column may rate the effort, so a rank counts under its name. Where no column has that, one under a cost
/// counts only in capitals.
fn in_row(columns: &[String], mut row: Vec<String>) -> Option<(Severity, String)> {
    let named = columns.iter().position(|name| NAMES_RANKS.is_match(name));
    let counts = |(index, cell): &(usize, &String)| match named {
        Some(named) => *index == named,
        None => columns.get(*index).is_none_or(|name| !NAMES_COSTS.is_match(name)) || **cell == cell.to_uppercase(),
    };
    let rank = |(index, cell): (usize, &String)| {
        Some((Severity::named(cell.trim_matches(|c: char| !c.is_alphabetic()))?, index))
    };
    let (severity, index) = row.iter().enumerate().filter(counts).filter_map(rank).min()?;
    row.remove(index);
    Some((severity, sentence(row)))
}

/// The parts of a line between bars, without their marks.
fn cells(line: &str) -> Vec<String> {
    let cells = show::cells(line);
    cells.iter().map(|cell| cell.trim_matches(|c: char| c.is_whitespace() || "*#-".contains(c)).into()).collect()
}

/// Leaves out a row's number.
fn sentence(mut cells: Vec<String>) -> String {
    cells.retain(|cell| cell.contains(char::is_alphabetic));
    cells.join(": ")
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
    let mut input = InternedInput::default();
    input.update_before(words(before));
    input.update_after(words(after));
    let diff = Diff::compute(Algorithm::Myers, &input);
    let kept = (0..).zip(&input.before).filter(|(index, _)| !diff.is_removed(*index));
    match before.len() + after.len() {
        0 => 1.0,
        both => 2.0 * kept.map(|(_, word)| input.interner[*word].len()).sum::<usize>() as f64 / both as f64,
    }
}

/// Each with the spaces and marks after it. A letter outside ASCII ends one too, since some scripts have no spaces.
fn words(text: &str) -> impl Iterator<Item = &[u8]> {
    let begins_a_letter = |byte: u8| byte.is_ascii_alphanumeric() || byte >= 0xC0;
    text.as_bytes().chunk_by(move |last, next| last.is_ascii_alphanumeric() || !begins_a_letter(*next))
}
