//! Markdown as a flat list of blocks, each with the headings and the label that it stands under.

use std::sync::LazyLock;

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};
use regex::Regex;

use crate::pattern;

/// Such as `Files (max 5):`, in bold or not.
static LABEL: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"^(\p{L}[^:`.\n]{0,70}|\p{L}[\w ]{0,30}\([^:)]*\)):(?:\s+|$)"));
static NUMBERING: LazyLock<Regex> = LazyLock::new(|| pattern(r"^[^\p{L}`]*"));

#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    /// A paragraph, or what follows a label on its line.
    Text,
    Item,
    /// One that has code in it.
    Heading,
    /// Each cell after its column's name.
    Row(Vec<(String, String)>),
    /// With its language.
    Code(String),
}

/// Emphasis is gone from its text, and code stands between backticks. Headings and labels are in small letters.
#[derive(Clone, Debug)]
pub struct Block {
    pub kind: Kind,
    pub text: String,
    pub headings: Vec<String>,
    /// The label or the sentence that leads into it, or else its nearest heading.
    pub label: String,
    /// How many lists it is in.
    pub depth: usize,
}

#[derive(Default)]
pub struct Document {
    pub title: Option<String>,
    pub blocks: Vec<Block>,
    headings: Vec<(usize, String)>,
    lead: Option<String>,
    depth: usize,
}

pub fn read(text: &str) -> Document {
    let options = Options::ENABLE_TABLES | Options::ENABLE_TASKLISTS | Options::ENABLE_YAML_STYLE_METADATA_BLOCKS;
    let (mut document, mut words) = (Document::default(), String::new());
    let (mut columns, mut cells, mut language, mut links) = (Vec::new(), Vec::new(), String::new(), Vec::new());
    for event in Parser::new_ext(text, options) {
        match event {
            Event::Text(text) | Event::InlineHtml(text) => words += &text,
            Event::Code(code) => words.extend(["`", &code.replace('`', "'"), "`"]),
            Event::SoftBreak | Event::HardBreak => words.push('\n'),
            Event::Start(Tag::Link { dest_url, .. }) => links.push(dest_url),
            Event::End(TagEnd::Link) => {
                words.extend(links.pop().filter(|link| link.contains(".md")).map(|link| format!(" ({link})")))
            }
            Event::End(TagEnd::Heading(level)) => document.heading(level as usize, &std::mem::take(&mut words)),
            Event::End(TagEnd::Paragraph) if document.depth == 0 => document.paragraph(&std::mem::take(&mut words)),
            Event::End(TagEnd::MetadataBlock(_)) => {
                std::mem::take(&mut words).lines().for_each(|line| document.front_matter(line))
            }
            Event::Start(Tag::List(_)) | Event::End(TagEnd::Item | TagEnd::Paragraph) => {
                document.item(&std::mem::take(&mut words));
                document.depth += usize::from(matches!(event, Event::Start(_)));
            }
            Event::End(TagEnd::List(_)) => document.depth -= 1,
            Event::Start(Tag::CodeBlock(kind)) => {
                document.item(&std::mem::take(&mut words));
                language = if let CodeBlockKind::Fenced(name) = kind { name.to_lowercase() } else { String::new() };
            }
            Event::End(TagEnd::CodeBlock) => {
                document.push(Kind::Code(language.clone()), std::mem::take(&mut words), None)
            }
            Event::End(TagEnd::TableCell) => cells.push(std::mem::take(&mut words).trim().to_owned()),
            Event::End(TagEnd::TableHead) => columns = cells.drain(..).map(|name| name.to_lowercase()).collect(),
            Event::End(TagEnd::TableRow) => {
                let text = cells.join(" | ");
                document.push(Kind::Row(columns.iter().cloned().zip(cells.drain(..)).collect()), text, None);
            }
            _ => {}
        }
    }
    document
}

fn name(text: &str) -> String {
    NUMBERING.replace(text.trim().trim_end_matches(':'), "").to_lowercase()
}

/// The label that a line starts with, and the rest of it.
fn labelled(line: &str) -> Option<(String, &str)> {
    LABEL.captures(line).map(|parts| (name(&parts[1]), &line[parts.get_match().end()..]))
}

impl Document {
    fn push(&mut self, kind: Kind, text: String, own_label: Option<String>) {
        let headings: Vec<_> =
            self.headings.iter().filter(|(level, _)| *level > 1).map(|(_, name)| name.clone()).collect();
        let label = own_label.or(self.lead.clone()).or(headings.last().cloned()).unwrap_or_default();
        self.blocks.push(Block { kind, text, headings, label, depth: self.depth });
    }

    fn heading(&mut self, level: usize, text: &str) {
        let is_title = self.title.is_none() && level == 1;
        self.title = self.title.take().or(is_title.then(|| text.replace('`', "")));
        self.headings.retain(|(above, _)| *above < level);
        self.headings.push((if is_title { 1 } else { level.max(2) }, name(text)));
        self.lead = None;
        if text.contains('`') && !is_title {
            self.push(Kind::Heading, text.into(), None);
        }
        if let Some((label, rest)) = labelled(text).filter(|(_, rest)| !rest.is_empty() && !is_title) {
            self.push(Kind::Text, rest.into(), Some(label));
        }
    }

    fn front_matter(&mut self, line: &str) {
        match line.trim().strip_prefix("- ") {
            Some(item) => self.push(Kind::Item, item.into(), None),
            None => self.paragraph(
                &line
                    .split_once(':')
                    .map_or(line.into(), |(key, rest)| format!("{}:{rest}", key.replace(['_', '-'], " "))),
            ),
        }
    }

    /// Labelled lines often follow each other with no blank line.
    fn paragraph(&mut self, text: &str) {
        let mut parts: Vec<String> = Vec::new();
        for line in text.lines() {
            match parts.last_mut().filter(|_| labelled(line).is_none() || line.starts_with(char::is_lowercase)) {
                Some(part) => part.extend([" ", line]),
                None => parts.push(line.into()),
            }
        }
        for part in parts {
            let (label, rest) = labelled(&part).map_or((None, part.as_str()), |(label, rest)| (Some(label), rest));
            let leads_on = part.trim_end().ends_with(':');
            // A sentence between a heading and its list leaves the list under that heading.
            let is_plain = label.is_none() && !part.to_lowercase().starts_with("depends");
            self.lead = None;
            self.push(Kind::Text, rest.into(), label.clone());
            self.lead = (leads_on && !is_plain).then(|| label.unwrap_or(name(&part)));
        }
    }

    fn item(&mut self, text: &str) {
        // A label right under a list, with no blank line, is part of its last item to Markdown.
        let is_label = |line: &&str| {
            labelled(line).is_some_and(|(_, rest)| rest.is_empty()) && line.starts_with(char::is_uppercase)
        };
        let length = text.lines().skip(1).position(|line| is_label(&line)).map_or(usize::MAX, |index| index + 1);
        let item = text.lines().take(length).collect::<Vec<_>>().join(" ");
        if !item.trim().is_empty() {
            self.push(Kind::Item, item.trim().into(), None);
        }
        self.paragraph(&text.lines().skip(length).collect::<Vec<_>>().join("\n"));
    }
}

/// Each piece of code in a text, with the words that follow it.
pub fn code_spans(text: &str) -> impl Iterator<Item = (&str, &str)> {
    text.split('`').skip(1).step_by(2).zip(text.split('`').skip(2).step_by(2))
}
