//! The text of COORD.md.

use std::sync::LazyLock;

use conclave_engine::TypedLine;
use conclave_protocol::{POPE, Post, Section, Time};
use regex::Regex;

use crate::clock;

const MARK: (&str, &str) = ("<!-- Lines may be added and deleted by hand. This copy is as of event ", ". -->");

static OWN_LINE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"^-\s(\d{4}-\d\d-\d\dT\d\d:\d\dZ)\s([^:]{1,40}):\s(.*)").expect("valid pattern"));

#[derive(Default)]
pub struct Parsed<'a> {
    pub lines: Vec<(Section, &'a str)>,
    /// The event that the copy was written at, before it was edited.
    pub as_of: Option<i64>,
    /// Whether it has every section, and so was not read halfway through being saved.
    pub is_whole: bool,
    pub own: Own,
}

/// What is under no section of the board: the text at the top, and the user's own sections.
#[derive(Clone, Default, PartialEq)]
pub struct Own {
    top: String,
    rest: String,
}

impl Own {
    pub fn titled(name: &str) -> Self {
        Self { top: format!("# COORD: {}\n", conclave_protocol::show::one_line(name)), rest: String::new() }
    }
}

pub fn parse(text: &str) -> Parsed<'_> {
    let (mut parsed, mut heading, mut seen) = (Parsed::default(), None, Vec::new());
    for line in text.lines() {
        if let Some(number) = line.strip_prefix(MARK.0) {
            parsed.as_of = number.trim_end().strip_suffix(MARK.1).and_then(|number| number.parse().ok());
            continue;
        }
        if let Some(title) = line.strip_prefix("## ") {
            let section =
                Section::ALL.into_iter().find(|it| it.title().eq_ignore_ascii_case(&title.trim().replace('’', "'")));
            heading = Some(section);
            if let Some(section) = section {
                seen.push(section);
                continue;
            }
        }
        match heading {
            Some(Some(section)) => parsed.lines.extend((!line.trim().is_empty()).then_some((section, line.trim_end()))),
            Some(None) => parsed.own.rest.extend([line, "\n"]),
            None => parsed.own.top.extend([line, "\n"]),
        }
    }
    parsed.is_whole = Section::ALL.iter().all(|section| seen.contains(section));
    parsed
}

pub fn render<'a>(own: &Own, as_of: i64, lines: impl Iterator<Item = (Section, &'a str)> + Clone) -> String {
    let mut text = format!("{}\n\n{}{as_of}{}\n", own.top.trim_end(), MARK.0, MARK.1);
    for section in Section::ALL {
        text.extend(["\n## ", section.title(), "\n"]);
        text.extend(lines.clone().filter(|(of, _)| *of == section).flat_map(|(_, line)| [line, "\n"]));
    }
    if !own.rest.is_empty() {
        text.extend(["\n", own.rest.trim_end(), "\n"]);
    }
    text
}

pub fn line_of(post: &Post) -> String {
    post.typed.clone().unwrap_or_else(|| format!("- {} {}: {}", clock::stamp(post.at), post.sender, post.text))
}

/// Only the user can write the file, so a line that names no sender is the Pope's.
pub fn typed(section: Section, line: &str) -> TypedLine {
    let (at, sender, text) = match OWN_LINE.captures(line).map(|parts| parts.extract()) {
        Some((_, [at, sender, text])) => {
            (at.parse::<jiff::Timestamp>().ok().map(|at| Time(at.as_millisecond())), sender, text)
        }
        None => (None, POPE, line.trim_start().trim_start_matches("- ")),
    };
    TypedLine { section, line: line.into(), at, sender: sender.into(), text: crate::secrets::hide(text) }
}
