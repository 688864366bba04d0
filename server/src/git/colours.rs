//! Syntax colours for the lines of one hunk, which is read as if its file began there.

use std::sync::LazyLock;

use conclave_protocol::LineKind;
use syntect::easy::ScopeRegionIterator;
use syntect::parsing::{ParseState, Scope, ScopeStack, SyntaxSet};

/// A longer line is generated or minified, and would take long.
const MAX_BYTES: usize = 400;
/// Endings with no grammar of their own, and the nearest that has one.
const ALIKE: [(&[&str], &str); 3] =
    [(&["ts", "tsx", "jsx", "mjs", "cjs"], "js"), (&["cu", "cuh", "hip", "cl", "metal"], "cpp"), (&["kt"], "java")];

static SYNTAXES: LazyLock<SyntaxSet> = LazyLock::new(SyntaxSet::load_defaults_newlines);
/// The first that a piece of text is inside of gives its class.
static CLASSES: LazyLock<Vec<(Scope, &str)>> = LazyLock::new(|| {
    let classes = [
        ("comment", "comment"),
        ("string", "string"),
        ("constant", "number"),
        ("keyword.operator", ""),
        ("keyword", "keyword"),
        ("storage", "keyword"),
        ("entity.name", "name"),
        ("support", "name"),
    ];
    classes.into_iter().filter_map(|(scope, class)| Some((Scope::new(scope).ok()?, class))).collect()
});

type Side = (ParseState, ScopeStack);

/// Follows the old and the new text apart.
pub struct Painter {
    old: Side,
    new: Side,
}

impl Painter {
    pub fn of(path: &str) -> Self {
        let ending = path.rsplit(['.', '/']).next().unwrap_or(path);
        let ending = ALIKE.iter().find(|(endings, _)| endings.contains(&ending)).map_or(ending, |(_, alike)| alike);
        let syntax = SYNTAXES.find_syntax_by_extension(ending).unwrap_or_else(|| SYNTAXES.find_syntax_plain_text());
        let side = (ParseState::new(syntax), ScopeStack::new());
        Self { old: side.clone(), new: side }
    }

    pub fn paint(&mut self, kind: LineKind, text: String) -> Vec<(String, String)> {
        let painted = pieces(if kind == LineKind::Removed { &mut self.old } else { &mut self.new }, &text);
        if kind == LineKind::Same {
            self.old = self.new.clone();
        }
        painted.unwrap_or(vec![(String::new(), text)])
    }
}

fn pieces((parser, scopes): &mut Side, text: &str) -> Option<Vec<(String, String)>> {
    let line = (text.len() <= MAX_BYTES).then(|| format!("{text}\n"))?;
    let mut pieces: Vec<(String, String)> = Vec::new();
    for (piece, step) in ScopeRegionIterator::new(&parser.parse_line(&line, &SYNTAXES).ok()?, &line) {
        scopes.apply(step).ok()?;
        let inside = CLASSES.iter().find(|(kind, _)| scopes.as_slice().iter().any(|scope| kind.is_prefix_of(*scope)));
        let (class, piece) = (inside.map_or("", |(_, class)| class), piece.trim_end_matches('\n'));
        match pieces.last_mut() {
            Some((last, text)) if last == class => text.push_str(piece),
            _ if piece.is_empty() => {}
            _ => pieces.push((class.into(), piece.into())),
        }
    }
    Some(pieces)
}
