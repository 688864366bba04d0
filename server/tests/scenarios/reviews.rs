//! Review by another model, as the last check of a proof.

use conclave_protocol::*;
use serde_json::json;

use crate::world::*;

const APPROVE: &str = "echo 'VERDICT: APPROVE'";

fn review_check(win: &Win) -> (CheckResult, &str) {
    win.proof.checks.last().map(|check| (check.result, check.detail.as_str())).unwrap()
}

#[test]
fn a_reviewer_of_another_family_reads_the_change_and_its_findings_appear_on_the_diff() {
    let world = World::new();
    world.set_lane("a", "model = \"gpt-5\"");
    world.add_scripted("reviewers", "kin", "model = \"gpt-5.2\"", "exit 1");
    let reads = "grep -q '^+cost 35' -; git show | grep -q '^+cost 35'; if touch x; then exit 1; fi";
    world.add_scripted(
        "reviewers",
        "stranger",
        "model = \"opus\"",
        &format!("{reads}; echo '- **LOW** `src/a:1` is a magic number'; {APPROVE}"),
    );

    let win = world.proved("a", "cost a 40 35; offer Win");

    assert_eq!(review_check(&win), (CheckResult::Passed, "1 finding by custom · opus"));
    assert_contains(
        &world.get("/wins/1").replace("<!>", ""),
        "cost 35</div><p class=\"finding LOW\">LOW src/a:1: is a magic number",
    );
}

#[test]
fn a_defect_returns_to_the_builder_and_three_failed_rounds_block_the_lane() {
    let world = World::new();
    world.add_scripted(
        "reviewers",
        "r",
        "",
        "echo 'HIGH src/a:1 wrong for empty input'; echo 'VERDICT: REQUEST_CHANGES'",
    );
    assert_eq!(world.win("a", "cost a 40 35; offer One").state, WinState::Refuted);
    world.win("a", "grep -q 'wrong for empty input' -; cost a 35 34; offer Two");
    world.win("a", "cost a 34 33; offer Three");
    assert_eq!(world.status()["rulings"], json!([{"id": "lane:a", "kind": "blocked", "win": null}]));
    assert_contains(&world.status()["pings"].to_string(), "Blocked a");
}

#[test]
fn a_missing_or_malformed_verdict_is_never_an_approval() {
    for answer in [
        "true",
        "echo Looks good",
        "echo 'VERDICT: APPROVE'; echo unless', '",
        "echo 'VERDICT: APPROVED?'",
        "echo 'VERDICT: APPROVE'; exit 1",
    ] {
        let world = World::new();
        world.add_scripted("reviewers", "r", "", answer);
        let win = world.win("a", "cost a 40 35; offer Win");
        assert_eq!((win.hold, review_check(&win).0), (Some(Hold::NotReviewed), CheckResult::NotRun), "{answer}");
        assert!(world.snapshot().run.stack.is_empty());
    }
}

#[test]
fn with_no_other_model_the_card_says_not_reviewed() {
    let win = World::new().proved("a", "cost a 40 35; offer Win");
    assert_eq!(review_check(&win), (CheckResult::NotRun, "not reviewed: there is no other model to ask"));
}

#[test]
fn security_critical_paths_get_a_second_review() {
    let world = World::new();
    world.set("verify", "security_critical = [\"src/b\"]");
    world.add_scripted(
        "reviewers",
        "r",
        "",
        &format!("if grep -q 'critical to security' -; then echo 'VERDICT: REQUEST_CHANGES'; else {APPROVE}; fi"),
    );
    world.proved("a", "cost a 40 35; offer Elsewhere");
    let win = world.win("b", "cost b 20 15; offer Critical");
    assert_eq!((win.state, win.proof.checks.last().unwrap().name.as_str()), (WinState::Refuted, "Security review"));
}

#[test]
fn a_review_stands_while_its_patch_does_and_a_megabyte_of_it_reaches_the_reviewer() {
    let world = World::new();
    world.add_scripted("reviewers", "r", "", &format!("test $(wc -c) -gt 1048576; {APPROVE}"));
    world.proved("a", "seq 200000 > numbers; cost a 40 35; offer Large");
    world.sh("echo mine >> README; git commit -qam Mine");
    world.run(&["approve", "1"]);
    assert_eq!(world.snapshot().wins[0].reviews.len(), 1);
    assert_contains(&world.sh("git log -1 --format=%b"), "Review: approved by custom");
}

#[test]
fn enough_money_is_kept_back_to_review_the_wins_already_offered() {
    let world = World::new().with_env("REAL_KEY", "sk-the-real-key");
    let _work = Model::plain(&world, "p", "anthropic", json!([{"say": "Hi", "usage": {"output": 5000}}]));
    let _review = Model::plain(
        &world,
        "r",
        "openai",
        json!([{"say": "VERDICT: APPROVE", "usage": {"input": 100_000, "output": 8000}}]),
    );
    world.set("budget", "usd = 2");
    world.set_lane("a", "provider = \"p\"");
    world.add("reviewers", "rev", "provider = \"r\"\nmodel = \"gpt-5\"");
    let hold = world.path("stage/hold");
    world.edit_config("gates = [", &format!("gates = ['while test -e {}; do sleep 0.05; done', ", hold.display()));
    world.run(&["check"]);
    std::fs::write(&hold, "").unwrap();
    world.begin("a", "cost a 40 35; offer Win; while [ $(call) = 200 ]; do :; done; exit 1");
    assert_eq!(world.ended("a", 1).spent.total, Usd::from_dollars(1.8));

    std::fs::remove_file(hold).unwrap();
    assert_eq!(review_check(&world.settled().wins[0]).0, CheckResult::Passed);
}
