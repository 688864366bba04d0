//! Which files a win may change without the Pope's leave.

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use globset::{GlobBuilder, GlobSet};
use regex::Regex;

use crate::config::{CONFIG_FILE, Config};
use crate::tampering::FileChange;

/// Files that say which tests run, or that run by themselves on the Pope's machine or in CI once they are merged.
const BY_NATURE: [&str; 25] = [
    CONFIG_FILE,
    "**/conftest.py",
    "{unittest,unittest.py,pytest,pytest.py}",
    "**/pytest.ini",
    "**/tox.ini",
    "**/{site,user}customize.py",
    "**/{jest,vitest}.config.*",
    "**/.mocharc*",
    "**/.cargo/config*",
    "**/.npmrc",
    ".githooks",
    ".husky",
    ".pre-commit-config.yaml",
    "lefthook.yml",
    ".gitmodules",
    "**/.gitattributes",
    ".github/workflows",
    ".gitlab-ci.yml",
    "**/.envrc",
    ".vscode",
    ".claude",
    ".mcp.json",
    ".codex",
    ".opencode",
    ".conclave",
];

/// Where benchmarks are usually kept. `cargo bench` and most wrappers run them without naming them.
const BENCHMARKS: [&str; 4] =
    ["**/benches", "{bench,benchmark,benchmarks}", "{bench,benchmark,benchmarks}.*", "**/*[._]{bench,benchmark}.*"];

static SCRIPT_OR_CHECK: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\.sh$|(^|[/_.-])(bench|benchmark|check|test|measure|eval|score|verify)s?[/_.-]")
        .expect("valid pattern")
});

/// Matches files, everything under folders, and globs, all from the repository's root.
pub fn matcher(patterns: &[String]) -> Result<GlobSet, globset::Error> {
    let mut set = GlobSet::builder();
    for pattern in patterns {
        let pattern = pattern.trim_start_matches("./").trim_matches('/');
        for glob in [pattern.to_owned(), format!("{pattern}/**")] {
            set.add(GlobBuilder::new(&glob).build()?);
        }
    }
    set.build()
}

/// A path or glob from the repository's root, with no `./` and no slash at either end.
pub fn normal(path: &str) -> String {
    path.trim().split('/').filter(|part| !["", "."].contains(part)).collect::<Vec<_>>().join("/")
}

/// A path of each list that could hold the same file. Between two globs, it errs towards a collision.
pub fn collision<'a>(ones: &'a [String], others: &'a [String]) -> Option<(&'a str, &'a str)> {
    let mut pairs = ones.iter().flat_map(|one| others.iter().map(move |other| (one.as_str(), other.as_str())));
    pairs.find(|(one, other)| Area::of(&normal(one)).overlaps(&Area::of(&normal(other))))
}

/// A normal path or glob, with the fixed text at either end of a glob.
pub struct Area<'a> {
    path: &'a str,
    ends: Option<(&'a str, &'a str)>,
    glob: OnceCell<GlobSet>,
}

impl<'a> Area<'a> {
    pub fn of(path: &'a str) -> Self {
        const WILD: [char; 6] = ['*', '?', '[', ']', '{', '}'];
        let ends = path.split_once(WILD).zip(path.rsplit_once(WILD)).map(|(start, end)| (start.0, end.1));
        Self { path, ends, glob: OnceCell::new() }
    }

    /// What every path in it begins with.
    pub fn start(&self) -> &'a str {
        self.ends.map_or(self.path, |(start, _)| start)
    }

    pub fn holds(&self, file: &str) -> bool {
        let is_under = file.strip_prefix(self.path).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'));
        is_under
            || self.ends.is_some()
                && self.glob.get_or_init(|| matcher(&[self.path.into()]).unwrap_or_default()).is_match(file)
    }

    pub fn overlaps(&self, other: &Area) -> bool {
        let nested = |one: &str, other: &str| one.starts_with(other) || other.starts_with(one);
        match (self.ends, other.ends) {
            (None, None) => self.holds(other.path) || other.holds(self.path),
            (Some(one), Some(other)) => {
                nested(one.0, other.0) && (one.1.ends_with(other.1) || other.1.ends_with(one.1))
            }
            (None, Some(_)) => other.overlaps(self),
            (Some((start, _)), None) => {
                let may_be_a_folder = !other.path.rsplit('/').next().unwrap_or(other.path).contains('.');
                nested(start, &format!("{}/", other.path)) && (may_be_a_folder || self.holds(other.path))
            }
        }
    }
}

/// Whether a file says which tests run, or runs by itself once it is merged.
pub fn is_protected_by_nature(path: &str) -> bool {
    matcher(&BY_NATURE.map(String::from)).is_ok_and(|globs| globs.is_match(path))
}

fn words(command: &str) -> impl Iterator<Item = &str> {
    command.split(|c: char| c.is_whitespace() || "\"'=;&|<>():@".contains(c)).map(|word| word.trim_start_matches("./"))
}

/// The paths that the checks name, directly or through what they run. `scripts` are those of package.json, and `read`
/// gives a file's text, or none.
pub fn named_by_checks(
    config: &Config,
    scripts: &BTreeMap<String, String>,
    read: impl Fn(&str) -> String,
) -> BTreeSet<String> {
    let mut unread: Vec<_> = config.checks().cloned().collect();
    let (mut named, mut seen) = (BTreeSet::new(), BTreeSet::new());
    while let Some(command) = unread.pop() {
        if !seen.insert(command.clone()) {
            continue;
        }
        for word in words(&command) {
            let implied: &[_] = match word {
                "npm" | "pnpm" | "yarn" | "bun" => &["package.json"],
                "make" => &["Makefile", "makefile", "GNUmakefile"],
                "just" => &["justfile", "Justfile"],
                _ => &[],
            };
            named.extend(implied.iter().chain([&word]).map(|path| path.to_string()));
            if implied == ["package.json"] {
                unread.extend(command.split_whitespace().filter_map(|name| scripts.get(name).cloned()));
                continue;
            }
            // Recipes and shell scripts also name the code under test, so only their scripts and checks count.
            for text in implied.iter().copied().chain(word.ends_with(".sh").then_some(word)).map(&read) {
                unread.extend(words(&text).filter(|word| SCRIPT_OR_CHECK.is_match(word)).map(String::from));
            }
        }
    }
    named
}

/// The changed files that the Pope protected, and the existing ones among those that the checks name.
pub fn protected(config: &Config, named: &BTreeSet<String>, files: &[FileChange]) -> Vec<String> {
    let chosen = matcher(&config.verify.protected).unwrap_or_default();
    let by_nature = matcher(&BY_NATURE.map(String::from)).unwrap_or_default();
    let benchmarks = matcher(&BENCHMARKS.map(String::from)).unwrap_or_default();
    let is_protected = |FileChange { path, is_new, .. }: &&FileChange| {
        // A new `pytest.py` is what `python -m pytest` would run.
        let module =
            path.strip_suffix("/__init__.py").or(path.strip_suffix("/__main__.py")).or(path.strip_suffix(".py"));
        let shadows =
            module.is_some_and(|module| config.checks().any(|command| command.contains(&format!("-m {module}"))));
        chosen.is_match(path)
            || by_nature.is_match(path)
            || if *is_new { shadows } else { named.contains(path.as_str()) || benchmarks.is_match(path) }
    };
    files.iter().filter(is_protected).map(|file| file.path.clone()).collect()
}

/// Tells the paths that a win could not change without the Pope's leave, as far as their names show.
pub fn asked_about(config: &Config) -> impl Fn(&str) -> bool {
    let globs: Vec<_> =
        BY_NATURE.into_iter().chain(BENCHMARKS).map(String::from).chain(config.verify.protected.clone()).collect();
    let (set, named) =
        (matcher(&globs).unwrap_or_default(), named_by_checks(config, &BTreeMap::new(), |_| String::new()));
    let is_fixed = |glob: &&String| !glob.starts_with("**");
    let fixed: Vec<_> = globs.iter().filter(is_fixed).map(|glob| normal(glob)).chain(named).collect();
    move |path| {
        set.is_match(path) || {
            let area = Area::of(path);
            fixed.iter().any(|inside| area.holds(inside))
        }
    }
}

/// The changed files outside a lane's `paths`. A lane with no paths may work anywhere.
pub fn outside(paths: &[String], files: &[FileChange]) -> Vec<String> {
    let paths: Vec<_> = paths.iter().map(|path| normal(path)).collect();
    let own: Vec<_> = paths.iter().map(|path| Area::of(path)).collect();
    files
        .iter()
        .map(|file| &file.path)
        .filter(|path| !own.is_empty() && !own.iter().any(|area| area.holds(path)))
        .cloned()
        .collect()
}

pub fn is_security_critical(config: &Config, files: &[FileChange]) -> bool {
    let critical = matcher(&config.verify.security_critical).unwrap_or_default();
    files.iter().any(|file| critical.is_match(&file.path))
}
