//! Undoing a merge.

use conclave_protocol::WinState;
use serde_json::json;

use crate::world::*;

#[test]
fn a_reverted_win_leaves_the_base_and_its_lane_and_the_others_stay() {
    let world = World::new();
    world.proved("a", "cost a 40 35; offer One");
    world.proved("b", "cost b 20 10; offer Two");
    world.run(&["approve", "2"]);
    world.proved("c", "cost c 10 9; offer Three");

    assert_contains(&world.run(&["revert", "1", "It breaks staging"]), "reverted by");

    assert_eq!(world.sh("git log --format=%s; git status --porcelain"), "Revert \"One\"\nTwo\nOne\nStart");
    assert_eq!((world.score("main"), world.settled().best_value()), (90, Some(89.0)));
    assert_contains(&world.next_brief("a"), "It breaks staging");
    assert_eq!(world.score(&world.snapshot().lane("a").unwrap().head.as_ref().unwrap().commit.0), 89);
    assert_contains(&world.refused(&["revert", "1", "Again"]), "no merge to undo");
}

#[test]
fn a_revert_that_would_conflict_break_a_gate_or_lose_work_changes_nothing() {
    let world = World::new();
    world.edit_config("! grep -r BROKEN src", "test ! -e uses || test -e helper");
    world.proved("a", "cost a 40 35; touch helper; offer Helper");
    world.proved("b", "cost b 20 10; touch uses; offer User");
    world.proved("b", "cost b 10 5; offer More");
    world.run(&["approve", "3"]);
    world.run(&["end"]);
    let before = world.sh("git rev-parse main");

    assert_contains(&world.refused(&["revert", "1", "No"]), "without it, `test ! -e uses");
    assert_contains(&world.refused(&["revert", "2", "No"]), "the same lines of src/b");
    world.write("src/b", "mine");
    assert_contains(&world.refused(&["revert", "3", "No"]), "uncommitted work in src/b");
    assert_eq!((world.sh("git rev-parse main"), world.read("src/b")), (before, "mine".into()));

    world.sh("git checkout -q src/b; echo Later >> README; git commit -qam Later");
    world.run(&["revert", "3", "No"]);
    assert_eq!((world.score("main"), world.sh("tail -1 README")), (85, "Later".into()));
}

#[test]
fn a_revert_goes_on_after_a_crash_and_happens_once() {
    let world = World::new();
    let go = world.path("stage/go");
    world.edit_config("! grep -r BROKEN src", &format!("until test -e {}; do sleep 0.05; done", go.display()));
    std::fs::write(&go, "").unwrap();
    world.serve(&[]);
    world.proved("a", "cost a 40 35; offer One");
    world.proved("b", "cost b 20 10; offer Two");
    world.run(&["approve", "2"]);
    std::fs::remove_file(&go).unwrap();
    world.act(json!({"action": "revert", "win": 1, "reason": "No"}));

    world.crash();
    std::fs::write(&go, "").unwrap();
    world.serve(&[]);

    world.until(|it| it.wins[0].state == WinState::Rejected);
    assert_eq!(world.sh("git log --format=%s | grep -c Revert"), "1");
}

#[test]
fn an_approval_is_refused_if_it_would_take_along_a_patch_that_was_not_seen() {
    let world = World::new();
    let patches = [world.proved("a", "cost a 40 35; offer One"), world.proved("b", "cost b 20 10; offer Two")]
        .map(|win| win.change().unwrap().patch.clone());

    for action in [
        json!({"action": "approve", "win": 2, "patches": [patches[1]]}),
        json!({"action": "finish", "top": 2, "patches": [patches[1]]}),
    ] {
        assert_contains(world.act(action).body(), "The patch of win #1 has changed");
    }
    world.act(json!({"action": "approve", "win": 2, "patches": patches}));
    world.until(|it| it.wins.iter().all(|win| win.state == WinState::Merged));
}
