//! Turns a person's answers into conclave.toml, for the pages and for `conclave init` alike.

pub mod edit;
mod keys;
pub mod seats;
pub mod suggest;

use std::io::Write;

use anyhow::{Result, bail, ensure};
use conclave_engine::config::{self, CONFIG_FILE};
use conclave_protocol::{Answers, Form};
use toml_edit::DocumentMut;

use self::keys::Kind;
use crate::git::UserRepo;
use crate::project::Project;

const KEYS: [(&str, Kind); 26] = [
    ("conclave.name", Kind::Text),
    ("conclave.goal", Kind::Text),
    ("conclave.done_when", Kind::Text),
    ("conclave.budget", Kind::Text),
    ("conclave.rules", Kind::Lines),
    ("measure.command", Kind::Text),
    ("measure.pattern", Kind::Text),
    ("measure.better", Kind::Text),
    ("measure.unit", Kind::Text),
    ("measure.target", Kind::Number("finish line")),
    ("verify.setup", Kind::Text),
    ("verify.gates", Kind::Lines),
    ("verify.protected", Kind::Lines),
    ("verify.security_critical", Kind::Lines),
    ("profile.plan", Kind::Text),
    ("profile.author", Kind::Text),
    ("profile.ratchet", Kind::Text),
    ("profile.ratchet_skip", Kind::Text),
    ("delivery.via", Kind::Text),
    ("budget.usd", Kind::Number("budget")),
    ("budget.hours", Kind::Number("time limit")),
    ("budget.day_usd", Kind::Number("budget for a day")),
    ("budget.lane_usd", Kind::Number("budget for a lane")),
    ("loop.push", Kind::Flag),
    ("pope.notify", Kind::Text),
    ("pope.auto_merge", Kind::Flag),
];

pub fn answers<const N: usize>(pairs: [(&str, &str); N]) -> Answers {
    pairs.into_iter().map(|(key, text)| (key.into(), text.into())).collect()
}

/// conclave.toml with its comments and layout.
pub fn open(project: &Project) -> Result<DocumentMut> {
    project.config()?;
    Ok(project.config_text()?.parse()?)
}

pub async fn new_document(project: &Project) -> Result<DocumentMut> {
    let user = UserRepo::new(project);
    let branch = match user.current_branch().await {
        Some(branch) => branch,
        None => user.default_branch().await,
    };
    let mut document: DocumentMut = "[conclave]\n".parse()?;
    document["conclave"]["name"] = toml_edit::value(project.folder_name());
    document["conclave"]["base_branch"] = toml_edit::value(branch);
    Ok(document)
}

pub fn read(document: &DocumentMut) -> Answers {
    keys::read(document.as_table(), &KEYS)
}

/// Sets these keys, and leaves the others and all comments as they are.
pub fn fill(document: &mut DocumentMut, changes: &Answers) -> Result<()> {
    let unit = changes.get("measure.unit").cloned().or(read(document).remove("measure.unit")).unwrap_or_default();
    keys::fill(document.as_table_mut(), &KEYS, changes, unit.trim())?;
    let now = read(document);
    if now["measure.command"].is_empty() {
        let keeps = |key: &str| changes.get(key).is_some_and(|text| !text.trim().is_empty());
        ensure!(
            !keeps("measure.pattern") && !keeps("measure.target"),
            "A pattern or a finish line needs the command that measures the goal."
        );
        document.remove("measure");
    }
    Ok(())
}

/// What a form has changed. It is then made to stand on the `present` answers, so that it can be shown again.
/// A key that the file has changed in another way meanwhile is an error, once.
pub fn changes(form: &mut Form, present: Answers) -> Result<Answers> {
    let mut changes = std::mem::take(&mut form.typed);
    changes.values_mut().for_each(|text| *text = keys::plain(text));
    changes.retain(|key, text| form.shown.get(key).map_or("", String::as_str) != text);
    let is_disputed = |(key, text): &(&String, &String)| {
        changes.get(*key).is_some_and(|typed| typed != *text)
            && form.shown.get(*key).map_or("", String::as_str) != *text
    };
    let disputed: Vec<_> = present.iter().filter(is_disputed).map(|(key, text)| format!("\n{key}: {text}")).collect();
    form.typed = present.clone().into_iter().chain(changes.clone()).collect();
    form.shown = present;
    ensure!(
        disputed.is_empty(),
        "Nothing is saved, as {CONFIG_FILE} was edited after this form was opened. It now has:{}\nSave again to replace that with yours.",
        disputed.concat()
    );
    Ok(changes)
}

pub fn write(project: &Project, document: &DocumentMut) -> Result<()> {
    let text = document.to_string();
    if let Err(error) = config::parse(&text) {
        bail!("In `{}`, {}. {}", error.source_line.trim(), error.cause, error.suggestion);
    }
    write_text(project, &text)
}

pub fn write_text(project: &Project, text: &str) -> Result<()> {
    let path = project.config_path().canonicalize().unwrap_or(project.config_path());
    let readable = std::os::unix::fs::PermissionsExt::from_mode(0o644);
    let permissions = path.metadata().map_or(readable, |file| file.permissions());
    let mut file =
        tempfile::Builder::new().permissions(permissions).tempfile_in(path.parent().unwrap_or(&project.root))?;
    file.write_all(text.as_bytes())?;
    file.persist(path)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edit_loses_no_comment_and_no_word() -> Result<()> {
        let text = "cardinals = [\n{ name = 'a' }, # First\n]\n[budget]\n# Why\nusd = 5\nhours = 2\n";
        let mut document: DocumentMut = text.parse()?;
        fill(&mut document, &answers([("budget.usd", "")]))?;
        seats::edit(&mut document, "cardinals", "a", &answers([("runner", "custom"), ("command", "paint #fff now")]))?;
        let text = document.to_string();
        assert!(["# First", "# Why", r##"["paint", "#fff", "now"]"##].iter().all(|part| text.contains(part)), "{text}");
        Ok(())
    }
}
