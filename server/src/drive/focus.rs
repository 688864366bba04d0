//! `.paircode/`: a folder for each focus, with every version and review as a Markdown file.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use askama::Template;
use conclave_engine::config::paircode::{self, FocusSettings};
use conclave_protocol::{ALPHA, Drive, Gate, Matter, Seat, show};

use crate::project::Project;

pub const FOLDER: &str = ".paircode";
const MAX_BYTES: u64 = 8 << 20;
const MAX_TOPIC_CHARS: usize = 100_000;
const SHOWN_CHARS: usize = 300_000;
const HEADER_LINES: usize = 6;
const HISTORY: &str =
    "## History\n\n| # | Focus | Opened | Closed | Iterations | Result |\n|---|---|---|---|---|---|\n";

pub struct Focus {
    root: PathBuf,
    /// From that root.
    pub folder: String,
}

#[derive(Template)]
#[template(path = "focus.md", escape = "none")]
struct Page<'a> {
    name: &'a str,
    opened: &'a str,
    prompt: &'a str,
}

/// A repository that somebody else made could bring a link to any file of the user's.
pub fn inside(root: &Path, relative: &str) -> Result<PathBuf> {
    let path = root.join(relative);
    let link = path.ancestors().take_while(|part| *part != root).find(|part| part.is_symlink());
    ensure!(link.is_none(), "{} is a link. Make it a plain file or folder.", link.unwrap_or(&path).display());
    Ok(path)
}

pub fn read(root: &Path, relative: &str) -> Result<String> {
    let path = inside(root, relative)?;
    ensure!(
        path.metadata().map_or(0, |file| file.len()) <= MAX_BYTES,
        "{relative} is over the limit of {} MB.",
        MAX_BYTES >> 20
    );
    let text = fs::read_to_string(path).with_context(|| format!("{relative} cannot be read as UTF-8 text"))?;
    Ok(conclave_protocol::show::plain(&text))
}

pub fn write(root: &Path, relative: &str, text: &str) -> Result<()> {
    let path = inside(root, relative)?;
    path.parent().map(fs::create_dir_all).transpose()?;
    fs::write(&path, text)
        .and_then(|()| fs::File::open(&path)?.sync_data())
        .with_context(|| format!("cannot write {relative}"))
}

pub fn require_a_topic(topic: &str) -> Result<()> {
    ensure!(
        (1..=MAX_TOPIC_CHARS).contains(&topic.chars().count()),
        "Give a topic of up to {MAX_TOPIC_CHARS} characters."
    );
    Ok(())
}

fn names_in(folder: &Path) -> Vec<String> {
    let mut names: Vec<String> = fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|it| it.file_name().to_string_lossy().into())
        .collect();
    names.sort();
    names
}

impl Focus {
    pub fn of(project: &Project, drive: &Drive) -> Self {
        Self { root: project.root.clone(), folder: drive.folder.clone() }
    }

    /// Each after its number. The last is the active one.
    pub fn all(project: &Project) -> Vec<(u32, Self)> {
        let numbered = |name: String| {
            let number = name.strip_prefix("focus-")?.split('-').next()?.parse().ok()?;
            Some((number, Self { root: project.root.clone(), folder: format!("{FOLDER}/{name}") }))
        };
        let mut all: Vec<_> = names_in(&project.root.join(FOLDER)).into_iter().filter_map(numbered).collect();
        all.sort_by_key(|(number, _)| *number);
        all
    }

    pub fn active(project: &Project) -> Result<Self> {
        Ok(Self::all(project).pop().context("There is no focus yet. `conclave focus NAME` opens one.")?.1)
    }

    pub fn open(project: &Project, name: &str, prompt: &str) -> Result<Self> {
        require_a_topic(prompt)?;
        let lower = name.to_lowercase();
        let words: Vec<_> = lower.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect();
        let slug: String = if words.is_empty() { "unnamed".into() } else { words.join("-").chars().take(40).collect() };
        let number = Self::all(project).last().map_or(1, |(last, _)| last + 1);
        let (own, opened) =
            (format!("focus-{number:02}-{slug}"), jiff::ZonedDateTime::now().strftime("%Y-%m-%d %H:%M").to_string());
        let focus = Self { root: project.root.clone(), folder: format!("{FOLDER}/{own}") };
        let page = Page { name: &show::clip(&show::one_line(name), 200), opened: &opened, prompt };
        write(&focus.root, &format!("{}/FOCUS.md", focus.folder), &(page.render()? + "\n"))?;
        for matter in Matter::ALL {
            fs::create_dir_all(focus.root.join(focus.path(matter, "reviews")))?;
        }
        let path = format!("{FOLDER}/JOURNEY.md");
        let blank = format!(
            "# JOURNEY — {}\n\n## Active focus\n\nNone\n\n{HISTORY}\n## Roster\n\nSee peers.yaml.\n\n## Notes\n",
            project.folder_name()
        );
        let journey = if focus.root.join(&path).exists() { read(&focus.root, &path)? } else { blank };
        let active = regex::Regex::new(r"(## Active focus\n\n)[^#\n].*")?;
        let journey = active.replace(&journey, format!("${{1}}**{own}** — opened {opened}"));
        write(
            &focus.root,
            &path,
            &journey.replacen(HISTORY, &format!("{HISTORY}| {number} | {own} | {opened} | — | 0 | — |\n"), 1),
        )?;
        Ok(focus)
    }

    fn path(&self, matter: Matter, file: &str) -> String {
        format!("{}/{}/{file}", self.folder, matter.word())
    }

    pub fn text(&self) -> Result<String> {
        read(&self.root, &format!("{}/FOCUS.md", self.folder))
    }

    pub fn settings(&self) -> Result<FocusSettings> {
        paircode::settings(&self.text()?).map_err(|cause| anyhow::anyhow!("{}/FOCUS.md: {cause}.", self.folder))
    }

    /// A model's file, without its header.
    pub fn body(&self, matter: Matter, file: &str) -> Result<String> {
        let text = read(&self.root, &self.path(matter, file))?;
        let skipped = if text.starts_with("<!-- peer_id:") { HEADER_LINES } else { 0 };
        Ok(show::clip(text.splitn(skipped + 1, '\n').last().unwrap_or_default().trim(), SHOWN_CHARS))
    }

    pub fn write(
        &self,
        matter: Matter,
        file: &str,
        (seat, seconds, is_ok): (&Seat, f64, bool),
        text: &str,
    ) -> Result<()> {
        let (cli, model, ok) = (
            paircode::cli_of(seat),
            seat.model.as_deref().unwrap_or("(default)"),
            if is_ok { "True" } else { "False" },
        );
        let facts = [
            ("peer_id", &seat.name[..]),
            ("cli", cli),
            ("model", model),
            ("duration_s", &format!("{seconds:.1}")),
            ("ok", ok),
        ];
        let header = facts.map(|(key, value)| format!("<!-- {key}: {} -->\n", show::one_line(value))).concat();
        write(&self.root, &self.path(matter, file), &format!("{header}\n{text}\n"))
    }

    /// The file of each seat's last version. paircode keeps failed calls as versions, and those are passed over.
    fn latest(&self, matter: Matter) -> Result<BTreeMap<String, String>> {
        let mut versions = Vec::new();
        for name in names_in(&self.root.join(self.path(matter, ""))) {
            let parts = name.strip_suffix(".md").and_then(|stem| stem.rsplit_once("-v"));
            if let Some((seat, Ok(number))) = parts.map(|(seat, number)| (seat.to_owned(), number.parse::<u32>()))
                && !read(&self.root, &self.path(matter, &name))?
                    .lines()
                    .take(HEADER_LINES)
                    .any(|line| line == "<!-- ok: False -->")
            {
                versions.push((number, seat, name));
            }
        }
        versions.sort();
        Ok(versions.into_iter().map(|(_, seat, name)| (seat, name)).collect())
    }

    /// Alpha's sealed version, or else its last.
    pub fn outcome(&self, matter: Matter) -> Result<Option<String>> {
        let sealed = Some(format!("{ALPHA}-FINAL.md")).filter(|file| self.root.join(self.path(matter, file)).exists());
        let file = if sealed.is_some() { sealed } else { self.latest(matter)?.remove(ALPHA) };
        file.map(|file| self.body(matter, &file)).transpose()
    }

    /// Returns the files that it has written.
    pub fn seal(&self, matter: Matter) -> Result<Vec<String>> {
        let mut sealed = Vec::new();
        for (seat, file) in self.latest(matter)? {
            let path = sealed.push_mut(self.path(matter, &format!("{seat}-FINAL.md")));
            let (version, written_at) =
                (self.path(matter, &file), |path: &str| self.root.join(path).metadata()?.modified());
            match written_at(path) {
                // It is this version, with whatever the Pope has made of it.
                Ok(sealed_at) if sealed_at >= written_at(&version)? => continue,
                Ok(_) => fs::rename(
                    self.root.join(&path),
                    self.root.join(format!("{path}.before-{}", file.trim_end_matches(".md"))),
                )?,
                Err(_) => {}
            }
            write(&self.root, path, &read(&self.root, &version)?)?;
        }
        ensure!(!sealed.is_empty(), "{} has no version to seal.", self.path(matter, ""));
        let ticked = self.text()?.replace(&format!("- [ ] {}\n", matter.word()), &format!("- [x] {}\n", matter.word()));
        write(&self.root, &format!("{}/FOCUS.md", self.folder), &ticked)?;
        Ok(sealed)
    }

    /// Before a stage is run again, so that nothing of its last time is overwritten or taken for the new.
    pub fn set_aside(&self, matter: Matter) -> Result<()> {
        let folder = inside(&self.root, &self.path(matter, ""))?;
        let names = names_in(&folder);
        let aside =
            folder.join(format!("earlier-{}", 1 + names.iter().filter(|name| name.starts_with("earlier-")).count()));
        let is_written = |name: &&String| {
            name.ends_with(".md") && (name.contains("-v") || name.contains("-FINAL")) && !name.contains("HUMAN-GATE-")
        };
        for name in names
            .iter()
            .filter(|name| names.iter().any(|it| is_written(&it)) && (is_written(name) || *name == "reviews"))
        {
            fs::create_dir_all(&aside)?;
            fs::rename(folder.join(name), aside.join(name))?;
        }
        Ok(())
    }

    pub fn gate(&self, matter: Matter) -> Option<Gate> {
        let in_folder = |folder: String| {
            let names = names_in(&self.root.join(&folder)).into_iter();
            names
                .filter(|name| name.to_uppercase().starts_with("HUMAN-GATE-"))
                .map(move |name| format!("{folder}{name}"))
        };
        let files: Vec<_> = in_folder(self.path(matter, "")).chain(in_folder(format!("{}/", self.folder))).collect();
        let text: Vec<_> = files.iter().map(|file| read(&self.root, file).unwrap_or_default()).collect();
        let why = format!("It has met {}.", files.first()?.rsplit('/').next()?);
        Some(Gate { why, text: show::clip(&show::inert(&crate::secrets::hide(text.join("\n").trim())), 4000), files })
    }
}
