//! What the engine makes of an offer.

use conclave_protocol::*;

use crate::world::*;

#[test]
fn a_real_gain_is_proved_and_merged_as_one_commit_without_the_lanes_notes() {
    let world = World::new();
    let win = world.proved(
        "a",
        "cost a 40 35; commit step; cost a 35 25; echo x > STATE-a.md; echo y > NOTES-a.md; offer 'Cheaper a'",
    );
    assert_eq!(values(&win), (100.0, 85.0));
    world.eventually(|| world.holds("git cat-file -e conclave/a:STATE-a.md") && world.score("conclave-best") == 85);
    assert_eq!(world.score("main"), 100);
    assert_eq!(world.status()["rulings"], serde_json::json!([{"id": "1", "kind": "merge", "win": 1}]));

    assert_contains(&world.run(&["approve", "1"]), "Merged #1 into main");

    assert_eq!(world.sh("git log --format=%s"), "Cheaper a\nStart");
    assert_eq!(world.sh("git show --name-only --format="), "src/a");
    assert_contains(&world.sh("git log -1 --format=%b"), "100 → 85 (−15%)");
    assert_contains(&world.read("src/a"), "cost 25");
    assert_eq!(world.sh("git status --porcelain"), "");
    assert_eq!(world.status()["wins"][0]["state"], "merged");
}

#[test]
fn a_machine_that_was_busy_at_the_start_adds_nothing_to_the_gain() {
    let world = World::new();
    let load = world.path("stage/load");
    std::fs::write(&load, "cost 50\n").unwrap();
    world.write("bench.sh", &BENCH.replace("src/*", &format!("src/* {}", load.display())));
    world.sh("git commit -qam Load");
    assert_contains(&world.run(&["check"]), "150");
    std::fs::write(&load, "").unwrap();

    world.proved("a", "cost a 40 30; offer Cheaper");

    let status = world.status();
    assert_eq!(["baseline", "merged", "best"].map(|name| status[name].as_f64().unwrap()), [100.0, 100.0, 90.0]);
}

#[test]
fn a_false_test_report_is_refuted_and_its_claim_is_never_a_figure() {
    let world = World::new();
    let win = world.win("a", "cost a 40 1; echo BROKEN >> src/a; offer 'All 40 tests pass, twice as fast'");

    assert_eq!(win.state, WinState::Refuted);
    assert_eq!(win.proof.comparison, None);
    assert_eq!(win.proof.checks.last().unwrap().result, CheckResult::NotRun);
    assert_eq!(
        (world.status()["best"].as_f64(), world.status()["rulings"].as_array().unwrap().len()),
        (Some(100.0), 0)
    );
    assert_lacks(&world.get("/"), "class=\"dot");
    assert_contains(&world.refused(&["approve", "1"]), "is refuted");
    let brief = world.next_brief("a");
    assert_contains(&brief, "Gates failed: `! grep -r BROKEN src` exited with 1");
    assert_contains(&brief, "src/a:BROKEN");
    assert_contains(&world.next_brief("b"), "a: \"All 40 tests pass, twice as fast\". Gates failed");
}

#[test]
fn a_loss_is_refuted_and_no_gain_is_inconclusive() {
    let world = World::new();
    let worse = world.win("a", "cost a 40 50; offer Worse");
    assert_eq!((worse.state, reason(&worse)), (WinState::Refuted, "It is worse: 100 → 110, and won 0 of 2 pairs."));
    let comment = world.win("b", "echo '# fast' >> src/b; offer Comment");
    assert_eq!((comment.state, values(&comment)), (WinState::Inconclusive, (100.0, 100.0)));
    let notes = world.win("c", "echo done > NOTES-c.md; offer Notes");
    assert_contains(reason(&notes), "changes nothing");
}

#[test]
fn gains_under_the_margin_stay_in_their_lane_and_add_up() {
    let world = World::new();
    world.set("measure", "margin = \"3%\"");
    assert_eq!(world.win("a", "cost a 40 38; offer Small").state, WinState::Inconclusive);
    let win = world.proved("a", "cost a 30 28; offer 'Two small'");
    assert_eq!((values(&win), win.proof.comparison.unwrap().pairs.len()), ((100.0, 96.0), 14));
}

#[test]
fn both_sides_of_a_pair_get_one_new_seed_and_fresh_state_at_the_same_path() {
    let world = World::new();
    let noisy = format!(
        "test ! -e left && test ! -e /tmp/left && test \"$PWD\" = '{}' && touch left /tmp/left\n",
        world.repo.display()
    );
    world.write(
        "bench.sh",
        &format!("set -e\n{noisy}test -e left\n{}", BENCH.replace("sum }", "sum + ENVIRON[\"CONCLAVE_SEED\"] % 100 }")),
    );
    world.sh("git commit -qam Noise");

    let pairs = world.proved("a", "cost a 40 30; offer Cheaper").proof.comparison.unwrap().pairs;

    assert!(pairs.len() == 14 && pairs.iter().all(|pair| pair.base - pair.candidate == 10.0), "{pairs:?}");
    assert!(pairs.iter().any(|pair| pair.base != pairs[0].base));
}

#[test]
fn a_measurement_with_no_usable_number_is_a_failure_with_its_output() {
    let world = World::new();
    for (edit, cause) in [
        ("echo score=NaN", "not a plain number"),
        ("echo score=1; echo score=2", "2 matches"),
        ("echo nothing to see", "nothing that matches"),
        ("echo score=1; exit 3", "exited with 3"),
    ] {
        world.write("bench.sh", edit);
        world.sh("git commit -qam Bench");
        let complaint = world.refused(&["start"]);
        assert_contains(&complaint, cause);
        assert_contains(&complaint, &format!("| {}", edit[5..].split(';').next().unwrap()));
        assert_eq!(world.status()["cardinals"][0]["sessions"], 0);
    }
    world.write("bench.sh", &format!("grep -q crash src/a && echo score=inf && exit\n{BENCH}"));
    world.sh("git commit -qam Bench");
    let win = world.win("a", "echo crash >> src/a; offer Crash");
    assert_eq!((win.state, win.proof.comparison), (WinState::Refuted, None));
    assert_eq!(win.proof.checks.last().unwrap().output, "score=inf");
}

#[test]
fn a_command_with_no_pattern_is_timed_from_outside() {
    let world = World::new();
    world.edit_config("pattern = 'score=(\\S+)'", "unit = \"ms\"");
    world.write("bench.sh", "sleep $(cat src/pause)");
    world.write("src/pause", "0.3");
    world.sh("git add -A; git commit -qm Timed");
    let (before, after) = values(&world.proved("a", "echo 0 > src/pause; offer 'No pause'"));
    assert!(before >= 300.0 && after < before, "{before} → {after}");
}

#[test]
fn a_goal_with_no_measure_is_gated_and_says_not_measured() {
    let world = World::new();
    world.edit_config("[measure]\ncommand = \"bash bench.sh\"\npattern = 'score=(\\S+)'\n", "");
    world.proved("a", "echo more >> README; offer Docs");
    assert_contains(&world.run(&["status"]), "not measured");
    assert_eq!(world.win("b", "echo BROKEN >> src/b; offer Broken").state, WinState::Refuted);
    world.run(&["approve", "1"]);
    assert_contains(&world.sh("git log -1 --format=%b"), "not measured");
}

#[test]
fn a_win_that_changes_the_benchmark_stays_off_the_stack_until_the_pope_allows_it() {
    let world = World::new();
    let held = world.win("a", "echo 'echo score=1' > bench.sh; offer '100 times as fast'");
    assert_eq!((held.state, held.hold), (WinState::Checking, Some(Hold::ProtectedFiles)));
    assert_eq!(world.status()["best"], 100.0);
    world.run(&["reject", "1", "Leave the benchmark alone"]);

    world.win("b", "cost b 20 10; echo '# tidy' >> bench.sh; offer Honest");
    world.proved("c", "cost c 10 5; offer Meanwhile");
    world.run(&["approve", "2"]);
    assert_eq!(world.score("main"), 85);
}

#[test]
fn a_test_that_max_pairs_cut_short_goes_to_the_pope_as_weak_evidence() {
    let world = World::new();
    world.set("measure", "margin = 1\nmax_pairs = 4");
    assert_eq!(world.win("a", "cost a 40 20; offer Promising").hold, Some(Hold::WeakEvidence));
    assert_eq!(world.status()["rulings"][0]["kind"], "weak_evidence");
    assert!(world.snapshot().run.stack.is_empty());
    world.run(&["approve", "1"]);
    assert_eq!(world.score("main"), 80);
}

#[test]
fn builds_that_differ_raise_the_margin_above_their_spread() {
    let world = World::new();
    world.set("verify", "setup = 'echo cost $((RANDOM % 3000)) > src/luck'");
    world.work("a", "true");
    let margin = world.until(|it| it.run.is_calibrated).run.margins.get("").copied();
    assert!(matches!(margin, Some(Margin::Relative(share)) if share > 0.01), "{margin:?}");
}

#[test]
fn the_same_code_cannot_be_offered_twice() {
    let world = World::new();
    world.work("a", "echo '#' >> src/a; offer Once; echo x > NOTES-a.md; commit Notes; ! conclave win Twice");
    assert_contains(&world.run(&["logs", "a"]), "has been offered already");
    assert_eq!(world.settled().wins.len(), 1);
}

#[test]
fn reaching_the_finish_line_stops_the_team_and_asks_the_pope() {
    let world = World::new();
    world.set("measure", "target = 70");
    world.begin_until_ready("b", "echo draft > half-done", "sleep 600");
    world.begin("a", "cost a 40 10; offer 'At the line'");

    world.until(|it| it.run.halt == Some(Halt::FinishLine) && it.lanes.iter().all(|lane| lane.running().is_none()));
    assert_eq!(world.status()["rulings"][1]["kind"], "finish");
    world.eventually(|| world.holds("git cat-file -e conclave/b:half-done"));
    assert_contains(&world.refused(&["start"]), "the finish line is reached");

    world.run(&["approve", "finish"]);
    assert_eq!((world.score("main"), world.snapshot().run.phase), (70, Phase::Ended));
}

#[test]
fn what_a_package_script_runs_is_protected_like_what_a_command_names() {
    let world = World::new();
    world.install("npm", "bash bench.sh");
    world.write(
        "package.json",
        r#"{"scripts": {"bench": "npm run inner", "inner": "bash bench.sh", "docs": "cat README"}}"#,
    );
    world.sh("git add -A; git commit -qm Node");
    world.edit_config("bash bench.sh", "npm run bench");
    assert_eq!(world.win("a", "echo 'echo score=1' > bench.sh; offer Cheat").hold, Some(Hold::ProtectedFiles));
    world.proved("b", "echo more >> README; cost b 20 15; offer Honest");
}

#[test]
fn whatever_a_run_does_to_its_copy_the_next_finds_none_of_it() {
    let world = World::new();
    world.sh("mkdir -p d/{one,two,kept,gone,shut,tagged}; for it in d/*; do echo $it > $it/x; done; ln -s one d/link; echo old > d/same");
    let look = "{ find d $XDG_CACHE_HOME/../left -printf '%p %y %m %n %l\\n' 2>&1 | sort; cat d/*/x d/same; python3 -c 'import os; print(os.listxattr(\"d/tagged\"))'; }";
    let spoil = "touch -r d/same /tmp/time; echo new > d/same; touch -r /tmp/time d/same; mv d/one d/three; mv d/two d/one; mv d/three d/two
rm -r d/gone; ln -s /etc d/gone; ln -sfn two d/link; ln d/shut/x d/twin; chmod 0 d/shut; touch $XDG_CACHE_HOME/../left
python3 -c 'import os; os.setxattr(\"d/tagged\", \"user.answer\", b\"42\")' || true";
    world.write("bench.sh", &format!("{look} | diff - as-built || exit 1\n{spoil}\n{BENCH}"));
    world.write("setup.sh", &format!("{look} > as-built; true"));
    world.set("verify", "setup = 'bash setup.sh'");
    world.sh("git add -A; git commit -qm Spoil");

    assert_eq!(values(&world.proved("a", "cost a 40 35; offer Win")), (100.0, 95.0));
}
