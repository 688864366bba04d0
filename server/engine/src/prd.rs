//! Reads a PRD as people write them. What it does not declare is left out, never guessed.

use std::sync::LazyLock;

use regex::Regex;

use crate::config::{Control, Criterion, Spec};
use crate::markdown::{self, Block, Kind, code_spans};
use crate::{pattern, scope};

macro_rules! patterns {
    ($($name:ident = $text:expr;)*) => {$( static $name: LazyLock<Regex> = LazyLock::new(|| pattern($text)); )*};
}

patterns! {
    FILES = r"^((new|changed|modified|affected|touched|impacted|expected|target|deleted|created|edited|and)\s+)*(files?|paths)\b";
    ONLY_READ = r"analy[sz]|\bread\b|review|inspect|referenc|consult|\bkeep|unchanged|untouched|\bnot\b|context|related|relevant|format|size|upload|system|naming";
    UNCHANGED = r"(?i)^\W*(no changes?|unchanged|read[- ]only|keep\b|do not|reference only|for reference)";
    ENTRY = r"(?i)^\W*?(?:(?:new|edit|delete|modify|create|update|remove|add)\W*?\s)?((?:`[^`]+`(?:\s*(?:,|and|&|→|->)+\s*)*)+|[\w.*/@-]+)";
    PATH = r"^[^\s/~$<=][^\s<>=:]*(/[^\s<>=:]*|\.[A-Za-z][\w]{0,9})$|^(\.\w[\w.-]*|\w*file|LICENSE|README|CHANGELOG)$";
    LINE_NUMBERS = r"(:L?\d[\d,:-]*|#L\d.*)$";
    DEPENDS = r"^(depends( on)?|dependenc(y|ies)$|blocked by|requires$|prerequisites?$)";
    REFERENCE = r"(?i)[\w./-]+\.md\b|\bPRD[ -]?#?[A-Z]?\d+(?:-\d+)?|#\d+";
    NO_DEPENDENCY = r"(?i)^\W*(none|nothing|n/a|no\b)|\b(blocks|unblocks|required by|see also|related|independent of|not depend)";
    CHECKING = r"verif|validat|acceptance|\bgates?\b|^tests?\b|^testing|test plan|checkpoint|success criteria|definition of done|^proof";
    BY_HAND = r"user verif|manual|\blog\b|negative control|revert check|parity verif";
    CRITERIA = r"acceptance|success criteria|definition of done";
    COMMAND = r"^(\w+=\S* +)*(\./\S+|(cd|npm|npx|yarn|pnpm|bunx?|node|deno|cargo|go|make|just|python3?|uv|poetry|bash|sh|test|!|grep|rg|diff|mvn|gradle|dotnet|bundle|rake|ruby|ruff|mypy|eslint|vitest|jest|cmake|swift|mix|php|composer) +\S|(pytest|tox|make|tsc|ctest)\b)";
    NO_GATE = r"<[\w -]+>|\.\.\.( |$)$|…|^(npm|yarn|pnpm|bun|uv|poetry|bundle)( run)? (install|add|i|ci|dev|start|serve|publish|deploy)( |$)|--watch";
    OTHER_OUTCOME = r"(?i)^\W*((should|must) )?(returns? (nothing|no)|finds? no|fails?\b|exits? (non|with [1-9]|[1-9])|no longer|prints nothing|is empty|shows no)";
    BUILT_IN = r"(?i)missing|nonexistent|does.?not.?exist|^\w*(break|fault|fail|mutat|sabotag)\w*=|^(sed|rm|mv|patch|git (apply|stash|revert|checkout))\b.*(&&|;)";
    MUTATION = r"^(sed|rm|mv|cp|echo|printf|truncate|patch|perl|git) +\S";
    DONE = r"(?i)^\W*(done|completed?|implemented|shipped|merged|closed|delivered|cancell?ed|superseded|archived)\b";
    COMPLEXITY = r"(?i)^\W*(?:(\d+)|(high))";
}

pub struct Prd {
    pub spec: Spec,
    /// As they are written.
    pub depends_on: Vec<String>,
    pub is_done: bool,
    pub is_complex: bool,
}

pub fn read(source: &str, text: &str) -> Prd {
    let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n");
    let markdown::Document { title, blocks, .. } = markdown::read(&text);
    let labelled = |label: &str| {
        blocks.iter().find(|block| block.label == label && !block.text.is_empty()).map(|it| it.text.as_str())
    };
    let mut files = unique(blocks.iter().flat_map(files_in));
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
        is_done: labelled("status").is_some_and(|status| DONE.is_match(status)),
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

fn as_path(text: &str) -> Option<String> {
    let path = LINE_NUMBERS.replace(text.trim().trim_end_matches([',', ':']), "");
    (PATH.is_match(&path) && !path.contains("..")).then(|| scope::normal(&path))
}

/// Those that an entry begins with. What follows them describes the change.
fn paths_in(entry: &str) -> Vec<String> {
    let Some(found) = ENTRY.captures(entry).filter(|found| !UNCHANGED.is_match(&entry[found.get_match().end()..]))
    else {
        return Vec::new();
    };
    found[1].split('`').filter_map(as_path).collect()
}

fn files_in(block: &Block) -> Vec<String> {
    if !FILES.is_match(&block.label)
        || ONLY_READ.is_match(block.label.split('(').next().unwrap_or_default())
        || block.label.contains("read")
    {
        return Vec::new();
    }
    match &block.kind {
        Kind::Item => paths_in(&block.text),
        Kind::Text if block.headings.last() == Some(&block.label) => Vec::new(),
        Kind::Text if block.text.contains('`') => {
            code_spans(&block.text).filter_map(|(code, _)| as_path(code)).collect()
        }
        Kind::Text => block.text.split([',', '[', ']']).filter_map(as_path).collect(),
        Kind::Row(cells) if cells.iter().any(|(_, text)| UNCHANGED.is_match(text)) => Vec::new(),
        Kind::Row(cells) => {
            paths_in(cell(block, |column| column.contains("file") || column.contains("path")).unwrap_or(&cells[0].1))
        }
        Kind::Code(_) => {
            block.text.lines().filter(|line| line.contains('/') && !line.starts_with(' ')).flat_map(paths_in).collect()
        }
    }
}

fn dependencies_in(block: &Block) -> Vec<String> {
    let is_about_them = DEPENDS.is_match(&block.label) || block.text.to_lowercase().starts_with("depends on");
    if !is_about_them || matches!(block.kind, Kind::Code(_)) {
        return Vec::new();
    }
    let stated = &block.text[..NO_DEPENDENCY.find(&block.text).map_or(block.text.len(), |rest| rest.start())];
    REFERENCE.find_iter(stated).map(|found| found.as_str().into()).collect()
}

fn is_gate(command: &str) -> bool {
    COMMAND.is_match(command) && !NO_GATE.is_match(command)
}

fn gates_in(block: &Block) -> Vec<String> {
    let proof = block.text.split_once("proof:").filter(|_| block.kind == Kind::Item).map(|(_, proof)| proof);
    if proof.is_none() && (!stands_under(block, &CHECKING) || stands_under(block, &BY_HAND)) {
        return Vec::new();
    }
    let text = match &block.kind {
        Kind::Code(language) if ["", "sh", "bash", "shell", "console", "zsh"].contains(&language.as_str()) => {
            return script(&block.text);
        }
        Kind::Code(_) => "",
        Kind::Row(_) => {
            cell(block, |column| column.contains("command") && !column.contains("result")).unwrap_or_default()
        }
        Kind::Text | Kind::Item => proof.map_or(&*block.text, |proof| proof.split("Evidence:").next().unwrap_or(proof)),
    };
    code_spans(text)
        .filter(|(code, after)| is_gate(code) && !OTHER_OUTCOME.is_match(after))
        .map(|(code, _)| code.into())
        .collect()
}

/// Each command of a block, in the folder that the block has changed to.
fn script(text: &str) -> Vec<String> {
    let mut lead = String::new();
    let command = |line: &str| {
        let line = line.trim().trim_start_matches("$ ");
        if (line.starts_with("cd ") || line.starts_with("export ")) && !line.contains("&&") {
            lead += &format!("{line} && ");
            return None;
        }
        is_gate(line).then(|| format!("{lead}{line}"))
    };
    text.replace("\\\n", " ").lines().filter_map(command).collect()
}

/// Those of the main table. Where there is none, any that name a command.
fn controls(blocks: &[Block]) -> Vec<Control> {
    let is_main = |block: &&Block| {
        block.label.starts_with("negative control")
            || block.headings.iter().any(|it| it.starts_with("negative control"))
    };
    let main: Vec<_> = blocks.iter().filter(is_main).filter_map(control).collect();
    if !main.is_empty() {
        return main;
    }
    let is_one = |block: &&Block| {
        block.label == "revert check" || cell(block, |column| column.contains("negative control")).is_some()
    };
    blocks.iter().filter(is_one).filter_map(control).filter(|control| control.command.is_some()).collect()
}

fn control(block: &Block) -> Option<Control> {
    let fault = match &block.kind {
        Kind::Row(_) => {
            cell(block, |column| ["control", "fault", "mutation"].iter().any(|word| column.contains(word)))?
        }
        Kind::Item => &block.text,
        Kind::Text if block.headings.last() != Some(&block.label) && !block.text.is_empty() => &block.text,
        Kind::Text | Kind::Code(_) => return None,
    };
    let said = cell(block, |column| column.contains("command")).unwrap_or(fault);
    let named = said
        .split_once("command:")
        .map(|(_, rest)| rest.trim_start_matches([' ', '`']).split('`').next().unwrap_or_default());
    let named = named.map(|command| command.split("; result").next().unwrap_or(command).trim());
    let mutation = code_spans(fault).map(|(code, _)| code).find(|code| MUTATION.is_match(code) && Some(*code) != named);
    let command = named.or(code_spans(said)
        .map(|(code, _)| code)
        .find(|code| Some(*code) != mutation && (is_gate(code) || said != fault)));
    let command = command.filter(|command| !command.is_empty() && !NO_GATE.is_match(command));
    Some(Control {
        name: cell(block, |column| column == "gate" || column == "test name").unwrap_or(fault).replace('`', ""),
        fault: fault.into(),
        is_built_in: command.is_some_and(|command| BUILT_IN.is_match(command)),
        command: command.map(Into::into),
        mutation: mutation.map(Into::into),
    })
}
