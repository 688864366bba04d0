//! A folder of PRDs, and the evidence that each delivery needs.

use conclave_protocol::*;
use serde_json::{Value, json};

use crate::world::*;

/// Its reviewer approves, and as a saboteur it turns `yes` into `no`.
const CRITIC: &str = "if [ $CONCLAVE_ROLE = saboteur ]; then sed -i s/yes/no/ src/x; else echo 'CRITERION 2: MET'; echo 'VERDICT: APPROVE'; fi";
const BUILD: &str = "echo yes > src/x; commit 'Say yes'";

fn world_with(prd: &str, build: &str) -> World {
    let world = World::for_building();
    world.add_scripted("reviewers", "critic", "family = 'other'", CRITIC);
    world.write("prds/x.md", &format!("# Say yes\n\n## Files\n\n- `src/x`\n- `tests/x.sh`\n\n{prd}\n"));
    world.sh("git add -A; git commit -qm PRD");
    world.script("prd-x", build);
    world
}

fn control(fault: &str, command: &str) -> String {
    format!(
        "## Negative controls\n\n| Gate | Negative control | Exact command |\n|---|---|---|\n| answer | {fault} | `{command}` |"
    )
}

fn check<'a>(win: &'a Win, name: &str) -> &'a Check {
    win.proof.checks.iter().find(|check| check.name.starts_with(name)).unwrap_or_else(|| panic!("{:?}", win.proof))
}

#[test]
fn a_fault_in_words_is_made_by_another_seat_and_both_outputs_are_kept_with_its_patch() {
    let criteria = "## Acceptance criteria\n\n- [ ] `grep yes src/x` passes\n- [ ] It is polite\n- [ ] It is loved\n\n";
    let world = world_with(&(criteria.to_owned() + &control("Make it say no", "grep yes src/x")), BUILD);

    let (status, report) = world.exit(&["batch", "prds", "--yes"]);

    assert_eq!(status, 0, "{report}");
    let win = world.snapshot().wins.remove(0);
    assert_contains(&report, &format!("delivered prds/x.md: win #1, commit {} on conclave/prd-x", win.commit.short()));
    for part in ["As delivered:\n$ grep yes src/x\nyes", "by another seat", "-yes\n+no", "(exited with 1)"] {
        assert_contains(&check(&win, "Negative control").output, part);
    }
    let vouched = ["1. ", "2. ", "3. "].map(|number| check(&win, number).detail.as_str());
    assert_eq!(vouched, ["checked by the engine", "judged by the reviewer", "unchecked"]);

    world.run(&["approve", "finish"]);
    assert_eq!(world.read("src/x"), "yes\n");
    assert_contains(&world.run(&["batch", "prds", "--dry-run"]), "Skipped prds/x.md: run 1 has merged it");
}

#[test]
fn without_red_there_is_no_delivery() {
    let idle_test = format!("mkdir -p tests; echo true > tests/x.sh; {BUILD}");
    for (prd, build, why) in [
        (control("Make it say no", "test -e src/x"), BUILD, "still passes with its fault, so that test cannot fail"),
        (control("Run `rm src/x`", "./src/x"), "echo true > src/x; chmod +x src/x; commit X", "that is not red"),
        ("## Verification\n\n`bash tests/x.sh`".into(), &idle_test, "so those tests cannot fail"),
        ("## Verification\n\n`grep maybe src/x`".into(), BUILD, "`grep maybe src/x` exited with 1"),
        (String::new(), "echo 'All done, RED and then GREEN, in commit 1234567'", "Its builder offered nothing"),
        (String::new(), "echo '- [x] done' >> prds/x.md; commit Tick", "a PRD is never rewritten"),
    ] {
        let world = world_with(&prd, &format!("test -e src/x || grep -q done prds/x.md || {{ {build}; }}"));
        let (status, report) = world.exit(&["batch", "prds", "--yes"]);
        assert_eq!(status, 2, "{report}");
        assert_contains(&report, why);
        assert!(world.snapshot().run.stack.is_empty());
    }
}

#[test]
fn a_fault_that_is_built_into_its_command_is_called_weaker_evidence() {
    let world = world_with(&control("Read another file", "grep yes src/missing"), BUILD);
    world.run(&["batch", "prds", "--yes"]);
    let control = check(&world.snapshot().wins[0], "Negative control").clone();
    assert_eq!(control.result, CheckResult::Flagged);
    assert_contains(&control.detail, "weaker evidence");
}

#[test]
fn a_refused_prd_is_resumed_and_then_what_depends_on_it_is_built() {
    let world = world_with("", "true");
    world.write("prds/y.md", "# Y\n\n**Depends on:** x.md\n\n## Files\n\n- `src/y`\n");
    world.script("prd-y", "cp src/x src/y; commit Copy");
    let (status, report) = world.exit(&["batch", "prds", "--yes"]);
    assert_eq!(status, 2);
    assert_contains(&report, "blocked prds/y.md: It depends on prds/x.md");
    assert_contains(&report, "`conclave resume prd-x` tries again");

    world.script("prd-x", BUILD);
    world.run(&["resume", "prd-x"]);

    world.until(|it| it.run.stack.len() == 2 && it.run.halt == Some(Halt::Settled));
    assert_eq!(world.exit(&["batch"]).0, 0);
}

#[test]
fn with_no_other_model_to_approve_it_a_delivery_stays_open() {
    let world = world_with("", BUILD);
    world.script("critic", "echo 'Looks fine to me'");
    let (status, report) = world.exit(&["batch", "prds", "--yes"]);
    assert_eq!(status, 1, "{report}");
    assert_eq!(world.snapshot().wins[0].hold, Some(Hold::NotReviewed));
}

#[test]
fn nothing_is_spent_before_the_very_plan_is_approved() {
    let world = world_with("## Verification\n\n`grep yes src/x`", BUILD);
    world.write("prds/ci.md", "# CI\n\nFiles: `.github/workflows/ci.yml`\n");
    world.write("prds/README.md", "# About these\n");
    std::fs::write(world.repo.join("prds/wide.md"), b"\xff\xfe#\0").unwrap();
    let shown = world.run(&["batch", "prds", "--dry-run"]);
    for part in ["Runs: grep yes src/x", "Protected: .github/workflows/ci.yml", "not UTF-8", "Skipped prds/README.md"] {
        assert_contains(&shown, part);
    }
    let plan: Value = serde_json::from_str(&world.run(&["batch", "prds", "--dry-run", "--json"])).unwrap();

    assert_contains(&world.refused(&["batch", "prds"]), "nothing has been spent");
    assert_eq!(world.status()["rulings"][0]["kind"], "plan");
    assert!(world.snapshot().lanes.iter().all(|lane| lane.sessions() == 0));

    world.sh("echo '`bash other.sh`' >> prds/x.md");
    let reply = world.act(json!({"action": "batch", "paths": ["prds"], "approved": plan["digest"]}));
    assert_contains(reply.body(), "The plan has changed");

    world.run(&["approve", "plan"]);
    world.until(|it| it.run.stack.len() == 1);
}

#[test]
fn linchpins_settings_choose_the_delivery_and_a_bad_one_is_named() {
    let world = world_with("", BUILD);
    world.write(
        ".linchpin.toml",
        "\u{feff}delivery = \"branch\"\r\nmax_lanes = 2 # few\r\nprd_floor = 3\r\naudit = off\r\n",
    );
    let report = world.run(&["batch", "prds", "--yes"]);
    assert_contains(&report, "At once: 2 lanes");
    assert_eq!(world.sh("git show $(git branch --list 'conclave-*/win-1'):src/x"), "yes");

    world.write(".linchpin.toml", "max_lanes = many\n");
    assert_contains(&world.refused(&["batch", "prds", "--dry-run"]), ".linchpin.toml:1: `max_lanes`");
}

#[test]
fn a_rejection_takes_back_what_depends_on_it_until_it_is_delivered_again() {
    let world = world_with("", BUILD);
    world.write("prds/y.md", "# Y\n\n**Depends on:** x.md\n\n## Files\n\n- `src/y`\n");
    world.script("prd-y", "echo y > src/y; commit Y || true");
    world.run(&["batch", "prds", "--yes"]);
    world.script("prd-x", "true");

    world.run(&["reject", "1", "Drop this"]);

    let (status, report) = world.exit(&["batch", "prds"]);
    assert_eq!((status, world.snapshot().run.stack), (2, vec![]), "{report}");
    assert_contains(&report, "blocked prds/y.md: It depends on prds/x.md");
    world.script("prd-x", "echo yes indeed > src/x; commit Again");
    world.run(&["resume", "prd-x"]);
    world.until(|it| it.run.stack.len() == 2 && it.run.halt == Some(Halt::Settled));
}

#[test]
fn a_later_prd_of_the_same_name_does_not_inherit_the_work_of_an_earlier() {
    let world = world_with("## Verification\n\n`grep never src/x`", "test -e src/x || { echo no > src/x; commit No; }");
    assert_eq!(world.exit(&["batch", "prds", "--yes"]).0, 2);
    world.run(&["end"]);
    world.write("prds/x.md", "# Other\n\nFiles: `src/other`\n");
    world.script("prd-x", "echo other > src/other; commit Other");

    world.run(&["batch", "prds", "--yes"]);

    world.run(&["approve", "finish"]);
    assert_eq!(world.sh("git show --name-only --format="), "src/other");
}

#[test]
fn a_gate_that_fails_on_the_old_code_anyway_does_not_vouch_for_new_tests() {
    let world = world_with(
        "## Verification\n\n`grep -s yes src/x`",
        &format!("mkdir -p tests; echo true > tests/x.sh; {BUILD}"),
    );
    world.run(&["batch", "prds", "--yes"]);
    assert_eq!(check(&world.snapshot().wins[0], "New tests").result, CheckResult::Flagged);
}

#[test]
fn a_fault_that_never_fits_is_not_paid_for_again_and_again() {
    let world =
        world_with(&control("Make it say no", "grep yes src/x"), "test -e src/x || { echo yes > src/x; commit Yes; }");
    world.write("AGENTS.md", "Be brief.\n");
    world.sh("git add -A; git commit -qm Rules");
    world.script("critic", "echo Other > AGENTS.md");
    let (status, report) = world.exit(&["batch", "prds", "--yes"]);
    assert_eq!(status, 2);
    assert_contains(&report, "It does not fit the delivered code");
}
