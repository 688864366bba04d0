//! A change, laid out for reading, a page at a time.

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Diff {
    /// The paths of the first files.
    pub listed: Vec<String>,
    pub file_count: usize,
    pub files: Vec<FileDiff>,
    pub next: Option<DiffPlace>,
}

/// Where a page begins, by the index of a file and of a line in its diff.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(default)]
pub struct DiffPlace {
    pub file: usize,
    pub line: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct FileDiff {
    pub start: DiffPlace,
    pub path: String,
    /// What the lines do not show, such as "new file" or "binary".
    pub note: String,
    pub lines: Vec<DiffLine>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DiffLine {
    pub kind: LineKind,
    pub number: Option<u32>,
    /// Its text in pieces, each after the class that colours it, if any does.
    pub pieces: Vec<(String, String)>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LineKind {
    Hunk,
    Same,
    Added,
    Removed,
}
