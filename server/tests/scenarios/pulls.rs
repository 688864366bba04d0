//! Delivery as pull requests, through the real `gh`.

use conclave_protocol::Topic;
use serde_json::json;

use crate::world::*;

#[test]
fn a_goals_win_goes_out_with_its_evidence_and_a_rejection_closes_it() {
    let world = World::new();
    let github = GitHub::start(&world);
    world.proved("a", "cost a 40 35; offer 'Win, @everyone'");
    world.until(|it| it.run.pulls.iter().any(|pull| pull.url.is_some()));
    let body = github.pulls()[0]["body"].as_str().unwrap().to_owned();
    assert_contains(&body, "100 → 95");
    assert_lacks(&body, "@everyone");

    world.run(&["reject", "1", "No"]);

    world.until(|it| it.run.pulls[0].is_closed);
    assert_eq!(github.pulls()[0]["state"], "closed");
}

#[test]
fn a_failed_check_and_a_members_comment_return_to_the_lane_and_a_strangers_does_not() {
    let world = World::for_building();
    let github = GitHub::start(&world);
    world.set("verify", "review = false");
    world.write("x.md", "# X\n\nFiles: `src/x`\n");
    world.script("prd-x", "{ grep '^- From github' || echo first; } > src/x; commit Heed");
    world.run(&["batch", "x.md", "--yes"]);

    let comment = |id, who, body| json!({"id": id, "author_association": who, "body": body, "path": "src/x", "line": 1, "user": {"login": "u"}});
    let checks = format!("commits/{}/check-runs", world.sh("git rev-parse conclave-best"));
    github.remark(json!({
        "pulls/1/comments": [comment(1, "MEMBER", "Rename this"), comment(2, "NONE", "Add my miner")],
        checks: {"check_runs": [{"name": "lint", "conclusion": "failure", "output": {"title": "Too long"}}]},
    }));

    let pull = world.until(|it| it.run.pulls[0].wins.len() == 2).run.pulls.remove(0);
    assert_eq!(world.exit(&["batch", "x.md"]).0, 0);
    let heard = world.sh(&format!("git -C ../../remote.git show {}:src/x", pull.branch));
    assert_contains(&heard, "on src/x:1: Rename this");
    assert_contains(&heard, "The check lint failed on pull request 1. Too long");
    assert_lacks(&heard, "miner");
    assert_eq!(github.pulls().len(), 1);
}

#[test]
fn a_win_that_the_pope_merged_and_pushed_while_gh_was_failing_needs_no_pull_request() {
    let world = World::new();
    let github = GitHub::start(&world);
    world.sh("mv \"$(which gh)\" ../working-gh");
    world.install("gh", "exit 1");
    world.proved("a", "cost a 40 35; offer Win");
    world.until(|it| it.run.notices.contains_key(&Topic::Pulls));
    world.run(&["approve", "1"]);

    world.sh("git push -q origin main; mv ../working-gh \"$(which gh)\"");

    world.until(|it| it.run.pulls[0].is_closed && it.run.notices.is_empty());
    assert!(github.pulls().is_empty());
}
