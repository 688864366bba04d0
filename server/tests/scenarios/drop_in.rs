//! What a user of conclave-team brings: files, habits and scripts.

use conclave_protocol::*;
use serde_json::{Value, json};

use crate::world::*;

#[test]
fn an_existing_folder_is_taken_over_with_its_board_lanes_and_uncommitted_work() {
    let world = World::new();
    world.write(".conclave/.gitignore", "*\n");
    world.write(
        ".conclave/COORD.md",
        "# COORD: old\n\n## Pope's decisions\n- 2026-05-01T10:00Z pope: No unsafe code\n\n## Claims\na 10:05: the lexer\n\n## Results\n\n## Handoffs\n\n## Requests\n\n## Pings\n- 2026-05-01T11:00Z dean: Old news\n",
    );
    world.write(".conclave/lanes/a.md", "# Lane: a\n## Plan (the Dean keeps this current)\nFuse the passes.\n");
    world.write(".conclave/logs/a-0501T1000-7.log", "What it said then\n");
    world.write(".conclave/STOP", "");
    world.sh(
        "echo .env > .git/info/exclude
        git worktree add -q -b conclave/a .conclave/worktrees/a; cd .conclave/worktrees/a
        echo 'Best: 95' > STATE-a.md; sed -i 's/cost 40/cost 35/' src/a; git add -A; git commit -qm Committed
        echo staged > src/new; git add src/new; echo edited > src/new; echo untracked > draft; echo KEY=1 | tee .env > src/.env.local
        cd ../../..; git worktree add -q -b conclave/b .conclave/worktrees/b; cd .conclave/worktrees/b
        echo 'cost 15' > src/b; git commit -qam Mine; echo Later > STATE-b.md; git add -A; git commit -qm Later
        git checkout -qb other main; echo 'cost 16' > src/b; git commit -qam Theirs
        git checkout -q conclave/b; ! git rebase -q other; echo 'cost 14' > src/b",
    );
    assert_eq!(world.status()["claims"], json!(["a 10:05: the lexer"]));
    assert_contains(&world.run(&["logs", "a"]), "What it said then");

    let win = world.proved(
        "a",
        "grep 'Best: 95' STATE-a.md; grep edited src/new; grep untracked draft; conclave win 'From before'",
    );

    assert_eq!(values(&win), (100.0, 95.0));
    ["No unsafe code", "Fuse the passes."]
        .into_iter()
        .for_each(|part| assert_contains(&world.run(&["logs", "a", "-n", "999"]), part));
    assert_contains(&world.sh("git log -p conclave/a -- src/new"), "+staged");
    assert_eq!(world.sh("cat .conclave/worktrees/a/.env; git ls-tree conclave/a .env src/.env.local"), "KEY=1");
    world.work(
        "b",
        "grep 'cost 14' src/b; grep Later STATE-b.md; git log --format=%s | grep Mine; echo 1 >> README; commit More",
    );
    world.eventually(|| world.holds("git log --format=%s conclave/b | grep More"));
    let snapshot = world.snapshot();
    assert!(
        snapshot.run.warnings().next().is_none()
            && snapshot.posts.iter().all(|post| !post.is_ping || post.win.is_some())
    );
}

#[test]
fn a_stop_file_pauses_a_lane_until_it_is_started_again() {
    let world = World::new();
    world.work("a", "true");

    world.write(".conclave/STOP-a", "");
    world.until(|it| it.lane("a").unwrap().pause == Some(Pause::Pope));

    world.work("a", "true");
    assert!(!world.repo.join(".conclave/STOP-a").exists());
}

#[test]
fn init_seats_a_dean_and_devils_for_the_keys_that_are_set_and_writes_the_playbooks() {
    let world = World::new()
        .with_env("GROQ_API_KEY", "dummy")
        .with_env("OPENAI_API_KEY", "dummy")
        .with_env("OPENAI_MODEL", "o9");
    world.run(&[
        "init",
        "-y",
        "--force",
        "--name",
        "Поиск",
        "--goal",
        "p95 < 50",
        "--done-when",
        "Soon",
        "--cardinals",
        "3",
    ]);

    let config = conclave_engine::config::parse(&world.read("conclave.toml")).unwrap();
    let devils: Vec<_> = config.devils.iter().map(|it| (it.name.as_str(), it.model.as_deref().unwrap())).collect();
    assert_eq!(devils, [("openai-devil", "o9"), ("groq-devil", "moonshotai/kimi-k2-instruct")]);
    assert!(config.dean.is_some());
    assert_eq!(
        world.sh("cd .conclave; ls *.md lanes | xargs; head -1 COORD.md"),
        "CONCLAVE.md COORD.md DEAN.md lanes: cardinal-1.md cardinal-2.md cardinal-3.md\n# COORD: Поиск"
    );
}

#[test]
fn commands_take_the_old_flags_and_variables_and_exit_as_they_did() {
    let world = World::new();
    world.set("pope", "notify = \"none\"\ncolour = \"red\"");
    world.work(
        "a",
        "test -d \"$CONCLAVE_LOCK_DIR\"; for n in 1 2 3; do conclave ping Need you; done; ! conclave ping Again",
    );
    let code = |args: &[&str]| world.try_run(args).status.code().unwrap();

    assert_eq!(
        [code(&["start", "nobody"]), code(&["pause", "nobody"]), code(&["logs", "b"]), code(&["lock", "gpu"])],
        [2, 2, 1, 2]
    );
    assert_eq!(code(&["lock", "gpu", "--", "flock", "-n", "-E", "7", ".conclave/run/gpu.lock", "true"]), 7);
    world.run(&["ping", "Hello", "--from", "cron"]);
    let binary = env!("CARGO_BIN_EXE_conclave");
    world.sh(&format!("export CONCLAVE_ROOT=$PWD; cd /; CONCLAVE_NAME=query {binary} board Requests More memory"));

    let status = world.status();
    assert!(
        status["pings"][2].as_str().unwrap().ends_with("Z cron: Hello")
            && status["requests"][0].as_str().unwrap().ends_with("Z query: More memory")
    );
    assert_contains(&world.run(&["status"]), "are ignored: pope.colour");
}

#[test]
fn ending_waits_for_sessions_writes_the_report_and_fails_until_all_is_pushed() {
    let world = World::new();
    world.sh("git init -q --bare ../remote; git remote add origin ../remote; mkdir ../vault
        printf '#!/bin/sh\\nexit 1' > ../remote/hooks/pre-receive; chmod +x ../remote/hooks/pre-receive");
    world.add_scripted("devils", "sceptic", "", "echo 'IDEA: Sort once'");
    world.set("verify", "review = false");
    let markup = "<img src=x> ![a](http://x.test/a) [[note]] #tag %%hidden%%";
    world.proved("a", &format!("cost a 40 35; printf '```\\n<script>\\n' > STATE-a.md; offer '{markup}'"));
    world.run(&["approve", "1"]);
    world.win("b", "echo BROKEN >> src/b; offer Broken");
    world.run(&["devils"]);
    world.begin_until_ready(
        "c",
        "true",
        "until conclave board | grep -q Ended; do sleep 0.05; done; cost c 10 5; offer Last",
    );

    assert_contains(&world.refused(&["end", "--out", "../vault"]), "not pushed to origin");

    let report = world.read("../vault/Conclave - repo.md");
    assert_eq!(report, world.read(".conclave/REPORT.md"));
    assert!(report.starts_with("---\ntitle: Conclave repo\ncreated: "));
    for part in [
        "On main: 100 → 95. With the wins that wait for a ruling: 90.",
        "  line [100.0,95.0,90.0]",
        r"### 1. \<img src=x\> !\[a\](http://x.test/a) \[\[note\]\] \#tag \%%hidden\%%",
        "- **b, refuted:** Broken. Gates failed",
        "````text\n```\n<script>\n````",
        "- Round 1, 1 of 1 answered",
    ] {
        assert_contains(&report, part);
    }
    let page = world.read(".conclave/REPORT.html");
    assert_contains(&page, "class=\"point merged\"");
    ["<img", "<script", "href=", "url("].into_iter().for_each(|part| assert_lacks(&page, part));

    world.sh("rm ../remote/hooks/pre-receive");
    assert_contains(&world.run(&["end"]), "is pushed to origin");
    assert_eq!(world.sh("git -C ../remote log -1 --format=%s conclave/c"), "Last");
    world.run(&["shutdown"]);
    assert!(
        world.run(&["report", "--out", "new/r.md"]).ends_with("new/r.md") && world.repo.join("new/r.html").exists()
    );
}

#[test]
fn what_reads_prints_json_with_the_server_down_and_colour_only_where_it_is_wanted() {
    let world = World::new();
    world.proved("a", "cost a 40 35; offer One");
    world.run(&["shutdown"]);

    for command in ["status", "board", "runs", "ideas", "cost"] {
        serde_json::from_str::<Value>(&world.run(&[command, "--json"])).unwrap();
    }
    assert_eq!(serde_json::from_str::<Value>(&world.run(&["logs", "a", "--json", "-n", "1"])).unwrap()["kind"], "note");
    assert_eq!(world.status()["url"], Value::Null);
    let on_a_terminal = |env: &str| {
        world.sh(&format!("TERM=xterm {env} script -qec '{} status' /dev/null", env!("CARGO_BIN_EXE_conclave")))
    };
    assert_contains(&on_a_terminal(""), "\x1b[1m");
    assert_lacks(&on_a_terminal("NO_COLOR=1"), "\x1b");
    world.write("completions", &world.run(&["completions", "bash"]));
    assert_eq!(world.sh(". completions; COMP_WORDS=(conclave hando) COMP_CWORD=1; _conclave conclave hando conclave; echo $COMPREPLY"), "handoff");
}

#[test]
fn a_watched_status_follows_the_run() {
    use std::io::{BufRead, BufReader};
    let world = World::new();
    world.work("a", "true");
    let mut watch = world
        .command(env!("CARGO_BIN_EXE_conclave"))
        .args(["status", "--watch"])
        .stdout(std::process::Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = BufReader::new(watch.stdout.take().unwrap()).lines().map(Result::unwrap);
    assert!(lines.any(|line| line == "Lanes"));

    world.proved("a", "cost a 40 35; offer One");

    assert!(lines.any(|line| line.contains("conclave approve 1")));
    watch.kill().and_then(|()| watch.wait()).unwrap();
}

#[test]
fn a_lapsed_lock_ends_all_that_its_command_started() {
    let world = World::new();
    world.set("loop", "lock_min = 0.01");
    world.run(&["check"]);
    let marker = marker();
    assert_eq!(world.exit(&["lock", "gpu", "--", "bash", "-c", &format!("(sleep {marker} &); sleep 600")]).0, 124);
    assert!(!is_running(&marker));
}

#[test]
fn a_report_overwrites_no_page_of_the_users() {
    let world = World::new();
    world.work("a", "true");
    world.write("site/index.html", "Mine");
    assert_contains(&world.run(&["report", "--out", "site/index.md"]), "site/index.md.html");
    assert_eq!(world.read("site/index.html"), "Mine");
}
