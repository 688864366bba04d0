use conclave_engine::batch::{self, Batch};
use conclave_engine::prd;

pub const PRD: &str = "# PRD-7: Export

**Status:** Ready
**Depends on:** PRD-5 and [search](./search.md). Blocks PRD-9.

## Context

**Files analyzed:** `src/old.ts`

The bug is in `src/cited.ts`.

## Phase 1

**Files (3):**

- `./src/export.ts:40` - EDIT: call `src/helper.ts`
- NEW `src/csv/**`
- `src/kept.ts` - no changes

## Files to modify

| File | Change |
|---|---|
| `Makefile` | Add a target |

## Verification

```bash
cd web
npm install
npm test -- export
```

## Acceptance Criteria

- [ ] `make lint` passes
- [ ] It opens in a spreadsheet

## Negative Controls

| Gate | Negative control | Exact command |
|---|---|---|
| quoting | Drop the quotes | `npm test -- csv` |
| header | Hide it | by eye |
";

fn plan(files: &[(&str, &str)]) -> Result<Batch, String> {
    batch::plan(files.iter().map(|(path, text)| (path.to_string(), Ok(text.to_string()))).collect(), |_| None)
}

#[test]
fn a_prd_gives_what_it_declares_and_not_what_it_cites() {
    let prd::Prd { spec, depends_on, .. } = prd::read("export.md", PRD);
    assert_eq!(spec.files, ["src/export.ts", "src/csv/**", "Makefile"]);
    assert_eq!(depends_on, ["PRD-5", "./search.md"]);
    assert_eq!(spec.gates, ["cd web && npm test -- export", "make lint"]);
    assert_eq!(spec.criteria.len(), 2);
    assert_eq!(
        spec.controls.iter().map(|it| it.command.as_deref()).collect::<Vec<_>>(),
        [Some("npm test -- csv"), None]
    );
}

#[test]
fn line_ends_a_byte_order_mark_and_the_case_of_headings_change_nothing() {
    let facts = |text: &str| {
        let prd::Prd { spec, depends_on, .. } = prd::read("export.md", text);
        (spec.title, spec.files, spec.gates, spec.controls, spec.criteria, depends_on)
    };
    let recased = |case: fn(&str) -> String| {
        PRD.lines()
            .map(|line| if line.starts_with("## ") { case(line) } else { line.into() } + "\n")
            .collect::<String>()
    };
    for text in
        [PRD.replace('\n', "\r\n"), format!("\u{feff}{PRD}"), recased(str::to_uppercase), recased(str::to_lowercase)]
    {
        assert_eq!(facts(&text), facts(PRD));
    }
}

#[test]
fn paths_folders_and_globs_collide_however_they_are_spelled() {
    let files = ["`./src//a.rs`", "`src/*.rs`", "`docs/`", "`docs/a/b.md`", "`docs2/x.md`", "`src/a.ts`"];
    let texts: Vec<_> =
        (0..).zip(files).map(|(index, path)| (format!("{index}.md"), format!("Files: {path}"))).collect();
    let batch = plan(&texts.iter().map(|(path, text)| (&path[..], &text[..])).collect::<Vec<_>>()).unwrap();
    assert_eq!(batch.groups, [vec![0, 1], vec![2, 3], vec![4], vec![5]]);
}

#[test]
fn a_cycle_is_named() {
    let cycle =
        plan(&[("a.md", "Depends on: b.md"), ("b.md", "Depends on: PRD-3"), ("PRD-003.md", "Depends on: b.md")]);
    assert_eq!(cycle.err().unwrap(), "These PRDs depend on each other: b.md → PRD-003.md → b.md.");
}

#[test]
fn what_is_done_is_skipped_and_what_is_not_declared_is_missing() {
    let batch =
        plan(&[("README.md", "Hello"), ("old.md", "Status: Done"), ("new.md", "Depends on: old.md, gone.md")]).unwrap();
    assert_eq!(batch.skipped.len(), 2);
    let spec = &batch.prds[0].spec;
    assert!(spec.after.is_empty());
    assert_eq!(
        spec.missing,
        [
            "gone.md, which it depends on, is not in this batch",
            "files",
            "gates",
            "acceptance criteria",
            "negative controls"
        ]
    );
}

#[test]
fn files_are_found_in_each_usual_way_of_listing_them() {
    for (text, files) in [
        (
            "## Files\n- Backend\n  - `pay/`\n    - `retry.go` (new)\n- `docs/`\n  - Say so\n- `a.go`",
            "pay/retry.go, docs, a.go",
        ),
        (
            "## File structure\n```\nsend/\n├── sms/\n│   └── mod.rs  # new\n├── old.rs  # unchanged\n└── mail.rs\n```",
            "send/sms/mod.rs, send/mail.rs",
        ),
        ("**Files:**\n- Create: `a.rb`\n- Test: `spec/a.rb`\n- See: `b.rb`", "a.rb, spec/a.rb"),
        ("## Relevant Files\n- `docs/my file.md` - Extend\n- `db.ts` - Reference only", "docs/my file.md"),
        ("## Background\n### `old.ts`\n## Proposed changes\n### 1. `new.ts` (new)\nLike `lru.ts`.", "new.ts"),
        ("- [ ] T001 [P] Create the model in src/album.py", "src/album.py"),
    ] {
        assert_eq!(prd::read("x.md", text).spec.files.join(", "), files);
    }
}

#[test]
fn a_block_of_commands_fails_where_its_author_meant_it_to() {
    let gates = |block: &str| prd::read("x.md", &format!("## How to test\n```bash\n{block}\n```")).spec.gates;
    assert_eq!(gates("cd src  # go in\ngo test ./...\n./gradlew bootRun"), ["cd src && go test ./..."]);
    assert_eq!(gates("npm test |\n  grep ok &&\n  test -e out"), ["npm test | grep ok && test -e out"]);
    for whole in [
        "python3 - <<EOF\nassert False\nEOF",
        "for f in a b; do\n  test -e $f\ndone",
        "python3 -c '\nassert False\n'",
        "N=$(ls | wc -l)\ntest $N = 2",
    ] {
        assert_eq!(gates(whole), [format!("set -e\n{whole}")]);
    }
}

#[test]
fn one_finished_phase_does_not_make_a_prd_done() {
    let is_done = |text: &str| prd::read("x.md", text).is_done;
    assert!(!is_done("## Phase 1\nStatus: done\n## Phase 2\nStatus: todo"));
    assert!(
        is_done("Status: Shipped\n## Phase 2\nStatus: todo")
            && is_done("| Field | Value |\n|---|---|\n| Status | Done |")
    );
}

#[test]
fn a_range_of_dependencies_has_its_middle() {
    assert_eq!(prd::read("x.md", "Depends on: PRD-010 through PRD-012").depends_on, ["PRD-010", "PRD-012", "PRD-11"]);
}
