//! A box over real ssh, and `backend = "remote"`.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use conclave_protocol::*;
use serde_json::json;

use crate::world::*;

const ON_THE_BOX: &str = "case $PWD in */hosted/*) ;; *) exit 9;; esac";

/// Ends or freezes the latest connection.
fn signal_ssh(world: &World, signal: &str) {
    world.sh(&format!("kill -{signal} $(tail -1 ../../keys/clients)"));
}

fn is_lost(snapshot: &Snapshot) -> bool {
    snapshot.posts.iter().any(|post| post.text.starts_with("Lost a"))
}

#[test]
fn the_main_job_runs_on_a_box_with_a_real_agent_that_gets_no_key() {
    let world = World::new().with_real_clis().with_env("REAL_KEY", "the-real-key");
    let path = format!("{}:{}", world.path("bin").display(), world.env[0].1);
    let world = world.with_env("PATH", path.clone());
    let _box = Machines::ssh(&world);
    std::fs::write(world.path("machines/box/.profile"), format!("PATH={path}")).unwrap();
    let work = format!(
        "{ON_THE_BOX}; env | grep -c the-real; cat .env; sed -i s/40/30/ src/a; git commit -qam Win; conclave win Win"
    );
    let model = Model::start(
        &world,
        "p",
        "anthropic",
        json!({"turns": [{"run": work}, {"say": "Done.", "usage": {"input": 1000}}]}),
    );
    world.set_runner("a", "claude");
    world.set_lane("a", "host = 'box'\nprovider = 'p'");
    world.write(".env", "Copied along");
    world.set("verify", "host = 'box'\ncopy = ['.env']\nreview = false\nsetup = 'test -s .env'");
    world.set("hosts.box", "usd_per_hour = 360");
    world.set("sandbox", "network = false");

    let win = world.proved("a", "");
    world.run(&["approve", "1"]);

    assert_eq!(world.score("main"), 90);
    assert_contains(&world.run(&["logs", "a"]), "  0\n  Copied along");
    assert_eq!(model.requests()[0]["headers"]["x-api-key"], "the-real-key");
    assert_contains(
        &win.proof.checks.iter().find(|it| it.name == "Measurement").unwrap().detail,
        "on box (localhost): ",
    );
    assert_contains(&world.run(&["cost"]), "host box");
    assert_contains(&world.run(&["doctor"]), &format!("; Conclave {}; bubblewrap", env!("CARGO_PKG_VERSION")));
}

#[test]
fn a_dropped_connection_ends_the_agent_and_its_commits_and_edits_are_kept() {
    let (world, marker) = (World::new(), marker());
    let _box = Machines::ssh(&world);
    world.set_lane("a", "host = 'box'");
    world.set("loop", "fetch_s = 0.2");
    world.begin_until_ready("a", "cost a 40 35; commit Early; cost b 20 15", &format!("setsid sleep {marker} & wait"));
    world.until(|it| it.lanes[0].head.as_ref().unwrap().subject == "Early");
    world.script("a", "conclave win Both");

    signal_ssh(&world, "KILL");

    world.until(is_lost);
    world.eventually(|| !is_running(&marker));
    world.ended("a", 2);
    assert_eq!(values(&world.settled().wins[0]), (100.0, 90.0));
}

#[test]
fn after_a_link_falls_silent_the_next_session_waits_for_the_last_to_die() {
    let (world, marker) = (World::new(), marker());
    let _box = Machines::ssh(&world);
    world.set_lane("a", "host = 'box'");
    world.begin_until_ready("a", "", &format!("sleep {marker}"));
    world.eventually(|| is_running(&marker));
    world.script("a", "conclave board Results Again");

    signal_ssh(&world, "STOP");

    world.until(|it| it.posts.iter().any(|post| post.text == "Again"));
    assert!(!is_running(&marker));
}

#[test]
fn a_handoff_reaches_a_box_and_a_stale_clone_undoes_nothing_that_was_done_there() {
    let world = World::new();
    let _box = Machines::ssh(&world);
    world.work("a", "cost a 40 35; commit Here");
    world.set_lane("a", "host = 'box'");
    world.run(&["start", "a", "--new-providers"]);
    world.ended("a", 2);
    world.work("b", "cost b 20 15; commit Lent; conclave handoff a src/b");
    world.work("a", &format!("{ON_THE_BOX}; $(grep -om1 'git checkout [0-9a-f]* -- src/b'); commit There"));
    world.edit_config("host = 'box'", "");
    assert_eq!(values(&world.proved("a", "conclave win Both")), (100.0, 90.0));
}

#[test]
fn a_relayed_gate_makes_the_proof_wait_and_a_lost_run_of_it_is_no_pass() {
    let (world, marker) = (World::new(), marker());
    let _box = Machines::ssh(&world);
    let gate = format!(
        "{ON_THE_BOX}; ! grep 35 src/a || {{ while [ -e {} ]; do sleep {}; done; false; }}",
        world.path("stage/hold").display(),
        &marker[2..]
    );
    world.set("hosts.box", &format!("gates = [{gate:?}]"));
    std::fs::write(world.path("stage/hold"), "").unwrap();
    world.work("a", "cost a 40 35; offer Win");
    world.eventually(|| is_running(&marker[2..]));

    world.sh("touch ../../keys/down");
    signal_ssh(&world, "KILL");
    let waiting = world.until(|it| it.progress_of(WinId(1)).contains("No route to host"));
    assert_eq!(waiting.wins[0].state, WinState::Checking);
    world.sh("rm ../../keys/down ../../stage/hold");

    assert_contains(reason(&world.settled().wins[0]), "Gates failed");
    world.run(&["end"]);
    world.write("plan.md", "More");
    assert_contains(&world.refused(&["rounds", "--plan", "plan.md", "--local"]), "has work run on the host box");
}

#[test]
fn a_box_that_cannot_be_used_is_named_before_anything_starts() {
    let world = World::new();
    let _box = Machines::ssh(&world);
    world.set_lane("a", "host = 'box'");
    world.install("old", "echo conclave guest 0.0.1; cat");
    world.set("hosts.box", "program = 'absent'");
    assert_contains(&world.refused(&["start"]), "absent: not found");
    world.edit_config("'absent'", &format!("'{}'", world.path("bin/old").display()));
    assert_contains(&world.refused(&["doctor"]), "Host box: the host box: it has Conclave 0.0.1");
}

#[test]
fn a_hosts_time_stops_the_team_at_the_budget() {
    let world = World::new();
    world.set(
        "hosts.pod",
        &format!("exec_prefix = ['env']\nprogram = '{}'\nusd_per_hour = 3600", env!("CARGO_BIN_EXE_conclave")),
    );
    world.set("budget", "usd = 5");
    world.set_lane("a", "host = 'pod'");
    world.begin("a", "sleep 600");
    let lane = world.ended("a", 1);
    assert_eq!(lane.last_end().unwrap().outcome, Outcome::Stopped(Stop::Halt(Halt::Cap(Cap::Usd))));
    assert!(lane.spent.total >= Usd::from_dollars(5.0));
}

#[test]
fn a_kernel_race_runs_wholly_on_the_box_and_is_steered_from_here() {
    let world = World::new();
    let _box = Machines::ssh(&world);
    world.edit_config(
        "[hosts.box]",
        "[compute]\nbackend = 'remote'\nexec_prefix = ['ssh', 'box']\nremote_dir = '~/the race'\nlocks = ['gpu']",
    );
    for (lane, name) in [("b", "moe"), ("c", "proj")] {
        world.write(&format!("{name}.sh"), &format!("cat src/{lane}"));
        world.set(&format!("measures.{name}"), &format!("command = 'bash {name}.sh'\npattern = 'cost (.*)'"));
        world.set_lane(lane, &format!("measure = '{name}'"));
    }
    world.set("judge", "command = 'bash bench.sh'\npattern = 'score=(.*)'\nper_day = 1");
    world.sh("git add -A; git commit -qm Race; cp -r . '../../machines/box/the race'; rm ../../machines/box/.profile");
    let status = |holds: &dyn Fn(&serde_json::Value) -> bool| world.patiently(|| holds(&world.status()));
    world.script("c", "conclave lock gpu -- bash bench.sh; echo tile > kernel; cost c 10 5; offer Proj; conclave handoff a kernel Faster");
    world.script("b", "conclave lock gpu -- bash bench.sh; cost b 20 15; offer Moe");
    world.script("a", "$(grep -om1 'git checkout [0-9a-f]* -- kernel'); grep tile kernel; cost a 40 35; offer Layer");

    world.run(&["start", "b", "c"]);
    status(&|it| it["best"] == 90.0 && it["cardinals"][2]["running"] == false);
    world.run(&["start", "a"]);
    status(&|it| it["best"] == 85.0);
    world.run(&["judge", "3"]);
    world.run(&["judge", "2"]);
    world.patiently(|| world.run(&["board"]).contains("The judge on #3: scored 85"));
    world.run(&["approve", "3"]);

    assert_lacks(&world.run(&["board"]), "The judge on #2");
    assert_eq!(world.sh("cat '../../machines/box/the race/kernel'; ls .git | grep -c conclave || true"), "tile\n0");
    let mut tunnel =
        world.command(env!("CARGO_BIN_EXE_conclave")).args(["open", "--print"]).stdout(Stdio::piped()).spawn().unwrap();
    let link = BufReader::new(tunnel.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    assert_contains(&world.sh(&format!("curl -sLb /dev/null '{link}'")), "Lower the score");
    tunnel.kill().and_then(|()| tunnel.wait()).unwrap();
    world.run(&["shutdown"]);
}

#[test]
fn arguments_and_the_exit_status_pass_through_any_prefix() {
    let words = r#"it's "two  words" $HOME `id` *"#;
    for prefix in ["'ssh', 'box'", "'env'", "'joining'"] {
        let world = World::new();
        let _box = Machines::ssh(&world);
        world.install("joining", "exec sh -c \"$*\"");
        world.edit_config(
            "[hosts.box]",
            &format!("[compute]\nbackend = 'remote'\nexec_prefix = [{prefix}]\nremote_dir = '~/repo'"),
        );
        world.sh("cp -r . ../../machines/box/repo; rm ../../machines/box/.profile; cp -r ../../machines/box/.local ..");
        assert_eq!(
            world.exit(&["lock", "x", "--", "sh", "-c", "echo \"$0\"; exit 7", words]),
            (7, format!("{words}\n"))
        );
        world.run(&["shutdown"]);
    }
}
