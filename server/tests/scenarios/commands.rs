//! The terminal: setting a goal, a bad config, reading, and the demo.

use std::io::Write;
use std::process::Stdio;

use conclave_protocol::*;

use crate::world::*;

#[test]
fn init_with_flags_writes_a_goal_that_check_measures_without_starting_anything() {
    let world = World::new();
    assert_contains(&world.refused(&["init", "--yes"]), "exists already");
    let goal = [
        "--goal",
        "p95 < 50 \"ms\"",
        "--measure",
        "bash bench.sh",
        "--pattern",
        r"score=(\d+)",
        "--unit",
        "ms",
        "--target",
        "50",
    ];
    let rest = [
        "--gate",
        "true",
        "--gate",
        "test -e README",
        "--budget",
        "2 days, $40 of API calls",
        "--cardinals",
        "3",
        "--agent",
        "echo 'hi there'",
    ];
    world.run(&[&["init", "--yes", "--force"][..], &goal, &rest].concat());

    let printed = world.run(&["check"]);

    for part in ["Gates: 2 passed", "Baseline on main: 100 ms, with noise of ±0.0%", "A proof will take about"] {
        assert_contains(&printed, part);
    }
    let Snapshot { run, lanes, .. } = world.snapshot();
    assert_eq!((run.phase, run.goal.as_str()), (Phase::Ready, "p95 < 50 \"ms\""));
    assert_eq!((run.budget.usd().dollars(), run.budget.hours()), (40.0, 48.0));
    assert!(lanes.len() == 3 && lanes.iter().all(|lane| lane.sessions() == 0));
}

#[test]
fn the_wizard_makes_a_repository_and_takes_defaults_at_the_end_of_input() {
    let world = World::new();
    world.sh("rm -rf .git conclave.toml");
    let mut init = world
        .command(env!("CARGO_BIN_EXE_conclave"))
        .arg("init")
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .spawn()
        .unwrap();
    init.stdin.take().unwrap().write_all(b"y\r\nGo faster\r\n./bench\r\n\r\n\r\nms\r\n12.5 ms\r\n").unwrap();
    assert!(init.wait().unwrap().success());

    let config = conclave_engine::config::parse(&world.read("conclave.toml")).unwrap();
    assert_eq!((config.conclave.goal.as_str(), config.conclave.base_branch.as_str()), ("Go faster", "main"));
    assert_eq!((config.measure.unwrap().target, config.cardinals.len()), (Some(12.5), 2));
}

#[test]
fn a_bad_config_gets_its_file_line_cause_and_a_suggestion_and_nothing_starts() {
    let world = World::new();
    world.edit_config("pattern =", "patern =");
    for command in ["start", "serve", "open", "status"] {
        let output = world.try_run(&[command]);
        let expected = format!(
            "error: {}/conclave.toml:6: unknown key `patern`\n  6 | patern = 'score=(\\S+)'\nDid you mean `pattern`?\n",
            world.repo.display()
        );
        assert_eq!((output.status.code(), String::from_utf8(output.stderr).unwrap()), (Some(2), expected));
    }
    assert!(!world.repo.join(".git/conclave").exists());
}

#[test]
fn a_run_keeps_its_own_copy_of_the_config() {
    let world = World::new();
    world.begin_until_ready(
        "a",
        "",
        "until conclave board | grep -q Now; do sleep 0.05; done; echo BROKEN >> src/a; cost a 40 1; offer Win",
    );
    world.edit_config("! grep -r BROKEN src", "true");
    world.run(&["board", "Decisions", "Now"]);
    world.ended("a", 1);
    assert_eq!(world.settled().wins[0].state, WinState::Refuted);

    world.edit_config("bash bench.sh", "echo score=1");
    assert_contains(&world.refused(&["start"]), "measures something else");
}

#[test]
fn status_json_has_the_documented_fields_with_the_server_up_or_down() {
    let world = World::new();
    world.proved("a", "printf 'one\\ntwo\\nthree\\nfour' > STATE-a.md; cost a 40 35; offer Win");
    world.run(&["board", "Claims", "the parser"]);
    let up = world.status();
    world.run(&["shutdown"]);
    for status in [&up, &world.status()] {
        assert_eq!(
            (status["name"].as_str(), status["goal"].as_str(), status["spent_usd"].as_f64()),
            (Some("repo"), Some("Lower the score"), Some(0.0))
        );
        let (lane, win) = (&status["cardinals"][0], &status["wins"][0]);
        assert_eq!(
            (lane["sessions"].as_u64(), lane["last_exit"].as_u64(), lane["running"].as_bool()),
            (Some(1), Some(0), Some(false))
        );
        assert_eq!(lane["state_head"], serde_json::json!(["one", "two", "three"]));
        assert!(lane["last_commit"].as_str().unwrap().ends_with(" ago: Win"));
        assert!(status["claims"][0].as_str().unwrap().ends_with("Z pope: the parser"));
        assert_eq!(
            (win["lane"].as_str(), win["before"].as_f64(), win["after"].as_f64()),
            (Some("a"), Some(100.0), Some(95.0))
        );
        assert_eq!(win["commit"], world.sh("git rev-parse conclave/a"));
    }
    assert!(up["url"].is_string() && world.status()["url"].is_null());
}

#[test]
fn logs_shows_the_end_of_a_long_transcript_and_follows_a_running_one() {
    let world = World::new();
    world.work("a", "seq 20000; printf 'caf\\xe9\\n'; head -c 100000 /dev/zero | tr '\\0' '\"'; echo; echo last");
    let all = world.run(&["logs", "a", "-n", "30000"]);
    assert_eq!(all.lines().filter(|line| line.trim().parse::<u32>().is_ok()).count(), 20000);
    assert!(all.contains("caf\u{fffd}") && all.matches('"').count() > 100000);
    assert!(world.run(&["logs", "a", "-n", "2"]).ends_with(".jsonl\n  last\n# Session 1 finished"));

    world.begin_until_ready("b", "", "sleep 0.5; echo later");
    assert_contains(&world.run(&["logs", "b", "--follow"]), "later\n# Session 1 finished");
    assert_contains(&world.refused(&["logs", "z"]), "There are: a, b, c");
}

#[test]
fn a_second_server_is_refused_and_unknown_names_are_errors() {
    let world = World::new();
    world.work("a", "true");
    assert_contains(&world.refused(&["serve"]), "already running");
    assert_contains(&world.refused(&["pause", "z"]), "There is no Cardinal `z`");
    assert_contains(&world.refused(&["approve", "7"]), "There is no win #7");
    assert_contains(&world.refused(&["win", "Mine"]), "Only a Cardinal");
}

#[test]
fn the_demo_proves_two_wins_turns_down_a_comment_and_refutes_a_broken_test() {
    let mut world = World::new();
    let printed = world.run(&["demo", "../demo"]);
    world.repo = world.path("home/demo");

    assert_contains(&printed, "scripted, not models");
    let snapshot = world.settled();
    let state = |lane| snapshot.wins.iter().find(|win| win.lane == lane).unwrap().state;
    assert_eq!(["dedupe", "count", "shortcut"].map(state), [WinState::Proved, WinState::Proved, WinState::Refuted]);
    assert!(!state("polish").is_open());
    world.run(&["approve", "finish"]);
    world.sh("python3 -B -m unittest");
    assert_contains(&world.refused(&["demo", "."]), "is not empty");
}
