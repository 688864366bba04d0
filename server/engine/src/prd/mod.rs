//! Reads a PRD as people write them. What it does not declare is left out, never guessed.

use regex::Regex;

use self::checks::{controls, gates_in};
use self::files::paths_in;
use crate::config::{Criterion, Spec};
use crate::markdown::{self, Block, Kind};

macro_rules! patterns {
    ($($name:ident = $text:expr;)*) => {$(
        static $name: std::sync::LazyLock<regex::Regex> = std::sync::LazyLock::new(|| crate::pattern($text));
    )*};
}

mod checks;
mod files;

patterns! {
    RANGE = r"(?i)\bPRD[ -]?(\d{1,4})\s*(?:through|to|–|\.\.)\s*PRD[ -]?(\d{1,4})\b";
    DEPENDS = r"^(depends( on)?|dependenc(y|ies)$|blocked by|requires$|prerequisites?$)";
    REFERENCE = r"(?i)[\w./-]+\.md\b|\bPRD[ -]?#?[A-Z]?\d+(?:-\d+)?|#\d+";
    NO_DEPENDENCY = r"(?i)^\W*(none|nothing|n/a|no\b)|\b(blocks|unblocks|required by|see also|related|independent of|not depend)";
    CRITERIA = r"acceptance|success criteria|definition of done";
    DONE = r"(?i)^\W*(done|completed?|implemented|shipped|merged|closed|delivered|cancell?ed|superseded|archived)\b";
    COMPLEXITY = r"(?i)^\W*(?:(\d+)|(high))";
}

const MAX_RANGE: usize = 100;

pub struct Prd {
    pub spec: Spec,
    /// As they are written.
    pub depends_on: Vec<String>,
    pub is_done: bool,
    pub is_complex: bool,
}

pub fn read(source: &str, text: &str) -> Prd {
    let text = conclave_protocol::show::plain(text);
    let markdown::Document { title, blocks, .. } = markdown::read(&text);
    let labelled = |label: &str| {
        blocks.iter().find(|block| block.label == label && !block.text.is_empty()).map(|it| it.text.as_str())
    };
    let mut files = unique(files::listed(&blocks).into_iter());
    if !files.is_empty() {
        let tests = blocks.iter().filter_map(|block| cell(block, |column| column == "test file")).flat_map(paths_in);
        files = unique(files.into_iter().chain(tests));
    }
    files.retain(|path| path != source);
    let controls = controls(&blocks);
    let mut gates = unique(blocks.iter().flat_map(gates_in));
    if gates.is_empty() {
        gates = unique(controls.iter().filter(|it| !it.is_built_in).filter_map(|it| it.command.clone()));
    }
    let is_criterion = |block: &&Block| block.kind == Kind::Item && stands_under(block, &CRITERIA);
    let criterion = |block: &Block| Criterion { text: block.text.clone(), commands: gates_in(block) };
    let complexity = labelled("complexity").and_then(|text| COMPLEXITY.captures(text));
    Prd {
        depends_on: unique(blocks.iter().flat_map(dependencies_in)),
        is_done: is_done(&blocks),
        is_complex: complexity.is_some_and(|it| {
            it.get(1).is_none_or(|score| score.as_str().parse::<u32>().is_ok_and(|score| score >= 7))
        }),
        spec: Spec {
            source: source.into(),
            title: title.unwrap_or(source.into()),
            criteria: blocks.iter().filter(is_criterion).map(criterion).collect(),
            text,
            files,
            gates,
            controls,
            ..Spec::default()
        },
    }
}

/// Where only its parts have a status, all of them must be done.
fn is_done(blocks: &[Block]) -> bool {
    fn status(block: &Block) -> Option<(&Block, &str)> {
        let text = match &block.kind {
            Kind::Row(cells) => cells
                .get(1)
                .filter(|_| cells[0].1.trim_end_matches(':').eq_ignore_ascii_case("status"))
                .map(|(_, text)| text),
            _ => Some(&block.text).filter(|text| block.label == "status" && !text.is_empty()),
        };
        Some((block, text?))
    }
    match &blocks.iter().filter_map(status).collect::<Vec<_>>()[..] {
        [] => false,
        [(first, status), ..] if first.headings.iter().all(|heading| heading.starts_with("status")) => {
            DONE.is_match(status)
        }
        all => all.iter().all(|(_, status)| DONE.is_match(status)),
    }
}

fn unique(all: impl Iterator<Item = String>) -> Vec<String> {
    let mut seen = std::collections::HashSet::new();
    all.filter(|text| seen.insert(text.clone())).collect()
}

fn stands_under(block: &Block, what: &Regex) -> bool {
    block.headings.iter().chain([&block.label]).any(|name| what.is_match(name))
}

fn cell(block: &Block, is_wanted: impl Fn(&str) -> bool) -> Option<&str> {
    let Kind::Row(cells) = &block.kind else { return None };
    cells.iter().find(|(column, _)| is_wanted(column)).map(|(_, text)| text.as_str())
}

fn dependencies_in(block: &Block) -> Vec<String> {
    let is_about_them = DEPENDS.is_match(&block.label) || block.text.to_lowercase().starts_with("depends on");
    if !is_about_them || matches!(block.kind, Kind::Code(_)) {
        return Vec::new();
    }
    let stated = &block.text[..NO_DEPENDENCY.find(&block.text).map_or(block.text.len(), |rest| rest.start())];
    let ends =
        RANGE.captures_iter(stated).filter_map(|range| range[1].parse::<u32>().ok().zip(range[2].parse::<u32>().ok()));
    let between = ends.flat_map(|(first, last)| first + 1..last).take(MAX_RANGE).map(|number| format!("PRD-{number}"));
    REFERENCE.find_iter(stated).map(|found| found.as_str().into()).chain(between).collect()
}
