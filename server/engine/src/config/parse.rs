//! Reads conclave.toml, and says where and how it is wrong.

use std::fmt;
use std::ops::Range;

use conclave_protocol::{DEAN, show};
use serde::Deserialize;
use toml::de::{DeTable, DeValue};

use super::{Config, validate};

pub const MAX_BYTES: usize = 4 << 20;

#[derive(Clone, Debug, PartialEq)]
pub struct ConfigError {
    pub line: usize,
    pub source_line: String,
    pub cause: String,
    pub suggestion: String,
}

/// Reads on from the file's name: `conclave.toml:` and then this.
impl fmt::Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { line, source_line, cause, suggestion } = self;
        write!(f, "{line}: {cause}\n  {line} | {source_line}\n{suggestion}")
    }
}

pub fn parse(text: &str) -> Result<Config, ConfigError> {
    let error = |span: Option<Range<usize>>, cause: &str, suggestion: String| {
        let start = text.floor_char_boundary(span.map_or(0, |span| span.start));
        let line = text[..start].matches('\n').count() + 1;
        let source_line = show::clip(text.lines().nth(line - 1).unwrap_or_default(), 200);
        let suggestion = match source_line.contains(['“', '”', '‘', '’']) && !source_line.contains(['"', '\''])
        {
            true => "Replace the curly quotes with straight ones.".into(),
            false => suggestion,
        };
        ConfigError { line, source_line, cause: cause.into(), suggestion }
    };
    let read = || {
        let mut root = DeTable::parse(text)?;
        let ignored = super::strays::remove(root.get_mut());
        Ok(Config { ignored, ..Config::deserialize(toml::de::Deserializer::from(root))? })
    };
    let mut config = read().map_err(|it: toml::de::Error| {
        let (cause, suggestion) = explain(it.message());
        error(it.span(), &cause, suggestion)
    })?;
    config.fill_defaults();
    match validate::check(&config) {
        Ok(()) => Ok(config),
        Err(fault) => Err(error(locate(text, &fault.path), &fault.cause, fault.suggestion)),
    }
}

impl Config {
    fn fill_defaults(&mut self) {
        let Self { cardinals, devils, reviewers, spares, dean, .. } = self;
        dean.iter_mut().filter(|dean| dean.name.is_empty()).for_each(|dean| dean.name = DEAN.into());
        let roles = [
            ("cardinal", &mut cardinals[..]),
            ("devil", devils),
            ("reviewer", reviewers),
            ("spare", spares),
            (DEAN, dean.as_mut_slice()),
        ];
        for (role, members) in roles {
            for (index, member) in members.iter_mut().enumerate() {
                if member.name.is_empty() {
                    member.name = format!("{role}-{}", index + 1);
                }
                if member.runner.is_empty() {
                    member.runner = if matches!(role, "devil" | "reviewer") && member.provider.is_some() {
                        "api"
                    } else {
                        "claude"
                    }
                    .into();
                }
            }
        }
    }
}

/// Turns the TOML reader's message into a cause and a suggestion.
fn explain(message: &str) -> (String, String) {
    let quoted: Vec<_> = message.split('`').skip(1).step_by(2).collect();
    let says = |words: &str| message.contains(words);
    let suggestion = match quoted.as_slice() {
        [given, known @ ..] if says("unknown field") => {
            return (format!("unknown key `{given}`"), nearest(given, known));
        }
        [given, known @ ..] if says("unknown variant") => {
            return (format!("unknown value `{given}`"), nearest(given, known));
        }
        [key] if says("missing field") => {
            return (format!("this table has no `{key}`"), format!("Add `{key} = …` to it."));
        }
        _ if says("map, expected a sequence") => "Write this header with double brackets, such as [[cardinals]].",
        _ if says("expected a sequence") => "Write a list in brackets, such as [\"one\", \"two\"].",
        _ if says("expected f64") || says("expected u32") || says("expected usize") => {
            let cause =
                message.replace("f64", "a number").replace("u32", "a whole number").replace("usize", "a whole number");
            return (cause, "Write just the number, with no quotes and no unit.".into());
        }
        _ if says("expected a boolean") => "Write true or false, with no quotes.",
        _ if says("escape") => "Put text with backslashes in single quotes, such as 'time=(\\d+)'.",
        _ if says("duplicate") => "Remove one of the two.",
        _ if says("must be a share") => "Or leave it out, and Conclave sets one.",
        _ => "Text goes in double quotes, numbers go bare, and each `key = value` has its own line.",
    };
    (message.trim().into(), suggestion.into())
}

pub(super) fn nearest(given: &str, known: &[&str]) -> String {
    let likeness = |name: &str| strsim::jaro_winkler(&given.to_lowercase(), name);
    match known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b))) {
        Some(name) if likeness(name) > 0.8 => format!("Did you mean `{name}`?"),
        _ => format!("Use one of: {}.", known.join(", ")),
    }
}

/// Where the value at `path` stands, or else the nearest table that would hold it.
fn locate(text: &str, path: &[String]) -> Option<Range<usize>> {
    let root = DeValue::Table(DeTable::parse(text).ok()?.into_inner());
    let (mut value, mut span) = (&root, None);
    for step in path {
        // The Dean is the only member that is not in a list.
        if step.is_empty() {
            continue;
        }
        let Some(inner) = value.get(step.as_str()).or_else(|| value.get(step.parse::<usize>().ok()?)) else {
            break;
        };
        (value, span) = (inner.get_ref(), Some(inner.span()));
    }
    span
}
