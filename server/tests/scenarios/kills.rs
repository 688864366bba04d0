//! `kill -9` at seeded random moments of a busy run. `KILLS=200 ./x test rust kills` makes more of them.

use std::collections::BTreeSet;
use std::time::Duration;

use conclave_protocol::*;
use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use serde_json::json;

use crate::world::*;

#[test]
fn a_server_that_is_killed_again_and_again_loses_nothing_and_goes_on_unaided() {
    let kills: u32 = std::env::var("KILLS").ok().and_then(|count| count.parse().ok()).unwrap_or(20);
    let (world, marker, mut random) = (World::new().with_env("REAL_KEY", "dummy"), marker(), StdRng::seed_from_u64(10));
    let model = Model::plain(
        &world,
        "p",
        "anthropic",
        json!([{"say": "Hi", "delay": 0.05, "usage": {"input": 1000, "output": 100}}]),
    );
    let told = world.path("told");
    world.sh(&format!(
        "mkdir {}; for lane in a b c; do echo 'cost 100000' > src/$lane; done; git commit -qam Costly",
        told.display()
    ));
    world.edit_config("pause_between_s = 3600", "pause_between_s = 0.5\nbackoff_s = 0\ndevils_after = 0");
    world.set("sandbox", &format!("write = ['{}']", told.display()));
    world.set("budget", "usd = 100000");
    for lane in ["a", "b", "c"] {
        world.set_lane(lane, "provider = 'p'");
        let lower = format!(
            "echo \"cost $((99000 - CONCLAVE_SESSION))\" > src/{lane}; commit Lower; git rev-parse HEAD >> {}/commits",
            told.display()
        );
        world.script(
            lane,
            &format!(
                "setsid sleep {marker} &> /dev/null & call; {lower}; conclave win Lower | tee -a {}/offers",
                told.display()
            ),
        );
    }
    world.serve(&[]);
    world.run(&["start"]);

    let (mut approved, mut merging) = (BTreeSet::new(), 0);
    for round in 0..kills {
        // The moment is the input here, so it is slept for.
        std::thread::sleep(Duration::from_millis(random.random_range(0..1500)));
        assert_eq!(
            world.act(json!({"action": "post", "section": "results", "text": format!("round {round}.")})).status(),
            200
        );
        let stack = world.snapshot().run.stack;
        if let Some(top) = stack.last().filter(|_| random.random_bool(0.5)) {
            approved.extend(stack.clone());
            merging += u32::from(world.act(json!({"action": "approve", "win": top})).status() == 200);
            std::thread::sleep(Duration::from_millis(random.random_range(0..120)));
        }
        world.crash();
        world.eventually(|| !is_running(&marker));
        world.serve(&[]);
    }

    let last = world.snapshot().wins.last().map(|win| win.id);
    world.until(|it| it.stack().any(|win| Some(win.id) > last));
    world.run(&["pause", "--now"]);
    let snapshot = world.settled();
    let board = world.run(&["board", "--last", "100000"]);
    (0..kills).for_each(|round| assert_eq!(board.matches(&format!("pope: round {round}.")).count(), 1));
    let offers = std::fs::read_to_string(told.join("offers")).unwrap();
    let numbers: Vec<_> =
        offers.lines().filter_map(|line| line.strip_prefix("Offered HEAD as win #")?.split('.').next()).collect();
    assert_eq!(numbers.iter().collect::<BTreeSet<_>>().len(), numbers.len());
    numbers.iter().for_each(|id| assert_contains(&world.get(&format!("/api/v1/wins/{id}")), "\"summary\":\"Lower\""));
    world.eventually(|| {
        world.holds(&format!(
            "! git rev-list conclave/a conclave/b conclave/c | grep -vxFf - {}/commits",
            told.display()
        ))
    });
    let merged = world.sh("git log --format='%(trailers:key=Conclave-Win,valueonly)' main | cut -d' ' -f1 | grep .");
    let merged: Vec<_> = merged.lines().map(|id| WinId(id.parse().unwrap())).collect();
    assert_eq!(merged.iter().collect::<BTreeSet<_>>().len(), merged.len(), "a win is merged twice");
    assert!(merged.iter().all(|id| approved.contains(id)) && merging > 0);
    assert_eq!(world.sh("git status --porcelain src; git fsck --no-dangling"), "");
    assert!(snapshot.run.spent.total.dollars() >= model.requests().len() as f64 * 0.0045 - 1e-6);
    println!("{kills} kills, {merging} of them after an approval: {} offers, {} merges", numbers.len(), merged.len());
}
