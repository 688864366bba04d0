//! `conclave install` and `uninstall`. They change only files that they have written, and that nobody has edited.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::terminal::say;
use crate::token;

const SKILLS: [(&str, &str); 3] = [
    ("conclave-drive/SKILL.md", include_str!("../../plugin/skills/conclave-drive/SKILL.md")),
    ("conclave/SKILL.md", include_str!("../../plugin/skills/conclave/SKILL.md")),
    ("conclave-setup/SKILL.md", include_str!("../../plugin/skills/conclave-setup/SKILL.md")),
];
/// Claude Code loads a skill's folder that has this as a plugin, and so gets the MCP tools.
const MANIFEST: (&str, &str) =
    ("conclave/.claude-plugin/plugin.json", include_str!("../../plugin/.claude-plugin/plugin.json"));
const SET_ASIDE: &str = "before-conclave";

/// Each with its content, and the folder of skills that it is in.
fn files() -> Result<Vec<(PathBuf, String, PathBuf)>> {
    let home = std::env::home_dir().context("HOME is not set")?;
    let claude = std::env::var_os("CLAUDE_CONFIG_DIR").map_or(home.join(".claude"), PathBuf::from).join("skills");
    let mut files = vec![(claude.join(MANIFEST.0), MANIFEST.1.into(), claude.clone())];
    for folder in [claude, home.join(".agents/skills")] {
        files.extend(SKILLS.map(|(name, text)| (folder.join(name), signed(text), folder.clone())));
    }
    Ok(files)
}

/// Its last line lets a later version tell it from one that was edited.
fn signed(text: &str) -> String {
    format!("{text}\n<!-- conclave install {} -->\n", &token::hash(text)[..16])
}

fn is_ours(path: &Path) -> bool {
    let text = fs::read_to_string(path).unwrap_or_default();
    text == MANIFEST.1 || text.rsplit_once("\n<!-- conclave install ").is_some_and(|(body, _)| signed(body) == text)
}

pub fn install(force: bool) -> Result<()> {
    let files = files()?;
    let is_foreign = |path: &Path| path.symlink_metadata().is_ok() && !is_ours(path);
    for (path, ..) in files.iter().filter(|(path, ..)| is_foreign(path)) {
        let aside = path.with_added_extension(SET_ASIDE);
        ensure!(
            force,
            "{} is not Conclave's, or has been edited. `conclave install --force` sets it aside.",
            path.display()
        );
        ensure!(!aside.exists(), "{} cannot be set aside, since {} exists.", path.display(), aside.display());
    }
    for (path, text, _) in &files {
        if is_foreign(path) {
            fs::rename(path, path.with_added_extension(SET_ASIDE))?;
        }
        path.parent().map(fs::create_dir_all).transpose()?;
        fs::write(path, text).with_context(|| format!("cannot write {}", path.display()))?;
        say(format!("Wrote {}", path.display()));
    }
    if which::which("conclave").is_err() {
        say("The skills run `conclave`, which is not on your PATH yet.");
    }
    Ok(())
}

pub fn uninstall() -> Result<()> {
    for (path, _, skills) in files()?.into_iter().filter(|(path, ..)| path.exists()) {
        if !is_ours(&path) {
            say(format!("Left {}, which is not as Conclave wrote it", path.display()));
            continue;
        }
        fs::remove_file(&path)?;
        say(format!("Removed {}", path.display()));
        fs::rename(path.with_added_extension(SET_ASIDE), &path).ok();
        // Only empty folders go.
        let top = skills.parent().unwrap_or(&skills);
        path.ancestors().skip(1).take_while(|folder| folder.starts_with(top)).try_for_each(fs::remove_dir).ok();
    }
    Ok(())
}
