//! Reads ideas and verdicts out of what a model wrote.

use std::sync::LazyLock;

use conclave_protocol::{ReviewFinding, ReviewVerdict, Severity, show};
use regex::Regex;

use crate::pattern;

const MAX_IDEAS: usize = 10;
const MAX_CRITERIA: usize = 200;
const MAX_FINDINGS: usize = 30;

static IDEA: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"(?i)^[\s#*_>-]*(?:\d+[.)])?[\s*_]*idea\s*\d*[*_]*\s*[:.–—-]\s*(.+)"));
static CRITERION: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?i)^[\s*-]*criterion (\d+)[\s*:]+(not |un)?met\b"));
static ITEM: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[#*]*\s?(?:\d+[.)]|-)\s+(.+)"));
static HEADING: LazyLock<Regex> = LazyLock::new(|| pattern(r"^(?:#+\s.*|\*\*[^*]+\*\*:?|[A-Z][\w ]{0,40}:)\s*$"));
static FINDING: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)^[\s*\[-]*(?:\d+\.)?[\s*\[]*(HIGH|CRITICAL|BLOCKER|MEDIUM|LOW)\b[\s*\]:—-]*`?([^\s`:]+)(?::(\d+)[\d-]*)?`?[\s*:—-]+(.+)",
    )
});

/// Titles and their details: those marked `IDEA:`, or else the items of a list under a heading about ideas.
pub fn ideas(answer: &str) -> Vec<(String, String)> {
    let is_marked = answer.lines().any(|line| IDEA.is_match(line));
    let is_heading = |line: &str| HEADING.is_match(line) && (line.starts_with('#') || !is_marked);
    let mut in_ideas =
        is_marked || !answer.lines().any(|line| is_heading(line) && line.to_lowercase().contains("idea"));
    let (mut found, mut is_open) = (Vec::<(String, String)>::new(), false);
    for line in answer.lines() {
        if let Some(start) = (if is_marked { &IDEA } else { &ITEM }).captures(line).filter(|_| in_ideas) {
            let title = start[1].replace("**", "");
            let rest = if title.chars().count() > 120 { title.clone() + "\n" } else { String::new() };
            found.push((show::clip(&show::one_line(&title), 120), rest));
            is_open = true;
        } else if is_heading(line) {
            (is_open, in_ideas) = (false, is_marked || line.to_lowercase().contains("idea"));
        } else if let Some((_, details)) = found.last_mut().filter(|_| is_open) {
            details.extend([line, "\n"]);
        }
    }
    found.into_iter().take(MAX_IDEAS).map(|(title, details)| (title, show::clip(details.trim(), 1500))).collect()
}

/// Whether two titles name the same idea, in nearly the same words.
pub fn is_same_idea(one: &str, other: &str) -> bool {
    let words = |title: &str| -> std::collections::BTreeSet<String> {
        let all = title.split(|c: char| !c.is_alphanumeric()).map(str::to_lowercase);
        all.filter(|word| !["", "a", "an", "the"].contains(&word.as_str())).collect()
    };
    let (one, other) = (words(one), words(other));
    !one.is_empty() && 10 * one.intersection(&other).count() >= 8 * one.union(&other).count()
}

/// Only the last line gives the verdict, so one that the reviewer quotes from the change counts for nothing.
pub fn review(answer: &str) -> (ReviewVerdict, Vec<ReviewFinding>) {
    let finding = |line| {
        let parts = FINDING.captures(line)?;
        let severity = Severity::named(&parts[1])?;
        let line = parts.get(3).and_then(|number| number.as_str().parse().ok());
        Some(ReviewFinding {
            severity,
            file: show::clip(parts[2].trim_start_matches("./"), 300),
            line,
            text: show::clip(&parts[4], 500),
        })
    };
    let mut findings: Vec<_> = answer.lines().filter_map(finding).collect();
    findings.sort_by_key(|finding| finding.severity);
    findings.truncate(MAX_FINDINGS);
    let last = answer.lines().rfind(|line| !line.trim().is_empty()).unwrap_or_default();
    let is_a_mark = |c: char| c.is_whitespace() || "*`".contains(c);
    let verdict = match last.split(':').map(|word| word.trim_matches(is_a_mark)).collect::<Vec<_>>()[..] {
        ["VERDICT", "APPROVE"] => ReviewVerdict::Approve,
        ["VERDICT", "REQUEST_CHANGES"] => ReviewVerdict::RequestChanges,
        _ => ReviewVerdict::Missing("its last line was no verdict".into()),
    };
    (verdict, findings)
}

/// What a reviewer says of each acceptance criterion, by its number.
pub fn criteria(answer: &str) -> Vec<(usize, bool)> {
    let judged =
        |line| CRITERION.captures(line).and_then(|parts| Some((parts[1].parse().ok()?, parts.get(2).is_none())));
    answer.lines().filter_map(judged).take(MAX_CRITERIA).collect()
}
