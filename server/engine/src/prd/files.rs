//! The files that a PRD asks to change, and not those that it cites.

use super::cell;
use crate::markdown::{Block, Kind, code_spans};
use crate::scope;

patterns! {
    FILES = r"^((new|relevant|changed|modified|affected|touched|impacted|expected|target|deleted|created|edited|and)\s+)*(files?|paths)\b";
    ONLY_READ = r"analy[sz]|\bread\b|review|inspect|referenc|consult|\bkeep|unchanged|untouched|\bnot\b|context|related|format|size|upload|system|naming";
    UNCHANGED = r"(?i)^\W*(no changes?|unchanged|read[- ]only|keep\b|do not|reference only|for reference)";
    ENTRY = r"(?i)^\W*?(?:(?:new|edit|delete|modify|create|update|remove|add)\W*?\s|\p{L}+:\s)?((?:`[^`]+`(?:\s*(?:,|and|&|→|->)+\s*)*)+|[\w.*/@-]+)";
    PATH = r"^[^\s/~$<=][^\s<>=:]*(/[^\s<>=:]*|\.[A-Za-z][\w]{0,9})$|^[\w.-]+/[\w/ .-]+\.[A-Za-z]\w{0,9}$|^(\.\w[\w.-]*|\w*file|LICENSE|README|CHANGELOG)$";
    CHANGES = r"^(proposed|code|file|required|detailed) changes$|^changes$|^files?\b";
    TASK = r"^T\d{3}\b.* in `?([^\s`]+)";
    CITES = r"(?i)^\W*(see|references?|read|note|pattern|example|like|uses?|context|related|unchanged|keep):";
    LINE_NUMBERS = r"(:L?\d[\d,:-]*|#L\d.*)$";
}

fn as_path(text: &str) -> Option<String> {
    let path = LINE_NUMBERS.replace(text.trim().trim_end_matches([',', ':']), "");
    (PATH.is_match(&path) && !path.contains("..")).then(|| scope::normal(&path.replace('\\', "/")))
}

/// Those that an entry begins with. What follows them describes the change.
pub fn paths_in(entry: &str) -> Vec<String> {
    let Some(found) = ENTRY
        .captures(entry)
        .filter(|found| !CITES.is_match(entry) && !UNCHANGED.is_match(&entry[found.get_match().end()..]))
    else {
        return Vec::new();
    };
    found[1].split('`').filter_map(as_path).collect()
}

/// What stands under a folder, in a list or in a drawing of a tree, is inside it and takes its place.
pub fn listed(blocks: &[Block]) -> Vec<String> {
    let (mut files, mut folders) = (Vec::new(), Vec::<(usize, String)>::new());
    let mut take = |depth: usize, text: &str, paths: Vec<String>| {
        folders.retain(|(above, _)| *above < depth);
        let folder = folders.last().map(|(_, folder)| folder.clone());
        for path in paths {
            files.pop_if(|last| Some(&*last) == folder.as_ref());
            let whole = folder
                .iter()
                .filter(|folder| !path.starts_with(*folder))
                .fold(path.clone(), |path, folder| format!("{folder}/{path}"));
            folders.extend(text.contains(&format!("{path}/")).then(|| (depth, whole.clone())));
            files.push(whole);
        }
    };
    for block in blocks {
        if matches!(block.kind, Kind::Code(_)) && block.text.contains('─') && lists_files(block) {
            for line in block.text.lines() {
                let entry = line.trim_start_matches(|c: char| c.is_whitespace() || "│├└─".contains(c));
                take(line.chars().count() - entry.chars().count(), entry, paths_in(entry));
            }
        } else {
            take(block.depth, &block.text, files_in(block));
        }
    }
    files
}

fn lists_files(block: &Block) -> bool {
    FILES.is_match(&block.label)
        && !ONLY_READ.is_match(block.label.split('(').next().unwrap_or_default())
        && !block.label.contains("read")
}

fn files_in(block: &Block) -> Vec<String> {
    let is_a_change = |heading: &String| CHANGES.is_match(heading) && !ONLY_READ.is_match(heading);
    if let Some(task) = TASK.captures(&block.text).filter(|_| block.kind == Kind::Item) {
        return as_path(task[1].trim_end_matches('.')).into_iter().collect();
    }
    match &block.kind {
        Kind::Heading if block.headings.iter().any(is_a_change) => {
            paths_in(block.text.trim_start_matches(|c: char| c.is_ascii_digit() || c == '.'))
        }
        Kind::Heading => Vec::new(),
        _ if !lists_files(block) => Vec::new(),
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
