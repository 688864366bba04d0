//! A PRD's gates and negative controls.

use super::{cell, stands_under};
use crate::config::Control;
use crate::markdown::{Block, Kind, code_spans};

patterns! {
    CHECKING = r"verif|validat|acceptance|\bgates?\b|^tests?\b|^testing|test plan|how to (test|check)|checkpoint|success criteria|definition of done|^proof";
    BY_HAND = r"user verif|manual|\blog\b|negative control|revert check|parity verif";
    COMMAND = r"^(\w+=\S* +)*(\./\S+|(cd|npm|npx|yarn|pnpm|bunx?|node|deno|cargo|go|make|just|python3?|uv|poetry|bash|sh|test|!|grep|rg|diff|mvn|gradle|dotnet|bundle|rake|ruby|ruff|mypy|eslint|vitest|jest|cmake|swift|mix|php|composer) +\S|(pytest|tox|make|tsc|ctest)\b)";
    NO_GATE = r"<[\w -]+>|(^| )\.\.\.( |$)|bootRun|runserver|http\.server|…|^(npm|yarn|pnpm|bun|uv|poetry|bundle)( run)? (install|add|i|ci|dev|start|serve|publish|deploy)( |$)|--watch";
    OTHER_OUTCOME = r"(?i)^\W*((should|must) )?(returns? (nothing|no)|finds? no|fails?\b|exits? (non|with [1-9]|[1-9])|no longer|prints nothing|is empty|shows no)";
    BUILT_IN = r"(?i)missing|nonexistent|does.?not.?exist|^\w*(break|fault|fail|mutat|sabotag)\w*=|^(sed|rm|mv|patch|git (apply|stash|revert|checkout))\b.*(&&|;)";
    MUTATION = r"^(sed|rm|mv|cp|echo|printf|truncate|patch|perl|git) +\S";
    COMPOUND = r"(?m)<<-?\s*['\x22]?\w|^\s*((for|while|until|if|case|function)\s.*(\b(do|then|in)|\{|; (done|fi))\s*$|(do|then)\s*$|\w+\(\)|\w+=(\S*|\$\(.*\)|\x22[^\x22]*\x22)\s*$|[({]\s*$)";
    CONTINUED = r"(&&|\|)[ \t]*\n\s*|\\\n";
    COMMENT = r"\s+#[^'\x22]*$";
}

fn is_gate(command: &str) -> bool {
    COMMAND.is_match(command) && !NO_GATE.is_match(command)
}

pub fn gates_in(block: &Block) -> Vec<String> {
    let proof = block.text.split_once("proof:").filter(|_| block.kind == Kind::Item).map(|(_, proof)| proof);
    if proof.is_none() && (!stands_under(block, &CHECKING) || stands_under(block, &BY_HAND)) {
        return Vec::new();
    }
    let text = match &block.kind {
        Kind::Code(language) if ["", "sh", "bash", "shell", "console", "zsh"].contains(&language.as_str()) => {
            return script(&block.text);
        }
        Kind::Code(_) | Kind::Heading => "",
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

/// Each command of a block, in the folder that the block has changed to. One whose lines cannot stand alone is one gate.
fn script(text: &str) -> Vec<String> {
    let (joined, mut lead) = (CONTINUED.replace_all(text, "$1 "), String::new());
    let lines = || joined.lines().map(|line| line.trim().trim_start_matches("$ "));
    if COMPOUND.is_match(&joined) || lines().any(|line| COMMAND.is_match(line) && shlex::split(line).is_none()) {
        let is_a_check = lines().any(is_gate) && !lines().any(|line| NO_GATE.is_match(line));
        let whole = text.lines().map(|line| line.trim_start_matches("$ ")).collect::<Vec<_>>().join("\n");
        return is_a_check.then(|| format!("set -e\n{whole}")).into_iter().collect();
    }
    let command = |line: &str| {
        if (line.starts_with("cd ") || line.starts_with("export ")) && !line.contains("&&") {
            lead += &if COMMENT.replace(line, "").contains('#') {
                format!("{line}\n")
            } else {
                format!("{} && ", COMMENT.replace(line, ""))
            };
            return None;
        }
        is_gate(line).then(|| format!("{lead}{line}"))
    };
    lines().filter_map(command).collect()
}

/// Those of the main table. Where there is none, any that name a command.
pub fn controls(blocks: &[Block]) -> Vec<Control> {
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
        Kind::Text | Kind::Code(_) | Kind::Heading => return None,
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
