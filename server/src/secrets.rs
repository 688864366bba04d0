//! The secrets that Conclave knows of, which are blanked out of every text that it stores or shows.

use std::collections::BTreeSet;
use std::sync::{LazyLock, PoisonError, RwLock};

use anyhow::{Context, Result};
use conclave_engine::config::Config;
use regex::{Captures, Regex};

use crate::project::Project;

const BLANK: &str = "[secret]";
/// A shorter value would blank out ordinary words.
const SHORTEST: usize = 8;
/// Stands in the run's copy of the config for a secret that is written out in conclave.toml.
const IN_THE_FILE: &str = "(a secret: see conclave.toml)";

static KNOWN: RwLock<BTreeSet<String>> = RwLock::new(BTreeSet::new());
static SECRET_NAME: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("(?i)key|token|secret|passw|credential|auth|cookie").expect("valid pattern"));
static VARIABLE: LazyLock<Regex> = LazyLock::new(|| Regex::new(r"\$(\w+)|\$\{(\w+)\}").expect("valid pattern"));

/// Line by line, since that is how output is read.
pub fn remember(secret: &str) {
    let parts =
        secret.lines().map(|line| line.trim().trim_start_matches("Bearer ")).filter(|line| line.len() >= SHORTEST);
    KNOWN.write().unwrap_or_else(PoisonError::into_inner).extend(parts.map(String::from));
}

pub fn hide(text: &str) -> String {
    let known = KNOWN.read().unwrap_or_else(PoisonError::into_inner);
    // In reverse, so that a secret goes before one that is only its beginning.
    known
        .iter()
        .rev()
        .filter(|secret| text.contains(*secret))
        .fold(text.to_owned(), |text, secret| text.replace(secret, BLANK))
}

/// Learns the secrets that a config lets sessions see, or that the gateway holds.
pub fn learn(project: &Project, config: &Config) {
    let keys = config.members().filter_map(|member| config.route(member).provider?.api_key_env);
    let passed = config.sandbox.env.iter().filter(|name| SECRET_NAME.is_match(name)).cloned();
    keys.chain(passed)
        .chain(config.judge.iter().filter_map(|judge| judge.token_env.clone()))
        .filter_map(|name| std::env::var(name).ok())
        .for_each(|value| remember(&value));

    let tables = config.members().map(|member| &member.env).chain(config.providers.values().map(|it| &it.headers));
    for (name, value) in tables
        .flatten()
        .filter(|(name, value)| SECRET_NAME.is_match(name) || VARIABLE.is_match(value) && SECRET_NAME.is_match(value))
    {
        if value != IN_THE_FILE {
            remember(&expand(value));
        } else if let Ok(written) = project.config() {
            let tables =
                written.members().map(|member| &member.env).chain(written.providers.values().map(|it| &it.headers));
            tables.filter_map(|table| table.get(name)).for_each(|value| remember(value));
        }
    }
    let dotenvs = config.verify.copy.iter().filter(|path| path.contains(".env"));
    for text in dotenvs.filter_map(|path| std::fs::read_to_string(project.root.join(path)).ok()) {
        let settings =
            text.lines().filter_map(|line| line.split_once('=')).filter(|(name, _)| SECRET_NAME.is_match(name));
        settings.for_each(|(_, value)| remember(value.trim().trim_matches(['"', '\''])));
    }
}

/// Takes the secrets that are written out in a config out of it, before it is stored.
pub fn withhold(config: &mut Config) {
    let Config { cardinals, devils, reviewers, spares, dean, providers, .. } = config;
    let members = [cardinals, devils, reviewers, spares].into_iter().flatten().chain(dean);
    let tables =
        members.map(|member| &mut member.env).chain(providers.values_mut().map(|provider| &mut provider.headers));
    for (name, value) in tables.flatten() {
        if SECRET_NAME.is_match(name) && !VARIABLE.is_match(value) && value.len() >= SHORTEST {
            *value = IN_THE_FILE.into();
        }
    }
}

/// The value of a member's variable or a provider's header. `written` finds it in conclave.toml, if it was withheld.
pub fn reveal(project: &Project, stored: &str, written: impl FnOnce(&Config) -> Option<&String>) -> Result<String> {
    if stored != IN_THE_FILE {
        return Ok(expand(stored));
    }
    let value = written(&project.config()?).cloned().context("a secret that conclave.toml had is no longer there")?;
    remember(&value);
    Ok(value)
}

/// Fills in `$NAME` and `${NAME}` from the server's environment. One that is not set stays as it is.
pub fn expand(value: &str) -> String {
    let fill = |found: &Captures| {
        let name = found.get(1).or(found.get(2)).map_or("", |name| name.as_str());
        std::env::var(name).unwrap_or_else(|_| found[0].to_owned())
    };
    VARIABLE.replace_all(value, fill).into_owned()
}
