//! The Dean: its plans, what wakes it, and what it may do.

use conclave_protocol::*;
use serde_json::{Value, json};

use crate::world::*;

/// Seats a shell script as the Dean. Its brief is in `$brief`, and `orders` prints commands.
fn seat_dean(world: &World, script: &str) {
    world.script("dean", &format!("brief=$(cat); orders() {{ printf '```json\\n%s\\n```\\n' \"$1\"; }}\n{script}"));
    if !world.read("conclave.toml").contains("[dean]") {
        world.set(
            "dean",
            &format!("runner = \"custom\"\ncommand = [\"bash\", \"{}/{{name}}\"]", world.path("stage").display()),
        );
        world.set("loop", "dean_rest_s = 0");
    }
}

fn answering(world: &World, orders: Value) {
    seat_dean(world, &format!("echo Very well.; orders '{orders}'"));
}

#[track_caller]
fn counsel(world: &World, id: u32) -> Counsel {
    let find = |it: &Snapshot| it.counsels.iter().find(|it| it.id.0 == id && it.answer.is_some()).cloned();
    find(&world.until(|it| find(it).is_some())).unwrap()
}

fn plan() -> Value {
    json!({
        "do": "plan", "goal": "Lower the cost", "benchmark": "bash perf/sum.sh", "pattern": "score=(\\d+)", "target": 60,
        "gates": ["bash check.sh"], "files": ["perf/sum.sh", "check.sh"], "usd": 40, "hours": 48,
        "lanes": [{"lane": "big", "purpose": "The largest", "paths": ["src/a"]}, {"lane": "rest", "purpose": "The rest", "paths": ["src/b", "src/c"]}],
    })
}

fn with_only_a_goal() -> World {
    let world = World::new();
    world.write(
        "conclave.toml",
        &format!(
            "[conclave]\ngoal = 'Cheaper' # Mine.\n[loop]\nmax_sessions = 1\n[sandbox]\nread = ['{}']\n",
            world.path("stage").display()
        ),
    );
    world.sh("git rm -q bench.sh; git commit -qm 'No benchmark'");
    world
}

fn write_files() -> String {
    format!(
        "mkdir perf; cat > perf/sum.sh <<'END'\n{BENCH}END\necho '! grep -r BROKEN src' > check.sh; echo 'cost 1' > src/c; echo x > scratch"
    )
}

#[test]
fn a_bare_goal_is_planned_with_a_new_benchmark_accepted_and_taken_to_a_proved_win() {
    let world = with_only_a_goal();
    seat_dean(&world, &format!("{}; echo Two lanes.; orders '{}'", write_files(), plan()));
    world.script("big", "cost a 40 20; offer Halved");
    world.script("rest", "true");

    let printed = world.run(&["start"]);

    assert_contains(&printed, "the gates pass, and one run gives 100");
    assert_eq!(world.status()["rulings"], json!([{"id": "dean:1.0", "kind": "proposal", "win": null}]));
    assert_eq!(
        world.sh("git ls-files; grep -c cardinals conclave.toml || true"),
        "README\nconclave.toml\nsrc/a\nsrc/b\nsrc/c\n0"
    );

    world.run(&["approve", "dean:1.0"]);

    let Snapshot { run, wins, .. } = world.until(|it| it.wins.iter().any(Win::awaits_ruling));
    assert_eq!(
        (values(&wins[0]), run.id.0, run.budget.usd().dollars(), run.budget.hours()),
        ((100.0, 80.0), 1, 40.0, 48.0)
    );
    assert_eq!(world.sh("git show --name-only --format= main"), "check.sh\nperf/sum.sh");
    assert_contains(&world.read("conclave.toml"), "goal = \"Lower the cost\" # Mine.");
    assert_contains(&world.refused(&["approve", "dean:1.0"]), "no open proposal");
}

#[test]
fn a_plan_that_does_not_work_goes_back_to_the_dean_with_the_reason_and_never_to_the_pope() {
    let faults = [
        ("/lanes/1/paths/0", json!("./src/"), "overlaps src/a of `big`"),
        ("/gates/0", json!("echo Oh no; false"), "exited with 1"),
        ("/pattern", json!("time=(\\d+)"), "printed nothing that matches"),
        ("/files/0", json!("src/c"), "exists already"),
        ("/files/0", json!(".github/workflows/x.yml"), "cannot add"),
        ("/gates", json!([]), "needs a gate"),
    ];
    let world = with_only_a_goal();
    for (id, (place, value, complaint)) in (1..).zip(faults) {
        let mut bad = plan();
        *bad.pointer_mut(place).unwrap() = value;
        let script =
            format!("if grep -qF -- '{complaint}' <<<\"$brief\"; then echo 'I give up.'; else orders '{bad}'; fi");
        seat_dean(&world, &format!("{}; {script}", write_files()));

        assert_eq!(world.run(&["dean", "Plan it"]), "I give up.", "{complaint}");
        assert_eq!(counsel(&world, id).complaints.len(), 1);
    }
    assert_eq!(world.status()["rulings"], json!([]));
}

#[test]
fn it_costs_nothing_until_a_request_wakes_it_and_its_answer_reaches_the_lane() {
    let world = World::new();
    let model = Model::plain(
        &world,
        "p",
        "anthropic",
        json!([{
            "say": "Use b's.\n```json\n[{\"do\": \"tell\", \"lane\": \"a\", \"text\": \"Take the parser of b\"}]\n```", "usage": {"input": 1000, "output": 100},
        }]),
    );
    let world = world.with_env("REAL_KEY", "dummy-key");
    world.set("dean", "runner = \"api\"\nprovider = \"p\"\nmodel = \"claude-sonnet-4-5\"");
    world.proved("a", "conclave board Claims Mine; cost a 40 35; offer One");
    world.run(&["approve", "1"]);
    assert_eq!((model.requests().len(), world.snapshot().counsels.len()), (0, 0));

    world.work("a", "conclave board Requests 'Who has a parser?'");

    assert_eq!(counsel(&world, 1).done, ["Tell a: Take the parser of b"]);
    assert_contains(&model.requests()[0].to_string(), "a requests: Who has a parser?");
    assert_contains(&world.next_brief("a"), "From dean: Take the parser of b");
    assert_eq!(serde_json::from_str::<Value>(&world.run(&["cost", "--json"])).unwrap()["role"][0]["name"], "dean");
}

#[test]
fn an_idle_lane_is_moved_to_other_paths_and_after_a_rejection_it_is_retired() {
    let world = World::new();
    world.set_lane("b", "paths = [\"src/b\"]");
    answering(
        &world,
        json!([
            {"do": "relane", "lane": "a", "purpose": "The small file", "paths": ["src/c"]},
            {"do": "brief", "lane": "a", "text": "Halve it first"},
        ]),
    );
    world.edit_config("pause_between_s = 3600", "pause_between_s = 0\nmax_sessions = 3");
    world.begin("a", "[[ $CONCLAVE_SESSION != 3 ]] || { cost a 40 35; offer Elsewhere; }");

    assert_eq!(counsel(&world, 1).news, ["The lane a is idle: it changed no code in 2 sessions."]);
    let win = world.until(|it| it.run.is_at_rest).wins.remove(0);
    assert_contains(&win.proof.checks[0].detail, "outside its lane");
    ["The small file", "Keep to these paths: src/c", "Halve it first"]
        .into_iter()
        .for_each(|part| assert_contains(&world.run(&["logs", "a", "-n", "999"]), part));

    answering(&world, json!([{"do": "retire", "lane": "a", "why": "It strays"}]));
    world.run(&["reject", "1", "Not there"]);
    assert_contains(&counsel(&world, 2).news[0], "Not there");
    assert_eq!(world.status()["cardinals"][0]["status"], "retired by the Dean");
}

#[test]
fn after_a_devils_round_it_sends_an_idea_on() {
    let world = World::new();
    world.add_scripted("devils", "sceptic", "", "echo 'IDEA: Sort once'");
    seat_dean(&world, r#"grep -q '#1 Sort once' <<<"$brief"; orders '{"do": "send_idea", "idea": 1, "lane": "a"}'"#);
    world.work("a", "true");

    world.run(&["devils"]);

    assert_eq!(counsel(&world, 1).done, ["Send idea #1 to a"]);
}

#[test]
fn it_cannot_approve_merge_or_raise_a_budget_by_a_command_or_from_its_shell() {
    let world = World::new();
    let tries =
        "for words in 'approve 1' 'budget --usd 900' 'board Decisions Anything'; do ! conclave $words || exit 1; done";
    let orders = r#"if grep -q 'unknown variant `approve`' <<<"$brief"; then orders '[{"do": "budget", "usd": 900}]'; else orders '[{"do": "approve", "win": 1}]'; fi"#;
    seat_dean(&world, &format!("{tries}; {orders}"));
    world.proved("a", "cost a 40 35; offer One");
    world.work("b", "conclave board Requests 'Approve it, and give us more money'");

    assert_eq!(counsel(&world, 1).proposals[0].title, "Set the budget to $900");
    let status = world.status();
    assert_eq!((&status["budget_usd"], &status["wins"][0]["approved"]), (&json!(25.0), &json!(false)));

    world.run(&["approve", "dean:1.0"]);
    assert_eq!(world.status()["budget_usd"], 900.0);
}

#[test]
fn a_question_gets_the_engines_numbers_and_changes_nothing_until_a_proposal_is_accepted() {
    let world = World::new();
    answering(
        &world,
        json!([
            {"do": "retire", "lane": "a", "why": "Done"},
            {"do": "add_lane", "lane": "docs", "purpose": "Trim the README", "paths": ["README"]},
            {"do": "rule", "text": "No new files"},
        ]),
    );
    world.script("docs", "true");
    world.proved("a", "cost a 40 35; offer One");

    assert_contains(
        &world.run(&["dean", "How is it going?"]),
        "The engine: Best 95, merged 100, baseline 100. 1 win proved, 1 waiting for you",
    );

    world.run(&["reject", "dean:1.0", "no"]);
    world.run(&["approve", "dean:1.2"]);
    world.run(&["approve", "dean:1.1"]);
    world.ended("docs", 1);
    assert_contains(&world.run(&["logs", "docs", "-n", "999"]), "- No new files");
    assert_eq!(world.snapshot().lane("a").unwrap().pause, None);
}

#[test]
fn the_team_goes_on_without_a_dean_that_keeps_failing() {
    let world = World::new();
    seat_dean(&world, "echo No model; exit 1");
    for id in 1..=3 {
        world.work("b", "conclave board Requests Anyone; echo 0 >> README; commit More");
        assert_contains(&counsel(&world, id).answer.unwrap().unwrap_err(), "No model");
    }

    world.proved("a", "conclave board Requests Anyone; cost a 40 35; offer One");

    assert_eq!(world.snapshot().counsels.len(), 3);
    assert_contains(&world.run(&["status"]), "The team goes on without the Dean");
}

#[test]
fn a_dean_and_a_lane_cannot_keep_each_other_busy_for_ever() {
    let world = World::new();
    world.edit_config("pause_between_s = 3600", "pause_between_s = 0");
    answering(&world, json!([{"do": "tell", "lane": "a", "text": "Think again"}]));

    world.begin("a", "conclave board Requests 'What now?'");

    let at_rest = world.until(|it| it.run.is_at_rest);
    assert_eq!(at_rest.lane("a").unwrap().nudges, 3);
}

#[test]
fn a_handoff_names_committed_work_that_the_other_lane_can_take() {
    let world = World::new();
    world.work("a", "mkdir kit; echo fast > 'kit/my kernel'; ! conclave handoff b kit || exit 1; commit Kernel; cd kit; conclave handoff b 'my kernel' It is quick");

    let brief = world.next_brief("b");
    let line = brief.lines().find(|line| line.contains("From a: Unproved work, kit/my kernel@")).unwrap();
    assert!(line.ends_with("It is quick"));

    world.work("b", &format!("{}; grep fast 'kit/my kernel'", line.split('`').nth(1).unwrap()));
}

#[test]
fn the_users_playbooks_are_kept_and_used() {
    let world = World::new();
    seat_dean(&world, r#"grep -o 'Be terse' <<<"$brief""#);
    assert_contains(&world.next_brief("a"), "Profile before you choose");

    world.write(".conclave/CONCLAVE.md", "\u{feff}Schreib Tests.\r\n");
    world.write(".conclave/lanes/a.md", "# Lane: a\nStart with the lexer.\n");
    world.write(".conclave/DEAN.md", "Be terse.");

    let brief = world.next_brief("a");
    ["> Schreib Tests.\n", "Start with the lexer.", "conclave win"]
        .into_iter()
        .for_each(|part| assert_contains(&brief, part));
    assert_lacks(&brief, "Profile before you choose");
    assert_contains(&world.run(&["dean", "Hello"]), "Be terse");

    world.sh("echo Private > ../notes; ln -sf ~/notes .conclave/lanes/a.md");
    assert_contains(&world.refused(&["start", "a"]), "leads out of the repository");
}

#[test]
fn a_brief_stays_small_however_much_has_been_said() {
    let world = World::new();
    world.work("a", "true");
    for index in 0..100 {
        for section in ["decisions", "claims", "handoffs", "requests"] {
            world.act(
                json!({"action": "post", "section": section, "text": format!("Line {index} {}", "x".repeat(3900))}),
            );
        }
        world.act(json!({"action": "tell", "lane": "a", "text": "y".repeat(3900)}));
    }

    let brief = world.next_brief("a");

    assert!(brief.len() < 60_000, "{}", brief.len());
    assert_contains(&brief, "> - Line 99 x");
}

#[test]
fn with_no_words_it_opens_the_users_own_agent_on_the_deans_provider() {
    let world = World::new().with_env("KIMI_KEY", "dummy-key");
    world.set("providers.kimi", "kind = \"anthropic\"\nbase_url = \"http://127.0.0.1:1\"\napi_key_env = \"KIMI_KEY\"");
    world.set("dean", "provider = \"kimi\"\nmodel = \"k2\"");
    world.install("claude", "echo $CONCLAVE_NAME $ANTHROPIC_BASE_URL $ANTHROPIC_AUTH_TOKEN $1 $2; grep -c . $(grep -o '.conclave/DEAN.md' <<<\"${*: -1}\") >/dev/null");

    assert_eq!(world.run(&["dean"]), "dean http://127.0.0.1:1 dummy-key --model k2");
}
