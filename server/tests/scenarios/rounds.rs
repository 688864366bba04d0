//! A plan in rounds, its modes and its profile.

use conclave_protocol::*;
use serde_json::{Value, json};

use crate::world::*;

fn lane(name: &str) -> Value {
    json!({"lane": name, "task": format!("Write {name}"), "paths": [format!("src/{name}")], "tests": [format!("test -s src/{name}")]})
}

/// The planner gives these rounds and then no more. Each builder writes the file that its lane is named after.
fn world_planning(rounds: &[Value]) -> World {
    let world = World::for_building().with_env("REAL_KEY", "dummy");
    world.write("plan.md", "Write some files.\n");
    world.sh("git add -A; git commit -qm Plan");
    let answer = |round: &Value| format!("printf '```json\\n%s\\n```' '{round}'");
    let cases: String =
        (1..).zip(rounds).map(|(number, round)| format!("*'plan round {number} '*) {};;\n", answer(round))).collect();
    world.script(
        "dean",
        &format!("case $(head -1) in\n{cases}*) {};;\nesac", answer(&json!({"title": "It is built", "lanes": []}))),
    );
    world.set(
        "dean",
        &format!(
            "runner = 'custom'\nfamily = 'anthropic'\ncommand = ['bash', '{}']",
            world.path("stage/dean").display()
        ),
    );
    for builder in ["a", "b", "c"] {
        world.script(builder, BUILD);
    }
    world
}

const BUILD: &str = "echo $CONCLAVE_NAME > src/${CONCLAVE_NAME#r?-}; commit \"Build $CONCLAVE_NAME\" || true";

fn reviewer(world: &World, name: &str, kind: &str, model: &str) -> Model {
    world.add("reviewers", name, &format!("provider = '{name}'\nmodel = '{model}'"));
    Model::plain(world, name, kind, json!([{"say": "VERDICT: APPROVE"}]))
}

fn stages(world: &World) -> Vec<Stage> {
    world.snapshot().run.work.unwrap().stages
}

#[test]
fn three_rounds_lose_a_provider_are_killed_and_resumed_and_end_as_three_stacked_pull_requests() {
    let first = json!({"title": "Start", "contracts": lane("shape"), "lanes": [lane("one"), lane("two")]});
    let later = |title, lanes: [&str; 2]| json!({"title": title, "risks": ["Typos"], "lanes": lanes.map(lane)});
    let world = world_planning(&[first, later("Go on", ["three", "four"]), later("Finish", ["five", "six"])]);
    let (github, _claude) = (GitHub::start(&world), reviewer(&world, "claude", "anthropic", "claude-opus-5"));
    let spent = json!({"fail": 429, "headers": {"retry-after": "7200"}});
    let _codex = Model::plain(&world, "codex", "anthropic", json!([{"say": "Here."}, spent]));
    world.set_lane("b", "provider = 'codex'\nfamily = 'openai'");
    let waits =
        "[ $CONCLAVE_NAME != r3-five -o $CONCLAVE_SESSION != 1 ] || { conclave board Claims midway; sleep 600; }";
    for (builder, first) in [("a", ":"), ("b", "call"), ("c", ":")] {
        world
            .script(builder, &format!("{first}; {waits}; [ $CONCLAVE_NAME = r1-shape ] || test -s src/shape; {BUILD}"));
    }
    std::fs::write(github.folder.join("lose"), "").unwrap();
    world.serve(&[]);
    assert_eq!(world.act(json!({"action": "rounds", "plan": "plan.md"})).status(), 200);
    world.until(|it| it.posts.iter().any(|post| post.text == "midway"));

    world.crash();
    let (status, report) = world.exit(&["rounds"]);

    assert_eq!(status, 0, "{report}");
    assert_eq!(
        stages(&world).iter().map(|stage| &stage.mode[..]).collect::<Vec<_>>(),
        ["NO-GROK", "NO-GROK", "CLAUDE-ONLY"]
    );
    let pulls = github.pulls();
    assert_eq!(
        pulls.iter().map(|pull| &pull["title"]).collect::<Vec<_>>(),
        ["Round 1: Start", "Round 2: Go on", "Round 3: Finish"]
    );
    assert_eq!(
        pulls.iter().map(|pull| &pull["base"]["ref"]).collect::<Vec<_>>(),
        [&json!("main"), &pulls[0]["head"]["ref"], &pulls[1]["head"]["ref"]]
    );
    for part in ["Merge review: approved", "Risk: Typos", "test -s src/five"] {
        assert_contains(pulls[2]["body"].as_str().unwrap(), part);
    }
    let remote = |command: &str| world.sh(&format!("git -C ../../remote.git {command}"));
    assert_eq!(remote("rev-list --count main"), "2");

    world.run(&["approve", "finish"]);
    world.until(|it| it.run.pulls.iter().all(|pull| pull.is_closed));
    assert_eq!(remote("ls-tree --name-only main:src").lines().count(), 3 + 7);
}

#[test]
fn claude_only_sends_nothing_elsewhere_and_a_resume_widens_no_flag() {
    let round = |name| json!({"title": name, "lanes": [lane(name)]});
    let world = world_planning(&[round("one"), round("two"), round("three")]);
    let github = GitHub::start(&world);
    let (other, _claude) =
        (reviewer(&world, "other", "openai", "gpt-5"), reviewer(&world, "claude", "anthropic", "claude-opus-5"));
    world.set_lane("c", "family = 'anthropic'");

    world.run(&["rounds", "--plan", "plan.md", "--mode", "claude-only", "--local", "--rounds", "1"]);
    world.run(&["shutdown"]);
    world.run(&["rounds"]);
    assert_eq!(stages(&world).len(), 1);
    assert_contains(&world.run(&["rounds", "--rounds", "1"]), "--mode claude-only --local, until round 2");

    assert!(world.snapshot().lanes.iter().all(|lane| lane.seat.member == "c" && lane.wins == 1));
    assert!(other.requests().is_empty() && github.pulls().is_empty());
    assert_eq!(world.sh("git ls-remote --heads origin | wc -l"), "1");
}

#[test]
fn lanes_that_share_a_file_go_back_to_the_planner() {
    let greedy = json!({"lane": "all", "task": "Everything", "paths": ["src/"]});
    let world = world_planning(&[json!({"title": "Clash", "lanes": [lane("one"), greedy]})]);
    let (status, report) = world.exit(&["rounds", "--plan", "plan.md"]);
    assert_eq!(status, 2);
    assert_contains(&report, "round 1 could not be planned. Lanes may share no file");
    assert!(world.snapshot().lanes.is_empty());
}

#[test]
fn what_fails_only_together_gets_a_fix_and_security_code_a_round_of_its_own() {
    let mut alone = lane("one");
    alone["tests"] = json!(["! grep -s r1-two src/two"]);
    let mut satellite = lane("two");
    satellite["satellite"] = json!(true);
    let world = world_planning(&[json!({"title": "Both", "contracts": alone, "lanes": [satellite]})]);
    let _claude = reviewer(&world, "claude", "anthropic", "claude-opus-5");
    world.set_lane("c", "cheap = true");
    world.set("verify", "security_critical = ['src/one']");
    world.set("profile", "author = 'Loop <loop@example.com>'");
    world.script(
        "a",
        &format!("if [ $CONCLAVE_NAME = r1-fix-1 ]; then echo mended > src/two; commit Mend; else {BUILD}; fi"),
    );

    world.run(&["rounds", "--plan", "plan.md"]);

    assert_eq!(world.snapshot().lane("r1-two").unwrap().seat.member, "c");
    let stage = stages(&world).remove(0);
    assert_eq!(
        stage.checks.iter().map(|check| &check.name[..]).collect::<Vec<_>>(),
        ["Gates", "Merge review", "Security round"]
    );
    world.run(&["approve", "finish"]);
    assert_eq!(world.sh("cat src/two; git log -1 --format='%an %ce'"), "mended\nLoop loop@example.com");
}

#[test]
fn a_buddy_system_table_is_imported_and_its_ratchet_holds() {
    let world = world_planning(&[json!({"title": "One", "lanes": [lane("one")]})]);
    let table = "## Buddy System\n\n| Key | Value |\n|---|---|\n| Plan | `plan.md` |\n| Push authority | Local only |\n\
                 | Copy rules | `BUDDY_RATCHET='^\\+.*(simply\\|r1-)'` |\n| Mascot | An owl |\n";
    world.write("docs/loop/LOOP.md", table);
    assert_contains(&world.run(&["rounds", "--import", "docs/loop/LOOP.md"]), "Not read. Mascot");
    assert_contains(&world.read("conclave.toml"), "push = false");

    let (status, report) = world.exit(&["rounds"]);
    assert_eq!(status, 2);
    assert_contains(&report, "Ratchet failed: added lines match `^\\+.*(simply|r1-)`: src/one:1");
}

#[test]
fn a_pause_while_a_round_is_planned_holds_the_lanes_that_come_of_it() {
    let world = world_planning(&[json!({"title": "One", "lanes": [lane("one")]})]);
    let (stage, planner) = (world.path("stage").display().to_string(), world.sh("cat ../../stage/dean"));
    world.script("dean", &format!("until [ -e {stage}/go ]; do sleep 0.02; done\n{planner}"));
    world.set("verify", "review = false");
    world.serve(&[]);
    world.act(json!({"action": "rounds", "plan": "plan.md"}));
    world.until(|it| it.run.work.iter().flat_map(|work| &work.stages).any(|stage| !stage.sessions.is_empty()));

    world.run(&["pause"]);
    world.sh(&format!("touch {stage}/go"));

    let lane = world.until(|it| it.lanes.len() == 1).lanes.remove(0);
    assert_eq!((lane.pause, lane.sessions()), (Some(Pause::Pope), 0));
    world.run(&["rounds"]);
}

#[test]
fn a_round_that_is_merged_as_it_goes_still_goes_out_as_one_pull_request() {
    let world = world_planning(&[json!({"title": "Both", "contracts": lane("one"), "lanes": [lane("two")]})]);
    let (github, _claude) = (GitHub::start(&world), reviewer(&world, "claude", "anthropic", "claude-opus-5"));
    world.set("pope", "auto_merge = true");

    world.run(&["rounds", "--plan", "plan.md"]);

    world.until(|it| it.run.stack.is_empty() && it.run.pulls.iter().all(|pull| pull.is_closed));
    assert_eq!((github.pulls().len(), world.sh("git -C ../../remote.git show main:src/two")), (1, "r1-two".into()));
}

#[test]
fn a_script_that_another_lane_deletes_fails_the_round_and_its_fix_sees_no_hidden_output() {
    let mut first = lane("one");
    first["tests"] = json!(["cat src/c >&2; bash README"]);
    let world = world_planning(&[json!({"title": "Both", "contracts": first, "lanes": [lane("two")]})]);
    world.write("README", "true\n");
    world.sh("git commit -qam Script; mkdir ../hidden");
    world.set("verify", "review = false\nhidden = '~/hidden'");
    for builder in ["a", "b", "c"] {
        world.script(builder, &format!("case $CONCLAVE_NAME in *fix*) exec conclave board Results Saw $(grep -c 'cost 10');; *two) rm README;; esac; {BUILD}"));
    }

    let (status, report) = world.exit(&["rounds", "--plan", "plan.md"]);

    assert_eq!(status, 2, "{report}");
    assert_contains(&world.run(&["board"]), "r1-fix-1: Saw 0");
}

#[test]
fn a_planner_with_a_bad_login_ends_the_command_and_plans_once_it_is_mended() {
    let world = world_planning(&[json!({"title": "One", "lanes": [lane("one")]})]);
    let _model = Model::plain(&world, "p", "anthropic", json!([{"fail": 401}, {"say": "Hi"}]));
    world.script("dean", &format!("test $(call) = 200\n{}", world.sh("cat ../../stage/dean")));
    world.set("dean", "provider = 'p'");
    world.set("verify", "review = false");
    ["a", "b", "c"].iter().for_each(|builder| world.set_lane(builder, "provider = 'p'"));

    let (status, report) = world.exit(&["rounds", "--plan", "plan.md"]);

    assert_eq!(status, 1, "{report}");
    assert_contains(&report, "conclave approve login:p");
    world.run(&["approve", "login:p"]);
    assert_contains(&world.run(&["rounds"]), "r1-one: win #1");
}
