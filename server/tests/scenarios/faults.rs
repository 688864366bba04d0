//! A machine that fails: its disk, its database, its clock. And backups.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::Stdio;

use conclave_protocol::*;

use crate::world::*;

const DATABASE: &str = ".git/conclave/conclave.db";

fn sql(statement: &str) -> String {
    format!(
        "import sqlite3, sys; db = sqlite3.connect('{DATABASE}'); db.executescript('{statement}'); print(flush=True); sys.stdin.read()"
    )
}

fn health(world: &World) -> u16 {
    world.http("/healthz", &[], None).status().as_u16()
}

#[test]
fn a_full_disk_is_named_and_the_run_goes_on_once_there_is_room() {
    let world = World::new();
    world.sh("mkdir .git/conclave; mount -t tmpfs -o size=30m small .git/conclave");
    world.proved("a", "cost a 40 35; offer Before");
    world.begin_until_ready(
        "b",
        "cost b 20 15",
        &format!("until [ -e {} ]; do sleep 0.05; done; offer After", world.path("stage/room").display()),
    );
    world.sh("! cat /dev/zero > .git/conclave/ballast");

    let complaint = (0..5000)
        .map(|_| world.exit(&["board", "Results", &"x".repeat(3000)]))
        .find(|(status, _)| *status != 0)
        .unwrap()
        .1;
    assert_contains(&complaint, "Nothing was changed: the database cannot be written. the disk is full");
    assert_eq!((health(&world), &world.status()["wins"][0]["state"]), (503, &"proved".into()));

    world.sh("rm .git/conclave/ballast; touch ../../stage/room");
    world.until(|it| it.run.stack.len() == 2);
    assert_eq!(health(&world), 200);
    world.run(&["shutdown"]);
    world.sh("umount -l .git/conclave");
}

#[test]
fn a_locked_database_refuses_writes_until_it_is_let_go() {
    let world = World::new();
    world.run(&["board", "Results", "Before"]);
    let mut other = world.command("python3");
    let mut other =
        other.args(["-c", &sql("BEGIN EXCLUSIVE")]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    BufReader::new(other.stdout.take().unwrap()).lines().next();

    assert_contains(&world.refused(&["board", "Results", "During"]), "another program has it locked");

    other.wait().unwrap();
    world.run(&["board", "Results", "After"]);
    assert_eq!(world.run(&["board"]).lines().count(), 2);
}

#[test]
fn a_newer_database_is_refused_untouched() {
    let world = World::new();
    world.run(&["board", "Results", "Kept"]);
    world.run(&["shutdown"]);
    world.sh(&format!(
        "python3 -c \"{}\"",
        sql("INSERT INTO _sqlx_migrations VALUES (999, 1, 1, 1, 1, 1); PRAGMA wal_checkpoint(TRUNCATE)")
    ));
    let before = world.sh(&format!("cksum {DATABASE}"));
    for command in ["status", "start", "serve"] {
        assert_contains(&world.refused(&[command]), "a newer Conclave has written it, in format 999");
    }
    assert_eq!(world.sh(&format!("cksum {DATABASE}")), before);
}

#[test]
fn a_backup_of_a_running_server_replaces_a_damaged_database() {
    let world = World::new();
    let win = world.proved("a", "echo Noted; cost a 40 35; offer Win");
    world.begin_until_ready("b", "", "sleep 600");
    world.run(&["tokens", "--new", "revoked-since"]);
    assert_contains(&world.refused(&["backup", "src/../.conclave/b"]), "inside what it would hold");
    world.run(&["backup", "../safe"]);
    assert_contains(&world.refused(&["backup", "../safe"]), "exists");
    assert_contains(&world.refused(&["restore", "../safe"]), "already running");
    world.run(&["shutdown"]);
    world.sh(&format!(
        "rm -rf {DATABASE}-wal .git/conclave/mirror; echo Garbage | dd of={DATABASE} conv=notrunc 2> /dev/null"
    ));
    assert_contains(&world.refused(&["start"]), "it is damaged, and has been left as it is; `conclave restore");
    world.sh("cp -r ../safe ../cut; truncate -s 9000 ../cut/conclave.db");
    assert_contains(&world.refused(&["restore", "../cut"]), "Nothing was restored");

    for object in [&win.commit.0, &win.tree.0] {
        let file = format!("../torn/mirror/objects/{}/{}", &object[..2], &object[2..]);
        world.sh(&format!("rm -rf ../torn; cp -r ../safe ../torn; truncate -s 9 {file}"));
        assert_contains(&world.refused(&["restore", "../torn"]), "its commits are damaged");
    }
    let other = World::new();
    other.sh("git commit -q --amend -m Other");
    assert_contains(&other.refused(&["restore", world.path("home/safe").to_str().unwrap()]), "of another repository");

    world.run(&["restore", "../safe"]);
    assert_lacks(&world.run(&["tokens"]), "revoked-since");

    assert_contains(&world.run(&["logs", "a"]), "Noted");
    world.run(&["approve", "1"]);
    assert_eq!((world.score("main"), world.sh("head -c 7 .git/conclave-before-*/conclave.db")), (95, "Garbage".into()));
}

#[test]
fn a_backup_that_is_restored_twice_keeps_each_later_board_line_once() {
    let world = World::new();
    world.run(&["board", "Results", "Before"]);
    world.run(&["backup", "../safe"]);
    world.run(&["board", "Results", "After"]);
    for _ in 0..2 {
        world.run(&["shutdown"]);
        world.run(&["restore", "../safe"]);
        world.serve(&[]);
    }
    world.run(&["board", "Results", "Last"]);
    let said: Vec<_> = world.snapshot().posts.into_iter().map(|post| post.text).collect();
    assert_eq!(said, ["Before", "After", "Last"]);
    assert_eq!(world.sh("grep -c -e Before -e After .conclave/COORD.md"), "2");
}

#[test]
fn a_clock_that_is_set_back_delays_nothing_and_a_sleep_is_no_work() {
    let world = World::new();
    let offset = world.path("offset");
    fs::write(&offset, "+0").unwrap();
    let library = world.sh("faketime now printenv LD_PRELOAD");
    let world = world.with_env("LD_PRELOAD", library).with_env("FAKETIME_TIMESTAMP_FILE", offset.display().to_string());
    let world = world.with_env("FAKETIME_NO_CACHE", "1").with_env("FAKETIME_DONT_FAKE_MONOTONIC", "1");
    let set_clock = |to: &str| {
        world.sh(&format!("echo {to} > {0}.new; mv {0}.new {0}", offset.display()));
        world.run(&["board", "Results", "Tick"]);
    };
    world.set("budget", "lane_hours = 1\nday_hours = 2");
    let waiting = world.work("a", "true");
    world.begin_until_ready("b", "", "sleep 600");

    set_clock("-3d");
    let set_back = world.snapshot();
    assert_eq!((waiting.next_session_at.seconds_since(set_back.lanes[0].next_session_at) / 3600.0).round(), 72.0);
    world.run(&["pause", "a"]);
    set_clock("-67h");

    let woken = world.snapshot();
    assert!(woken.run.halt.is_none() && woken.lanes[1].running().is_some_and(|session| session.stop.is_none()));
    assert_contains(&world.run(&["board"]), "The clock was set back by");
    assert_contains(&world.run(&["board"]), "The machine slept, or its clock was set forward, for 5 h.");
}

#[test]
fn a_clone_that_is_deleted_under_its_session_is_made_again_from_its_commits() {
    let world = World::new();
    world.work("a", "cost a 40 35; commit Kept");
    world.begin_until_ready("a", "", "sleep 600");
    world.sh("rm -rf .git/conclave/lanes/a");
    world.run(&["pause", "--now"]);
    assert_eq!(values(&world.proved("a", "conclave win Kept")), (100.0, 95.0));
}

#[test]
fn resting_clones_are_cleared_to_the_allowance_and_no_work_goes_with_them() {
    let world = World::new();
    world.set("loop", "keep_gb = 0.05\nmax_sessions = 1");
    world.edit_config("pause_between_s = 3600", "pause_between_s = 0");
    let build = "mkdir node_modules; head -c 10000000 /dev/urandom > node_modules/out; echo $CONCLAVE_NAME > mine; commit $CONCLAVE_NAME";
    for lane in 0..20 {
        world.add_scripted("cardinals", &format!("n{lane}"), "", build);
    }
    world.script("c", "true");
    world.work("b", &format!("{build}; echo Forgotten > draft"));
    world.begin_until_ready("a", build, "sleep 600");

    world.run(&["start"]);

    world.until(|it| it.lanes.iter().filter(|lane| lane.pause.is_some()).count() == 22);
    world.patiently(|| {
        world.sh("du -scm .git/conclave/lanes/[bn]* 2>&1 | tail -1 | cut -f1").parse::<u32>().unwrap() < 50
    });
    world.eventually(|| world.holds("for n in $(seq 0 19); do git show conclave/n$n:mine || exit; done"));
    assert!(world.holds("cd .git/conclave/lanes; test -s a/checkout/node_modules/out -a -s b/checkout/draft -a ! -e b/checkout/node_modules"));
}

#[test]
fn the_log_can_be_lines_of_json() {
    let world = World::new();
    let mut server = world.command(env!("CARGO_BIN_EXE_conclave"));
    let mut server = server.args(["serve", "--log-json"]).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let lines = BufReader::new(server.stderr.take().unwrap()).lines();
    let mut entries = lines.map(|line| serde_json::from_str::<serde_json::Value>(&line.unwrap()).unwrap());
    assert!(entries.any(|entry| entry["message"] == "listening"));
    assert_eq!(world.work("a", "true").last_end().unwrap().outcome, Outcome::Finished);
    assert_eq!(entries.find(|entry| entry["message"] == "session ended").unwrap()["seat"], "a");
    world.run(&["shutdown"]);
    server.wait().unwrap();
}

#[test]
fn a_shells_low_limit_on_open_files_holds_back_no_lane() {
    let world = World::new();
    let names: Vec<_> = (0..20).map(|lane| format!("n{lane}")).collect();
    for name in &names {
        world.add("cardinals", name, "runner = 'custom'\ncommand = ['sh', '-c', 'echo Here; sleep 600']");
    }

    world.sh(&format!("ulimit -Sn 64; {} start {}", env!("CARGO_BIN_EXE_conclave"), names.join(" ")));

    for name in &names {
        world.eventually(|| world.exit(&["logs", name]).1.contains("Here"));
    }
}
