//! The files in `.conclave/` that go into briefs. Each is written once, and is the user's from then on.

use std::fs;
use std::io::Write;

use anyhow::{Context, Result, ensure};
use conclave_engine::config::Config;

use crate::project::Project;

pub const DEAN_FILE: &str = "DEAN.md";
const CARDINALS: (&str, &str) = ("CONCLAVE.md", include_str!("../../playbooks/CONCLAVE.md"));
const DEAN: (&str, &str) = (DEAN_FILE, include_str!("../../playbooks/DEAN.md"));
const LANE_HEADINGS: &str = "## What this lane is for\n\n## Your paths\n\n## Plan\n\n## Notes\n";
const MAX_BYTES: u64 = 32_000;

fn lane_file(lane: &str) -> (String, String) {
    (format!("lanes/{lane}.md"), format!("# Lane: {lane}\n\n{LANE_HEADINGS}"))
}

/// Also says which cannot be read, before any session would fail on it.
pub fn write_missing(project: &Project, config: &Config) -> Result<()> {
    let folder = project.visible_folder()?;
    fs::create_dir_all(folder.join("lanes"))?;
    let own = [CARDINALS, DEAN].map(|(name, text)| (name.to_owned(), text.to_owned()));
    for (name, text) in own.into_iter().chain(config.cardinals.iter().map(|member| lane_file(&member.name))) {
        match fs::File::create_new(folder.join(&name)) {
            Ok(mut file) => file.write_all(text.as_bytes())?,
            Err(_) => drop(read(project, (&name, ""))?),
        }
    }
    Ok(())
}

fn read(project: &Project, (name, default): (&str, &str)) -> Result<String> {
    let path = project.root.join(".conclave").join(name);
    let Ok(file) = path.symlink_metadata() else { return Ok(default.into()) };
    // A repository that somebody else made could bring a link to any file of the user's.
    let is_inside =
        path.canonicalize().is_ok_and(|real| real.starts_with(&project.root) && !real.starts_with(&project.git_dir));
    ensure!(is_inside, "{} leads out of the repository. Put its text in the file itself.", path.display());
    ensure!(
        file.len() <= MAX_BYTES,
        "{} is over the limit of {} kB for a brief. Shorten it.",
        path.display(),
        MAX_BYTES / 1000
    );
    let text =
        fs::read_to_string(&path).with_context(|| format!("{} cannot be read. Save it as UTF-8", path.display()))?;
    Ok(conclave_protocol::show::plain(&text))
}

pub fn of_cardinals(project: &Project) -> Result<String> {
    read(project, CARDINALS)
}

pub fn of_dean(project: &Project) -> Result<String> {
    read(project, DEAN)
}

/// Empty while nobody has written in it.
pub fn of_lane(project: &Project, lane: &str) -> Result<String> {
    let (name, blank) = lane_file(lane);
    Ok(Some(read(project, (&name, ""))?).filter(|text| *text != blank).unwrap_or_default())
}
