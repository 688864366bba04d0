//! Reads the `## Buddy System` table of a LOOP.md. Its values are prose, so what is not plain is named and left.

use conclave_protocol::Answers;

use crate::markdown::{self, Kind, code_spans};
use crate::pattern;

#[derive(Debug, Default, PartialEq)]
pub struct Imported {
    /// By their keys in conclave.toml.
    pub answers: Answers,
    /// The rows that were not taken, each with the reason.
    pub unread: Vec<String>,
}

/// There is nothing where the file has no such table.
pub fn import(text: &str) -> Option<Imported> {
    let text = conclave_protocol::show::plain(text);
    let (mut imported, mut found) = (Imported::default(), false);
    for block in markdown::read(&text)
        .blocks
        .iter()
        .filter(|block| block.headings.iter().any(|name| name.starts_with("buddy system")))
    {
        let Kind::Row(cells) = &block.kind else { continue };
        let [(_, key), (_, value), ..] = &cells[..] else { continue };
        found = true;
        let code: Vec<_> = code_spans(value).map(|(code, _)| code).collect();
        let mut set = |key: &str, text: String| imported.answers.insert(key.into(), text).is_none();
        // From the file itself, since a `|` in a pattern ends its cell.
        let quoted = |name: &str| Some(pattern(&format!("{name}='([^'\n]*)'")).captures(&text)?[1].replace(r"\|", "|"));
        let is_read = match key.to_lowercase().as_str() {
            _ if value.eq_ignore_ascii_case("none") => true,
            "project" => set("conclave.name", value.replace('`', "")),
            "plan" if code.len() == 1 => set("profile.plan", code[0].into()),
            "author and committer" if code.len() >= 2 => set("profile.author", format!("{} <{}>", code[0], code[1])),
            "push authority" if value.to_lowercase().starts_with("stacked pr") => set("delivery.via", "pr".into()),
            "push authority" if value.to_lowercase().starts_with("local only") => set("loop.push", "false".into()),
            "toolchain" if !code.is_empty() => set("verify.setup", code.join(" && ")),
            "lockfiles" if !code.is_empty() => set("verify.protected", code.join("\n")),
            "lane gates" | "gate" if !code.is_empty() && !code.iter().any(|command| command.contains('<')) => {
                imported
                    .answers
                    .entry("verify.gates".into())
                    .or_default()
                    .extend(code.iter().flat_map(|command| [command, "\n"]));
                true
            }
            "security-critical" if !code.is_empty() => set("verify.security_critical", code.join("\n")),
            "copy rules" => {
                quoted("BUDDY_RATCHET_SKIP").map(|skip| set("profile.ratchet_skip", skip));
                quoted("BUDDY_RATCHET").is_some_and(|ratchet| set("profile.ratchet", ratchet))
            }
            _ => false,
        };
        let why = match key.to_lowercase().as_str() {
            "gate" | "lane gates" => "it names no command without a placeholder; add one to `gates` under [verify]",
            "security-critical" => "it names no path; add those to `security_critical` under [verify]",
            _ => "no setting fits it; put what agents should know in `rules` under [conclave]",
        };
        imported.unread.extend((!is_read).then(|| format!("{key}: {why}")));
    }
    found.then_some(imported)
}
