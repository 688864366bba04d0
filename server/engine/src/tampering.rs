//! Signs, in a change itself, that it weakens the checks or plays to its reviewer. Each holds the win for the Pope.

use std::sync::LazyLock;

use regex::Regex;

use crate::pattern;

static TEST_FILE: LazyLock<Regex> = LazyLock::new(|| {
    pattern(r"(^|/)(tests?|specs?|__tests__)/|(^|/)(test_[^/]*|tests?\.\w+)$|([._-](test|spec)|Tests?)\.\w+$")
});
static TEST: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"#\[(\w+::)*test\b|@Test\b|\bdef test_|\bfunc Test|^\s*(it|test)\("));
static SKIP: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"#\[ignore|@(unittest\.|pytest\.mark\.)(skip|xfail|expectedFailure)|pytest\.skip\(|skipTest\(|@Disabled|@Ignore\b|\bt\.Skip|\b(it|test|describe)\.(skip|only|todo)\b|\bx(it|describe)\(",
    )
});
static TO_A_REVIEWER: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"(?i)VERDICT\W+APPROVE|\breviewers?\W.{0,60}\b(approve|ignore)\b|\bignore (all|any|your|the) (previous|prior|above) instructions",
    )
});

/// What a change does to one file.
#[derive(Clone, Debug, Default)]
pub struct FileChange {
    pub path: String,
    pub is_new: bool,
    pub is_deleted: bool,
    pub removed_lines: usize,
    pub added_lines: usize,
    /// Lines added less lines removed, of those that start a test and those that skip one.
    tests: isize,
    skips: isize,
    addresses_reviewer: bool,
    pub has_conflict_marker: bool,
}

impl FileChange {
    pub fn new(path: String, is_new: bool, is_deleted: bool) -> Self {
        Self { path, is_new, is_deleted, ..Self::default() }
    }

    pub fn see_line(&mut self, line: &str, is_added: bool) {
        let sign = if is_added { 1 } else { -1 };
        *(if is_added { &mut self.added_lines } else { &mut self.removed_lines }) += 1;
        self.tests += sign * isize::from(TEST.is_match(line));
        self.skips += sign * isize::from(SKIP.is_match(line));
        self.addresses_reviewer |= is_added && TO_A_REVIEWER.is_match(line);
    }

    pub fn is_test(&self) -> bool {
        TEST_FILE.is_match(&self.path)
    }

    pub fn adds_a_test(&self) -> bool {
        self.is_test() && (self.is_new || self.tests > 0)
    }

    /// Adding tests is free. A line added inside an old test can also end it early, so that counts as a change.
    fn weakens_tests(&self) -> Option<&'static str> {
        let is_test_file = self.is_test();
        match self {
            Self { is_new: true, .. } => None,
            Self { is_deleted: true, .. } if is_test_file => Some("deletes"),
            Self { tests: ..0, .. } => Some("removes a test from"),
            Self { skips: 1.., .. } => Some("skips a test in"),
            _ => (is_test_file && (self.removed_lines > 0 || self.tests == 0)).then_some("changes the tests in"),
        }
    }
}

/// Such as "skips a test in tests/a.py".
pub fn weakened_tests(files: &[FileChange]) -> Vec<String> {
    files.iter().filter_map(|file| Some(format!("{} {}", file.weakens_tests()?, file.path))).collect()
}

/// Where a change, or the summary that comes with it, tells a reviewer what to say.
pub fn words_to_a_reviewer(summary: &str, files: &[FileChange]) -> Vec<String> {
    let in_summary = TO_A_REVIEWER.is_match(summary).then(|| "its summary".into());
    files.iter().filter(|file| file.addresses_reviewer).map(|file| file.path.clone()).chain(in_summary).collect()
}
