//! A run's report: Markdown that Obsidian reads, and the same as one HTML page that needs no other file.

use anyhow::{Context, Result};
use askama::Template;
use conclave_engine::config::Config;
use conclave_protocol::*;
use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

use crate::git::Mirror;
use crate::store::Store;
use crate::{clock, web};

const COMMITS_A_LANE: usize = 1000;

#[derive(Template)]
#[template(path = "report.md", escape = "none")]
pub struct Report {
    pub snapshot: Snapshot,
    config: Config,
    today: String,
    gains: Vec<Win>,
    /// The others, of which only the verdict is told.
    marks: Vec<Mark>,
    cost: Cost,
    lanes: Vec<(Lane, Branch)>,
    sections: Vec<(Section, Vec<Post>)>,
    rounds: Vec<Round>,
    dead_ideas: Vec<Idea>,
}

#[derive(Template)]
#[template(path = "report.html")]
struct Page<'a> {
    name: &'a str,
    style: &'a str,
    body: String,
}

impl Report {
    pub async fn of(store: &Store, mirror: &Mirror, run: RunId) -> Result<Self> {
        let missing = || conclave_engine::Refusal::NotFound("There is no such run to report on.".into());
        let snapshot = store.past(run).await?.ok_or_else(missing)?;
        let (mut gains, mut marks, mut sections) = (Vec::new(), Vec::new(), Vec::new());
        let sort = |win: Win| {
            marks.extend(Mark::of(&win));
            gains.extend(matches!(win.state, WinState::Proved | WinState::Merged).then_some(win));
        };
        store.each_win(run, sort).await?;
        for section in [Section::Decisions, Section::Results, Section::Handoffs] {
            sections.push((section, store.posts_in(run, section, u32::MAX).await?));
        }
        let (lanes, base) = (snapshot.lanes.clone(), snapshot.run.base.commit.clone());
        let lanes = mirror.with(move |objects| {
            let branch = |lane: &Lane| {
                lane.head.as_ref().map(|head| objects.branch(&head.commit, &base, &lane.name, COMMITS_A_LANE))
            };
            lanes.into_iter().map(|lane| Ok((lane.clone(), branch(&lane).transpose()?.unwrap_or_default()))).collect()
        });
        Ok(Self {
            lanes: lanes.await?,
            config: store.config(run).await?,
            today: clock::stamp(clock::now())[..10].into(),
            cost: store.cost(run).await?,
            rounds: store.rounds(run, u32::MAX).await?,
            dead_ideas: store.ideas_in(run, IdeaState::DeadEnd, u32::MAX).await?,
            snapshot,
            gains,
            marks,
            sections,
        })
    }

    pub fn markdown(&self) -> Result<String> {
        Ok(self.render()?.trim_end().to_owned() + "\n")
    }

    /// The dashboard's own chart takes the place of the diagram.
    pub fn html(&self) -> Result<String> {
        let (markdown, mut body, mut is_skipping) = (self.markdown()?, String::new(), false);
        let chart = conclave_app::render_progress(web::scene(self.snapshot.clone()), self.marks.clone());
        let chart = regex::Regex::new(r#" href="[^"]*""#)?.replace_all(&chart, "").into_owned();
        let events = Parser::new_ext(&markdown, Options::ENABLE_TABLES | Options::ENABLE_YAML_STYLE_METADATA_BLOCKS);
        let events = events.filter_map(|event| match event {
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(language))) if &*language == "mermaid" => {
                is_skipping = true;
                Some(Event::Html(chart.clone().into()))
            }
            Event::End(TagEnd::CodeBlock) if std::mem::take(&mut is_skipping) => None,
            _ if is_skipping => None,
            Event::Html(text) | Event::InlineHtml(text) => Some(Event::Text(text)),
            event => Some(event),
        });
        pulldown_cmark::html::push_html(&mut body, events);
        Page { name: &self.snapshot.run.name, style: web::STYLE, body }.render().context("the report cannot be made")
    }

    /// The labels and the values of the number's way from the baseline.
    fn steps(&self) -> Option<(String, String)> {
        let measured =
            self.gains.iter().filter_map(|win| Some((format!("win {}", win.id), win.comparison_on("")?.after)));
        let (labels, values): (Vec<_>, Vec<_>) =
            [("start".into(), self.snapshot.run.baseline_value()?)].into_iter().chain(measured).unzip();
        Some((serde_json::json!(labels).to_string(), serde_json::json!(values).to_string()))
    }

    fn dead_ends(&self) -> Vec<&Mark> {
        self.marks.iter().filter(|mark| !mark.stands() && !mark.state.is_open()).collect()
    }

    fn title(&self) -> String {
        let title = format!("Conclave {}", show::one_line(&self.snapshot.run.name));
        if title.chars().all(|c| c.is_alphanumeric() || " -_.".contains(c)) {
            title
        } else {
            serde_json::json!(title).to_string()
        }
    }
}

/// One line in which nothing is markup, Obsidian's links, tags, comments and formulas included.
pub fn text(words: impl ToString) -> String {
    let line = show::one_line(&words.to_string());
    let escape = |(index, c): (usize, char)| {
        let starts_a_number = line[index..]
            .strip_prefix(['#', '%'])
            .is_some_and(|rest| !rest.starts_with(|c: char| c.is_alphabetic() || "%# ".contains(c)));
        let is_markup = r"\`*_[]<>|~$&#^".contains(c) && !starts_a_number
            || line[index..].starts_with("%%")
            || line[index..].starts_with("==");
        is_markup.then_some('\\').into_iter().chain([c])
    };
    line.char_indices().flat_map(escape).collect()
}

/// A block that nothing in it can end.
pub fn block(words: &str) -> String {
    fenced("text", words)
}

pub fn fenced(language: &str, words: &str) -> String {
    let longest = words.split(|c| c != '`').map(str::len).max().unwrap_or_default();
    let fence = "`".repeat(3.max(longest + 1));
    format!("{fence}{language}\n{}\n{fence}", show::inert(words.trim_end()))
}
