//! What the pages' forms do to conclave.toml, and what their readers get.

use std::time::Instant;

use conclave_protocol::*;
use serde_json::{Value, json};

use crate::world::*;

/// Sends a form whose fields had the first values when it was opened, and now have the second.
fn send(world: &World, path: &str, fields: &[(&str, &str, &str)]) -> String {
    let shown: serde_json::Map<_, _> = fields.iter().map(|(key, was, _)| (key.to_string(), json!(was))).collect();
    let mut url: reqwest::Url = "http://form".parse().unwrap();
    url.query_pairs_mut()
        .append_pair("shown", &Value::from(shown).to_string())
        .extend_pairs(fields.iter().map(|(key, _, typed)| (key, typed)));
    let headers = [("authorization", &*world.bearer()), ("content-type", "application/x-www-form-urlencoded")];
    let reply = world.http(path, &headers, url.query());
    if reply.status() == 303 { "saved".into() } else { reply.into_body() }
}

#[test]
fn settings_keep_the_comments_in_and_around_what_they_change() {
    let world = World::new();
    world.set("conclave", "# Ours.\nrules = [ # In order.\n  \"One\", # First.\n  # Important:\n  'Two', # Second.\n  \"Three\" # Last.\n]");
    world.set("budget", "usd = 5 # For now.");
    world.serve(&[]);
    let before = world.read("conclave.toml");

    let rules = ("conclave.rules", "One\nTwo\nThree", "Two\r\nThree\r\n\r\nVier ü\r\n");
    assert_eq!(send(&world, "/settings", &[rules, ("budget.usd", "5", " $7.50"), ("measure.unit", "", "")]), "saved");

    let expected =
        before.replace("\n  \"One\", # First.", "").replace("\"Three\" # Last.", "\"Three\", # Last.\n  \"Vier ü\",");
    assert_eq!(world.read("conclave.toml"), expected.replace("usd = 5 #", "usd = 7.5 #"));
}

#[test]
fn an_edit_that_the_run_refuses_is_taken_back_out_of_the_file() {
    let world = World::new();
    world.work("a", "true");
    let before = world.read("conclave.toml");

    assert_contains(
        &send(&world, "/settings", &[("measure.command", "bash bench.sh", "echo score=1")]),
        "measures something else",
    );
    assert_contains(&send(&world, "/settings", &[("budget.usd", "", "40k")]), "The budget is `40k`");
    assert_contains(&send(&world, "/seat?role=cardinals", &[("name", "", "a")]), "the name `a` is taken");
    assert_contains(
        &send(&world, "/seat?role=cardinals&name=a", &[("runner", "custom", "gemini")]),
        "did not start with google",
    );

    assert_eq!(world.read("conclave.toml"), before);
}

#[test]
fn retiring_a_seat_leaves_the_others_their_default_names() {
    let world = World::new();
    world.write(
        "conclave.toml",
        "conclave.goal = 'Go'\n# The team.\ncardinals = [{ lane = 'One' }, { lane = 'Two' }]\n",
    );
    world.serve(&[]);

    assert_eq!(send(&world, "/retire?role=cardinals&name=cardinal-1", &[]), "saved");
    assert_eq!(
        send(&world, "/seat?role=devils", &[("provider", "", "deepseek"), ("model", "", "deepseek-chat")]),
        "saved"
    );

    assert_eq!(world.status()["cardinals"][0]["name"], "cardinal-2");
    assert_contains(&world.read("conclave.toml"), "api_key_env = \"DEEPSEEK_API_KEY\"");
    assert_contains(&world.read("conclave.toml"), "# The team.");
}

#[test]
fn the_pages_of_a_long_diff_hold_each_line_once() {
    let world = World::new();
    world.proved(
        "a",
        "cost a 40 35; seq 4000 > long; for n in $(seq 300); do echo \"x = $n # Why\" > f$n.py; done; offer Long",
    );

    let (mut next, mut files) = (Some(DiffPlace::default()), Vec::new());
    while let Some(DiffPlace { file, line }) = next {
        let page: Diff =
            serde_json::from_str(&world.get(&format!("/api/v1/wins/1/diff?file={file}&line={line}"))).unwrap();
        assert_eq!(page.file_count, 302);
        files.extend(page.files);
        next = page.next;
    }
    let added = |path| {
        files
            .iter()
            .filter(move |file| file.path == path)
            .flat_map(|file| &file.lines)
            .filter(|line| line.kind == LineKind::Added)
    };
    assert!(added("long").map(|line| line.pieces[0].1.parse::<u32>().unwrap()).eq(1..=4000));
    assert_eq!(
        json!(added("f7.py").next().unwrap().pieces),
        json!([["", "x = "], ["number", "7"], ["", " "], ["comment", "# Why"]])
    );
    assert_eq!(files.iter().filter(|file| file.start.line == 0).count(), 302);
}

#[test]
fn ten_agents_that_print_a_thousand_lines_a_second_lose_none_and_one_can_be_stopped_meanwhile() {
    let world = World::new();
    let go = world.path("stage/go");
    let chatter = format!(
        "conclave board Claims ready; n=0; until test -e {}; do seq $((n + 1)) $((n += 100)); sleep 0.1; done; echo last $n",
        go.display()
    );
    let names: Vec<_> = (0..10).map(|index| format!("loud-{index}")).collect();
    names.iter().for_each(|name| world.add_scripted("cardinals", name, "", &chatter));
    world.run(&[&["start"][..], &names.iter().map(String::as_str).collect::<Vec<_>>()].concat());
    world.until(|it| {
        it.lanes.iter().filter(|lane| lane.activity.parse().is_ok_and(|line: u32| line > 2000)).count() == 10
    });

    let asked = Instant::now();
    assert_eq!(world.act(json!({"action": "pause", "lanes": ["loud-0"], "now": true})).status(), 200);
    println!("Stop was acknowledged in {:?}", asked.elapsed());
    assert_eq!(world.ended("loud-0", 1).last_end().unwrap().outcome, Outcome::Stopped(Stop::Pope));
    assert_eq!(world.status()["cardinals"].as_array().unwrap().iter().filter(|it| it["running"] == true).count(), 9);

    std::fs::write(go, "").unwrap();
    for name in &names[1..] {
        world.ended(name, 1);
        let log = world.run(&["logs", name, "-n", "1000000"]);
        let last: u32 = log.lines().find_map(|line| line.trim().strip_prefix("last ")?.parse().ok()).unwrap();
        assert!(log.lines().filter_map(|line| line.trim().parse::<u32>().ok()).eq(1..=last));
    }
}
