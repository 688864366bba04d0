//! A merge, and the user's own work and settings around it.

use conclave_protocol::*;
use serde_json::json;

use crate::world::*;

fn world_with_a_win() -> World {
    let world = World::new();
    world.proved("a", "cost a 40 35; mkdir docs; echo new > docs/new; offer Win");
    world
}

#[test]
fn staged_unstaged_and_untracked_work_survives_a_merge_byte_for_byte() {
    let world = world_with_a_win();
    world.sh("echo staged >> README; git add README; echo unstaged >> README; printf 'x\\r\\n' >> src/b; echo mine > notes; git rm -q src/c");
    let picture = || world.sh("git status --porcelain; git diff; git diff --cached; cksum README src/b notes");
    let before = picture();

    world.run(&["approve", "1"]);

    assert_eq!(picture(), before);
    assert_contains(&world.read("src/a"), "cost 35");
}

#[test]
fn an_overlap_with_the_users_work_stops_the_merge_and_names_the_file() {
    let world = world_with_a_win();
    for (work, file, undo) in [
        ("echo mine >> src/a", "src/a", "git checkout src/a"),
        ("echo mine >> src/a; git add src/a", "src/a", "git reset -q --hard"),
        ("rm src/a", "src/a", "git checkout src/a"),
        ("mkdir docs; echo mine > docs/new", "docs/new", "rm -r docs"),
        ("echo docs >> .git/info/exclude; mkdir docs; echo ignored > docs/new", "docs/new", "rm -r docs"),
        ("echo ignored > docs", "docs/new", "rm docs"),
        ("mkdir -p docs/new; echo ignored > docs/new/file", "docs/new", "rm -r docs"),
    ] {
        world.sh(work);
        let picture = || {
            world.sh(
                "git rev-parse HEAD; git ls-files -s; find . -name .git -prune -o -name .conclave -prune -o -type f -exec cksum {} + | sort",
            )
        };
        let before = picture();
        assert_contains(&world.refused(&["approve", "1"]), &format!("would overwrite your uncommitted work in {file}"));
        assert_eq!(picture(), before, "after {work}");
        world.sh(undo);
    }
    world.run(&["approve", "1"]);
}

#[test]
fn a_branch_that_cannot_be_moved_is_not_reported_merged_and_leaves_no_reverse_diff() {
    let world = world_with_a_win();
    for lock in [".git/refs/heads/main.lock", ".git/index.lock"] {
        world.write(lock, "");
        assert_contains(&world.refused(&["approve", "1"]), ".lock");
        world.sh(&format!("rm {lock}"));
        assert_eq!((world.status()["wins"][0]["state"].as_str(), world.score("main")), (Some("proved"), 100));
        assert_eq!(world.sh("git status --porcelain"), "");
    }
    world.eventually(|| world.score("conclave/a") == 95);
    world.run(&["approve", "1"]);
    assert_eq!(world.status()["wins"][0]["merged_as"], world.sh("git rev-parse main"));
}

#[test]
fn a_double_click_merges_once() {
    let world = world_with_a_win();
    let (url, bearer) = (world.url(), world.bearer());
    let click = || {
        ureq::post(format!("{url}/api/v1/actions"))
            .header("authorization", &bearer)
            .content_type("application/json")
            .send(r#"{"action":"approve","win":1}"#)
    };
    std::thread::scope(|scope| [scope.spawn(click), scope.spawn(click)].map(|click| click.join().unwrap().unwrap()));
    world.until(|it| it.wins[0].state == WinState::Merged);
    click().unwrap();
    assert_eq!(world.sh("git log --format=%s"), "Win\nStart");
}

#[test]
fn an_approval_of_a_patch_that_has_changed_is_refused() {
    let world = world_with_a_win();
    assert_eq!(world.act(json!({"action": "approve", "win": 1, "patch": "0123"})).status(), 409);
    assert_eq!(
        world.act(json!({"action": "approve", "win": 1, "patch": world.status()["wins"][0]["patch"]})).status(),
        200
    );
}

#[test]
fn the_base_is_moved_wherever_it_is_checked_out_or_not() {
    let world = world_with_a_win();
    world.sh("git switch -qc feature; echo mine >> src/a");
    world.run(&["approve", "1"]);
    assert_eq!((world.score("main"), world.sh("git status --porcelain").as_str()), (95, " M src/a"));

    world.sh("git worktree add -q ../elsewhere main");
    world.proved("b", "cost b 20 15; offer Second");
    world.run(&["approve", "2"]);
    assert_eq!(world.sh("cd ../elsewhere; cat src/b; git status --porcelain"), "cost 15");
}

#[test]
fn a_merge_waits_for_the_users_rebase_to_finish() {
    let world = world_with_a_win();
    world.sh("GIT_SEQUENCE_EDITOR='sed -i s/pick/edit/' git rebase -qi --root");
    assert_contains(&world.refused(&["approve", "1"]), "in the middle of a merge or rebase");
    world.sh("git rebase --abort");
    world.run(&["approve", "1"]);
}

#[test]
fn a_merge_is_signed_where_the_user_signs_and_the_stack_above_it_stands() {
    let world = world_with_a_win();
    world.proved("b", "cost b 20 15; offer Second");
    world.sh("ssh-keygen -qt ed25519 -N '' -f ../key; git config gpg.format ssh; git config commit.gpgSign true; git config user.signingKey $PWD/../key");
    world.run(&["approve", "1"]);
    world.run(&["approve", "2"]);
    assert_eq!(world.sh("for c in HEAD HEAD~; do git cat-file commit $c; done | grep -c '^gpgsig'"), "2");
}

#[test]
fn the_users_settings_hooks_and_other_refs_are_as_they_were() {
    let world = World::new();
    world.sh("git tag v1; git branch other; echo x >> README; git stash -q");
    let picture = || {
        world.sh("cat .git/config ~/.gitconfig .git/info/exclude; ls -l .git/hooks; git for-each-ref refs/tags refs/stash refs/heads/other")
    };
    let before = picture();
    world.proved("a", "git config user.name Agent; cost a 40 35; offer Win");
    world.run(&["approve", "1"]);
    world.run(&["end"]);
    assert_eq!(picture(), before);
    assert_eq!(world.sh("git status --porcelain --ignored; git worktree list | wc -l"), "!! .conclave/\n1");
}

#[test]
fn a_signer_or_hook_that_never_returns_stops_no_checkpoint_and_the_merge_can_be_tried_again() {
    let world = World::new();
    world.install("hangs", "exec sleep 600");
    world.sh("git config --global commit.gpgSign true; git config --global gpg.program hangs");
    world.sh("mkdir -p .git/hooks; cp ../../bin/hangs .git/hooks/pre-commit");
    world.proved("a", "cost a 40 35; offer Win; echo draft >> README");
    world.eventually(|| world.holds("git grep -q draft conclave/a"));

    assert_contains(&world.refused(&["approve", "1"]), "waiting for a passphrase or a hook");

    assert_eq!((world.score("main"), world.sh("git status --porcelain").as_str()), (100, ""));
    world.sh("git config --global commit.gpgSign false");
    world.run(&["approve", "1"]);
    assert_eq!(world.score("main"), 95);
}
