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
