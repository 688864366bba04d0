//! A lane's sessions: how they end, and that no work, process or lock outlasts or is lost with them.

use conclave_protocol::*;

use crate::world::*;

const UNCOMMITTED: &str = "echo edited >> README; echo new > added";

fn assert_work_is_kept(world: &World, lane: &str) {
    world.eventually(|| {
        world.holds(&format!("git show conclave/{lane}:README | grep edited && git cat-file -e conclave/{lane}:added"))
    });
}

/// A grandchild that leaves its session and ignores SIGTERM.
fn stubborn(marker: &str) -> String {
    format!("(trap '' TERM; setsid sleep {marker} &) ; ")
}

fn outcome(lane: &Lane) -> Outcome {
    lane.last_end().unwrap().outcome.clone()
}

#[test]
fn pause_now_ends_the_whole_process_tree_and_keeps_uncommitted_work() {
    let (world, marker) = (World::new(), marker());
    world.begin_until_ready("a", &format!("{}{UNCOMMITTED}; touch .git/index.lock", stubborn(&marker)), "sleep 600");
    world.eventually(|| is_running(&marker));

    world.run(&["pause", "--now"]);

    assert!(!is_running(&marker));
    assert_work_is_kept(&world, "a");
    assert_eq!(world.status()["stopped"], true);
    world.work("a", "grep -q new added; grep -q edited README; test \"$(git status --porcelain)\" = '?? added'");
}

#[test]
fn a_timeout_does_the_same() {
    let (world, marker) = (World::new(), marker());
    world.set("loop", "session_timeout_min = 0.03");
    let lane = world.ended("a", world.begin("a", &format!("{}{UNCOMMITTED}; sleep 600", stubborn(&marker))));
    assert_eq!((outcome(&lane), is_running(&marker)), (Outcome::TimedOut, false));
    assert_work_is_kept(&world, "a");
}

#[test]
fn a_killed_engine_leaves_no_orphan_loses_no_work_and_goes_on_by_itself() {
    let (world, marker) = (World::new(), marker());
    world.serve(&[]);
    world.begin_until_ready("a", &format!("{}{UNCOMMITTED}", stubborn(&marker)), "sleep 600");
    world.eventually(|| is_running(&marker));

    world.crash();
    world.eventually(|| !is_running(&marker));
    world.sh("rm -rf $TMPDIR/*; git clean -xffdq; git gc -q --prune=now");
    assert_contains(&world.run(&["status"]), "The server is not running");
    world.script("a", "grep -q new added; cost a 40 35; offer After");
    world.serve(&[]);

    world.until(|it| it.wins.first().is_some_and(|win| win.state == WinState::Proved));
    assert_work_is_kept(&world, "a");
    assert_eq!(world.ended("a", 2).sessions(), 2);
}

#[test]
fn a_proof_that_the_engine_was_killed_in_is_made_again() {
    let world = World::new();
    let hold = world.path("stage/hold");
    world.edit_config("gates = [", &format!("gates = ['while test -e {}; do sleep 0.05; done', ", hold.display()));
    world.serve(&[]);
    world.work("a", "true");
    std::fs::write(&hold, "").unwrap();
    world.work("a", "cost a 40 35; offer Win");
    world.until(|it| it.progress_of(WinId(1)).contains("gate"));

    world.crash();
    std::fs::remove_file(hold).unwrap();
    world.serve(&[]);
    assert_eq!(world.settled().wins[0].state, WinState::Proved);
}

#[test]
fn recovery_ends_no_process_on_the_strength_of_a_stored_pid() {
    let world = World::new();
    world.serve(&[]);
    world.begin_until_ready("a", "", "sleep 600");
    world.until(|it| it.lanes[0].running().is_some_and(|session| session.pid.is_some()));
    world.crash();
    let mut bystander = world.command("/bin/bash").args(["-c", "exec -a bwrap sleep 600"]).spawn().unwrap();
    let plant = format!(
        "update records set body = json_set(body, '$.lane.session.pid', {}) where kind = 'lane' and id = 1",
        bystander.id()
    );
    world.sh(&format!("python3 -c 'import sqlite3, sys; db = sqlite3.connect(\".git/conclave/conclave.db\"); assert db.execute(sys.argv[1]).rowcount == 1; db.commit()' \"{}\"", plant.replace('$', "\\$")));

    world.script("a", "true");
    world.serve(&[]);
    world.ended("a", 2);

    assert!(bystander.try_wait().unwrap().is_none());
    bystander.kill().and_then(|()| bystander.wait()).unwrap();
}

#[test]
fn however_a_session_ends_its_lane_is_taken_again_by_exactly_one() {
    let world = World::new();
    world.set("loop", "session_timeout_min = 0.05");
    world.serve(&[]);
    // A second session at once would find the lock held.
    let alone = "exec 9> .git/turn; flock -n 9";
    let mut sessions = 0;
    for ending in ["cancel", "timeout", "agent crash", "engine crash"] {
        world.begin_until_ready("a", alone, if ending == "agent crash" { "kill -9 $$" } else { "sleep 600" });
        sessions += 1;
        match ending {
            "cancel" => drop(world.run(&["pause", "a", "--now"])),
            "engine crash" => {
                world.run(&["pause", "a"]);
                world.crash();
                world.serve(&[]);
            }
            _ => {}
        }
        assert_eq!(world.ended("a", sessions).sessions(), sessions, "after {ending}");
        sessions += 1;
        assert_eq!(
            world.work("a", &format!("{alone}; date +%N >> README; commit Work")).sessions(),
            sessions,
            "after {ending}"
        );
    }
}

#[test]
fn deleting_a_clone_that_links_to_the_users_git_folder_harms_nothing_else() {
    let world = World::new();
    let link = format!("ln -s '{}/.git' escape; ln -s ../../../.. up", world.repo.display());
    // The links end up in a proof's checkouts too, which the engine deletes.
    world.proved("a", &format!("{link}; cost a 40 35; offer Links"));
    world.work("b", "echo kept > file; commit Other");
    world.eventually(|| world.holds("git cat-file -e conclave/b:file"));
    let refs = world.sh("git for-each-ref");

    world.run(&["shutdown"]);
    world.sh("rm -rf .git/conclave/lanes/a");
    world.work("a", "test -L escape; grep -q 'cost 35' src/a");

    assert_eq!(
        world.sh(
            "git fsck --no-dangling 2>&1; git -C .git/conclave/mirror fsck --no-dangling 2>&1 | grep -v notice: || true"
        ),
        ""
    );
    assert_eq!(
        world.sh("git for-each-ref | grep -v conclave/a"),
        refs.lines().filter(|it| !it.ends_with("conclave/a")).collect::<Vec<_>>().join("\n")
    );
    world.work("b", "grep -q kept file");
}

#[test]
fn an_agent_that_wrecks_its_clone_or_rewrites_history_loses_no_commit() {
    let world = World::new();
    let first = world.work("a", "echo one > file; commit One").head.unwrap().commit;
    world.work("a", "git reset -q --hard HEAD~; git switch -qc elsewhere; echo two > file; commit Two");
    world.work("a", "test $(git branch --show-current) = conclave/a; rm -rf .git; echo three > file");
    world.eventually(|| world.holds("git show conclave/a:file | grep three"));
    world.sh(&format!("git merge-base --is-ancestor {first} conclave/a"));
}

#[test]
fn scratch_files_of_a_finished_session_stay_in_the_clone_and_out_of_wins() {
    let world = World::new();
    world.work("a", "echo profile > scratch; cost a 40 35; echo mine > STATE-a.md");
    let win = world.proved("a", "test -e scratch; git show HEAD:STATE-a.md; conclave win Clean");
    assert_eq!(win.change().unwrap().files, 1);
}

#[test]
fn a_cli_that_lingers_after_its_result_is_finished_and_a_silent_one_is_stalled() {
    let (world, marker) = (World::new().with_env("REAL_KEY", "k"), marker());
    let _model = Model::start(
        &world,
        "p",
        "anthropic",
        serde_json::json!({"toolless": true, "turns": [{"say": "Hi", "usage": {"output": 1000}}]}),
    );
    let call = r#"curl -s $ANTHROPIC_BASE_URL/v1/messages -H "x-api-key: $ANTHROPIC_API_KEY" -d '{"model":"claude-sonnet-4-5","max_tokens":2000}'"#;
    let result = r#"echo '{"type":"result","subtype":"success","is_error":false}'"#;
    world
        .install("claude", &format!("if [ $CONCLAVE_NAME = a ]; then {call}; echo; {result}; fi; exec sleep {marker}"));
    world.set("loop", "stall_min = 0.15");
    for lane in ["a", "b"] {
        world.set_lane(lane, "provider = \"p\"");
        world.set_runner(lane, "claude");
    }
    world.run(&["start", "a", "b"]);

    let (lingering, silent) = (world.ended("a", 1), world.ended("b", 1));
    assert_eq!((outcome(&lingering), lingering.spent.total), (Outcome::Finished, Usd::from_dollars(0.015)));
    assert_eq!((outcome(&silent), is_running(&marker)), (Outcome::Stalled, false));
}

#[test]
fn a_prompt_of_a_megabyte_arrives_whole_on_standard_input_or_in_a_file() {
    let world = World::new();
    let purpose = format!("lane = \"{}END\"", "x".repeat(1 << 20));
    world.set_lane("a", &purpose);
    world.set_lane("b", &purpose);
    world.set_runner("b", "custom\"\ncommand = [\"bash\", \"-c\", \"grep -c xEND $(printenv $(grep -o 'CONCLAVE[A-Z_]*' <<< $0))\", \"{prompt}\"]\n#");
    world.work("a", "test $(grep xEND | wc -c) -gt 1048576");
    world.work("b", "");
}

#[test]
fn a_fast_failure_backs_off_and_a_lane_that_keeps_failing_is_paused() {
    let world = World::new();
    world.edit_config("pause_between_s = 3600", "pause_between_s = 0");
    let lane = world.ended("a", world.begin("a", "echo 'no such model' >&2; exit 7"));
    assert_eq!(outcome(&lane), Outcome::Failed("it exited with 7. no such model".into()));
    assert_eq!(lane.next_session_at.seconds_since(lane.last_end().unwrap().at), 900.0);

    world.set("loop", "backoff_s = 0");
    world.begin("b", "exit 1");
    assert_eq!(world.until(|it| it.lanes[1].pause == Some(Pause::Failing)).lanes[1].sessions(), 5);
}

#[test]
fn a_lane_with_nothing_to_do_is_paused_until_there_is_news_for_it() {
    let world = World::new();
    world.edit_config("pause_between_s = 3600", "pause_between_s = 0");
    world.begin("a", "true");
    assert_eq!(world.until(|it| it.lanes[0].pause == Some(Pause::Idle)).lanes[0].sessions(), 2);

    world.script("a", "grep -q 'Try the parser' -");
    world.run(&["board", "Decisions", "Try the parser"]);
    let lane = world.ended("a", 3);
    assert_eq!((outcome(&lane), lane.pause), (Outcome::Finished, Some(Pause::Idle)));
}

#[test]
fn lanes_work_at_the_same_time() {
    let world = World::new();
    for lane in ["a", "b", "c"] {
        world.script(
            lane,
            "conclave board Handoffs here; until [ $(conclave board Handoffs | wc -l) = 3 ]; do sleep 0.05; done",
        );
    }
    world.run(&["start"]);
    for lane in ["a", "b", "c"] {
        assert_eq!(outcome(&world.ended(lane, 1)), Outcome::Finished);
    }
}

#[test]
fn the_machine_is_kept_awake_only_while_work_runs() {
    let (world, marker) = (World::new(), marker());
    world.install("systemd-inhibit", &format!("[ $1 = --what=sleep:idle ] && exec -a {marker} \"${{@: -1}}\""));
    world.begin_until_ready("a", "", "sleep 600");
    world.eventually(|| is_running(&marker));
    world.run(&["pause", "--now"]);
    world.eventually(|| !is_running(&marker));
}

#[test]
fn the_time_limit_stops_the_team_until_it_is_raised() {
    let world = World::new();
    world.set("budget", "hours = 0.0005");
    world.begin("a", "sleep 600");
    assert_eq!(outcome(&world.ended("a", 1)), Outcome::Stopped(Stop::Halt(Halt::Cap(Cap::Hours))));
    world.script("a", "true");
    world.run(&["budget", "--hours", "1"]);
    assert_eq!(outcome(&world.ended("a", 2)), Outcome::Finished);
}

#[test]
fn scratch_that_was_rescued_from_a_stopped_session_stays_out_of_the_next_win() {
    let world = World::new();
    world.begin_until_ready("a", "echo samples > perf.data", "sleep 600");
    world.run(&["pause", "--now"]);
    let win = world.proved("a", "test -e perf.data; cost a 40 35; git commit -qam Win; conclave win Win");
    assert_eq!(win.change().unwrap().files, 1);
}

#[test]
fn an_agents_script_that_is_not_committed_is_named_before_anything_starts() {
    let world = World::new();
    world.write("agent.sh", "true");
    world.set_runner("a", "custom\"\ncommand = [\"bash\", \"./agent.sh\"]\n#");
    assert_contains(&world.refused(&["start"]), "which has no agent.sh. Commit it");
}

#[test]
fn a_message_interrupts_its_lane_and_stays_in_its_briefs_until_a_session_has_run_with_it() {
    let world = World::new();
    world.begin_until_ready("a", "echo draft >> src/a", "sleep 600");
    world.script("a", "exit 1");

    world.run(&["tell", "a", "--now", "Try the cache"]);

    world.ended("a", 2);
    let heeds = "grep -q 'From pope: Try the cache'";
    world.work("a", &format!("{heeds}; grep -q draft src/a"));
    world.work("a", &format!("! {{ {heeds}; }}"));
    assert_contains(&world.refused(&["tell", "z", "Hello"]), "There is no Cardinal `z`");
}
