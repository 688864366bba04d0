//! Deliberation. Each seat is a script that reads its brief.

use conclave_protocol::*;
use serde_json::json;

use crate::world::*;

const FOCUS: &str = ".paircode/focus-01-say-hello";
/// Sets `$brief`, and ends a review of a win with an approval.
const LISTEN: &str = "brief=$(cat); has() { grep -q \"$1\" <<<\"$brief\"; }; if [ $CONCLAVE_ROLE = reviewer ]; then echo 'VERDICT: APPROVE'; exit; fi\n";

fn world_of(alpha: &str, peers: [&str; 2]) -> World {
    let world = World::for_building();
    world.script("a", &format!("{LISTEN}{alpha}"));
    for (name, script) in ["p", "q"].into_iter().zip(peers) {
        world.add_scripted("devils", name, &format!("family = '{name}'"), &format!("{LISTEN}{script}"));
    }
    world
}

fn drive(world: &World) -> Drive {
    world.snapshot().drive.unwrap()
}

#[test]
fn a_stage_converges_only_when_its_last_version_is_reviewed_and_no_high_finding_is_open() {
    let alpha = "seq 200; if has 'write version 2'; then has 'Idea of q'; echo 'Never lock'; echo 'F1: FIXED with a lock'; \
                 elif has 'write version'; then echo 'Always lock'; echo 'F1: FIXED for real'; echo 'F2: REBUTTED it is short'; fi";
    let sharp = "if has 'review version 1'; then echo '**HIGH**: It races'; elif has 'review version 2'; then echo 'F1: OPEN it says never'; else echo Fine; fi";
    let world = world_of(
        alpha,
        [
            sharp,
            "if has 'answer cold'; then ! has \"Alpha's version\"; echo Idea of q; elif has 'review version 2'; then echo 'LOW: Long'; else echo Fine; fi",
        ],
    );

    let told = world.run(&["drive", "Say hello!", "--research-only", "--research-rounds", "9"]);

    assert_contains(&told, "research has ended, as it has converged: two versions are 99% alike");
    let findings = drive(&world).debates.remove(0).objections;
    assert_eq!(findings.iter().map(Objection::standing).collect::<Vec<_>>(), ["fixed", "rebutted"]);
    let files = world.sh(&format!("cd {FOCUS}/research; ls *.md reviews/*-p-* | xargs"));
    let reviews = [1, 2, 3].map(|round| format!("reviews/round-0{round}-p-critiques-alpha.md")).join(" ");
    assert_eq!(
        files,
        format!("alpha-FINAL.md alpha-v1.md alpha-v2.md alpha-v3.md p-FINAL.md p-v1.md q-FINAL.md q-v1.md {reviews}")
    );
    let sealed = world.read(&format!("{FOCUS}/research/alpha-FINAL.md"));
    assert!(
        sealed.starts_with("<!-- peer_id: alpha -->\n<!-- cli: custom -->\n<!-- model: (default) -->\n")
            && sealed.contains("Always lock")
    );
    assert_contains(&world.read(".paircode/JOURNEY.md"), "**focus-01-say-hello** — opened");
}

#[test]
fn the_same_text_again_fixes_nothing() {
    let world = world_of(
        "echo Same; echo 'F1: FIXED'",
        ["has 'review version 1' && echo 'HIGH: Wrong' || echo Fine", "echo Fine"],
    );
    assert_contains(
        &world.run(&["drive", "Say hello", "--research-only"]),
        "limit of 2 rounds, with 1 HIGH finding open",
    );
}

#[test]
fn a_failed_call_is_no_version_and_only_it_is_made_again() {
    let world = world_of("has 'answer cold' || { echo Overloaded; exit 1; }; echo First", ["echo Fine", "exit 1"]);
    assert_contains(
        &world.refused(&["drive", "Say hello", "--research-only"]),
        "in research, alpha: it exited with 1. Overloaded",
    );
    assert!(!world.holds(&format!("ls {FOCUS}/research/alpha-v2.md || ls {FOCUS}/research/q-v1.md")));

    world.script("a", "echo Second");
    world.script("p", "exit 3");
    assert_contains(&world.refused(&["drive"]), "every peer failed. p: it exited with 3");

    world.script("p", "echo Fine");
    world.run(&["drive"]);
    assert_eq!(world.sh(&format!("tail -qn1 {FOCUS}/research/alpha-v?.md")), "First\nSecond");
}

#[test]
fn a_gate_file_waits_through_a_crash_and_its_answer_reaches_alpha() {
    let world =
        world_of("grep -e '^Use sockets' -e '^- Pipes or' <<<\"$brief\" || echo Draft", ["echo Fine", "echo Fine"]);
    world.run(&["focus", "Say hello", "-p", "To everybody"]);
    world.write(&format!("{FOCUS}/plan/HUMAN-GATE-transport.md"), "Pipes or sockets?");
    world.serve(&[]);
    world.act(json!({"action": "drive", "research_rounds": 0, "plan_rounds": 1, "execute_rounds": 0}));
    let cold =
        world.until(|it| it.gate().is_some() && it.drive.as_ref().unwrap().debates[0].exchanges[0].is_complete()).drive;

    world.crash();
    world.serve(&[]);
    assert_eq!((&world.status()["rulings"][0]["id"], &world.snapshot().drive), (&json!("gate"), &cold));
    world.run(&["answer", "gate", "Use sockets"]);
    world.run(&["drive"]);

    assert_contains(&world.read(&format!("{FOCUS}/plan/alpha-FINAL.md")), "- Pipes or sockets?\nUse sockets");
    assert_eq!(drive(&world).debates[0].exchanges[0], cold.unwrap().debates[0].exchanges[0]);
    assert_contains(&world.read(&format!("{FOCUS}/plan/ANSWERED-HUMAN-GATE-transport.md")), "Use sockets");
}

#[test]
fn the_gate_modes_and_the_roster_of_a_focus_are_obeyed() {
    for (mode, gates) in [("auto", 0), ("manual_between_stages", 1), ("manual_every_2_rounds", 2), ("manual_always", 6)]
    {
        let world = world_of("echo $RANDOM$RANDOM", ["echo 'LOW: Vague'", "exit 1"]);
        world.run(&["focus", "Say hello"]);
        world.sh(&format!("sed -i 's/mode: auto/mode: {mode}/; s/stage: 20/stage: 3/; s/exclude: ../exclude: [q]/; s/$/\\r/' {FOCUS}/FOCUS.md"));
        world.serve(&[]);
        world.act(json!({"action": "drive", "research_rounds": 9, "plan_rounds": 9, "execute_rounds": 0}));
        let mut met = 0;
        while world
            .until(|it| it.drive.as_ref().is_some_and(|it| it.gate.is_some() || it.end.is_some()))
            .gate()
            .is_some()
        {
            world.run(&["approve", "gate"]);
            met += 1;
        }
        assert_eq!((met, drive(&world).peers.len()), (gates, 1), "{mode}");
    }
}

#[test]
fn each_mode_writes_only_what_it_may_and_one_fork_is_chosen() {
    let alpha = "if has 'write version 2'; then has '^+from p'; test -e src/hello; echo 'from p' >> src/hello; else echo 'from alpha' > src/hello; fi; echo Built";
    let writer = |name| format!("has 'answer cold' && echo 'from {name}' > src/hello || true; echo Fine");
    let world = world_of(alpha, [&writer("p"), &writer("q")]);
    world.set_lane("p", "mode = 'pair-code'");
    world.set_lane("q", "mode = 'full-fork'");
    world.add_scripted("devils", "r", "", &format!("{LISTEN}touch src/mine 2>&1 || true"));
    world.run(&["focus", "Say hello"]);

    world.run(&["stage", "execute"]);

    assert_contains(&world.read(&format!("{FOCUS}/execute/r-v1.md")), "Read-only file system");
    let wins = world.snapshot().wins;
    assert_eq!(
        wins.iter().map(|win| (&win.lane[..], win.hold)).collect::<Vec<_>>(),
        [("drive1-alpha", Some(Hold::Rival)), ("drive1-q", Some(Hold::Rival))]
    );
    world.run(&["approve", "1"]);
    assert_eq!(world.read("src/hello"), "from alpha\nfrom p\n");
    assert_eq!(reason(&world.until(|it| it.run.halt == Some(Halt::Settled)).wins[1]), "You chose #1.");
}

#[test]
fn a_draft_that_fails_the_proof_goes_on_in_its_lane() {
    let alpha = "if [ $CONCLAVE_ROLE = cardinal ]; then has 'Gates failed'; sed -i s/BROKEN/hello/ src/hello; commit Mend; else echo BROKEN > src/hello; echo Built; fi";
    let world = world_of(alpha, ["echo Fine", "echo Fine"]);
    world.run(&["drive", "Say hello", "--research-rounds", "0", "--plan-rounds", "0"]);
    world.run(&["approve", "2"]);
    assert_eq!(world.read("src/hello"), "hello\n");
}

#[test]
fn a_roster_is_proposed_from_what_is_installed_and_run_with_no_config() {
    let world = World::new();
    world.sh("git rm -q conclave.toml; git commit -qm 'No config'");
    world.install("ollama", "[ $1 = list ] && printf 'NAME ID\\nqwen3:8b 1\\n' || echo \"$2 has read $(head -c 7)\"");
    world.install("mine", "echo \"${1:0:7}\"");
    assert_contains(&world.run(&["handshake", "--write"]), "- id: peer-a-ollama\n  cli: ollama\n  model: \"qwen3:8b\"");

    world.run(&["drive", "Say hello", "--alpha-cli", "mine", "--execute-rounds", "0", "--timeout", "60"]);
    assert_contains(&world.read(&format!("{FOCUS}/plan/peer-a-ollama-v1.md")), "qwen3:8b has read You are");

    world.run(&["stage", "plan", "--alpha-cli", "mine"]);
    assert!(world.holds(&format!("cd {FOCUS}/plan; test -e earlier-1/alpha-v2.md -a ! -e alpha-v2.md")));
    world.write(&format!("{FOCUS}/plan/alpha-v2.md"), "<!-- ok: False -->\n");
    world.run(&["seal", "plan"]);
    assert_contains(&world.read(&format!("{FOCUS}/plan/alpha-FINAL.md")), "You are");
    world.sh(&format!("echo Mine >> {FOCUS}/plan/alpha-FINAL.md"));
    world.run(&["seal", "plan"]);
    assert_contains(&world.read(&format!("{FOCUS}/plan/alpha-FINAL.md")), "Mine");
    assert_contains(&world.refused(&["drive", "More", "--alpha-cli", "absent"]), "`alpha` cannot start");
}

#[test]
fn a_sealed_plan_reaches_the_dean_and_the_planner_of_rounds() {
    let world = world_of("echo 'Step one: wave'", ["echo Fine", "echo Fine"]);
    let answer = r#"has 'Step one: wave'; printf '```json\n{"title": "It has the plan", "lanes": []}\n```'"#;
    world.script("dean", &format!("{LISTEN}{answer}"));
    world.set("dean", &format!("runner = 'custom'\ncommand = ['bash', '{}']", world.path("stage/dean").display()));
    world.run(&["drive", "Say hello", "--execute-rounds", "0"]);
    let plan = drive(&world).sealed_plan().unwrap();
    assert_contains(&world.run(&["dean", "Plan a run from", &plan]), "It has the plan");
    assert_contains(&world.run(&["rounds", "--plan", &plan]), "It has the plan");
}
