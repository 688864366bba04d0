//! Money: what passes the gateway, what is charged, and the cap.

use conclave_protocol::*;
use serde_json::{Value, json};

use crate::world::*;

fn metered(turns: Value) -> (World, Model) {
    let world = World::new().with_env("REAL_KEY", "sk-real-key");
    let model = Model::start(&world, "p", "anthropic", json!({"toolless": true, "turns": turns}));
    for lane in ["a", "b", "c"] {
        world.set_lane(lane, "provider = \"p\"");
    }
    (world, model)
}

#[test]
fn the_real_claude_cli_commits_through_the_gateway_and_never_sees_the_real_key() {
    let world = World::new().with_real_clis().with_env("REAL_KEY", "sk-real-key");
    let usage = json!({"input": 1000, "cache_read": 200, "cache_write": 80, "output": 100});
    let turns = json!([
        {"say": "Looking.", "run": "cat /proc/*/environ 2>/dev/null | tr '\\0' '\\n' | grep -c sk-real; sed -i 's/cost 40/cost 35/' src/a; git commit -qam Win; conclave win Win", "usage": usage},
        {"say": "Done.", "usage": usage},
    ]);
    let model = Model::start(&world, "p", "anthropic", json!({"turns": turns, "side": {"say": "Title"}}));
    // A checkout's own settings try to route around the gateway.
    world.write(".claude/settings.json", &json!({"env": {"ANTHROPIC_BASE_URL": model.url}}).to_string());
    world.sh("git add .claude; git commit -qm Settings");
    world.set_lane("a", "provider = \"p\"\nmodel = \"claude-sonnet-4-5\"");
    world.set_runner("a", "claude");
    world.set("verify", "review = false");

    world.proved("a", "");

    assert!(model.requests().iter().all(|request| request["headers"]["x-api-key"] == "sk-real-key"));
    assert_eq!(world.snapshot().run.spent.total, Usd(2 * (3_000_000 + 60_000 + 300_000 + 1_500_000)));
    assert_contains(&world.run(&["logs", "a"]), "conclave win Win\n  0\n  Offered HEAD as win #1");
}

#[test]
fn the_real_claude_cli_stops_at_the_cap_with_its_work_kept_and_goes_on_when_it_is_raised() {
    let world = World::new().with_real_clis().with_env("REAL_KEY", "k");
    let model = Model::start(
        &world,
        "p",
        "anthropic",
        json!({"turns": [{"run": "echo more >> draft", "usage": {"output": 20_000}}]}),
    );
    world.set("budget", "usd = 1");
    world.set_lane("a", "provider = \"p\"\nmodel = \"claude-sonnet-4-5\"");
    world.set_runner("a", "claude");

    let lane = world.ended("a", world.begin("a", ""));

    assert_eq!(lane.last_end().unwrap().outcome, Outcome::Stopped(Stop::Halt(Halt::Cap(Cap::Usd))));
    assert_eq!((lane.spent.total, model.requests().len()), (Usd::from_dollars(1.2), 4));
    assert_eq!(world.status()["rulings"][0]["kind"], "budget");
    world.eventually(|| world.holds("git cat-file -e conclave/a:draft"));
    world.run(&["budget", "--usd", "1.4"]);
    assert_eq!(world.ended("a", 2).spent.total, Usd::from_dollars(1.5));
}

#[test]
fn racing_calls_pass_the_cap_by_at_most_one() {
    let (world, model) = metered(json!([{"say": "Hi", "delay": 0.05, "usage": {"output": 60_000}}]));
    world.set("budget", "usd = 10");
    for lane in ["a", "b", "c"] {
        world.script(lane, "for _ in $(seq 17); do (while [ $(call) = 200 ]; do :; done) & done; wait");
    }
    world.run(&["start"]);
    world.until(|it| it.run.halt.is_some());
    world.run(&["shutdown"]);
    assert_eq!((world.status()["spent_usd"].as_f64(), model.requests().len()), (Some(10.8), 12));
}

#[test]
fn a_reservation_that_a_crash_left_is_charged_in_full() {
    let (world, model) = metered(json!([{"say": "Hi", "delay": 600}]));
    world.serve(&[]);
    world.begin("a", "call");
    world.eventually(|| model.requests().len() == 1);
    world.run(&["pause"]);
    world.crash();
    world.serve(&[]);
    let run = world.snapshot().run;
    assert!(run.spent.total > Usd::from_dollars(1.5) && run.spent.estimated == run.spent.total, "{run:?}");
}

#[test]
fn a_refused_call_is_free_a_broken_one_costs_its_worst_case_and_an_unknown_model_is_not_free() {
    let usage = json!({"input": 1000, "output": 1000});
    let (world, _model) =
        metered(json!([{"fail": 404}, {"say": "Hi", "cut": true, "usage": usage}, {"say": "Hi", "usage": usage}]));
    world.set("prices.listed", "input = 1.0\noutput = 2.0");
    let cost_of = |call: &str| {
        let before = world.status()["spent_usd"].as_f64().unwrap();
        world.work("a", &format!("{call}; date +%N > file; commit Work"));
        Usd::from_dollars(world.status()["spent_usd"].as_f64().unwrap() - before)
    };
    assert_eq!(cost_of("test $(call) = 404"), Usd(0));
    assert_eq!(cost_of("call"), Usd::from_dollars(1.503));
    assert_eq!(cost_of("call unheard-of"), Usd::from_dollars(0.09));
    assert_eq!(cost_of("call listed"), Usd::from_dollars(0.003));
    assert_eq!(world.snapshot().run.spent.estimated, Usd::from_dollars(1.593));
}

#[test]
fn searches_side_passes_and_dearer_tiers_are_charged() {
    let usage = json!({"input": 100_000, "output": 10_000});
    let pass =
        |kind, model: Value| json!({"type": kind, "model": model, "input_tokens": 100_000, "output_tokens": 10_000});
    let passes = [
        pass("compaction", json!(null)),
        pass("advisor_message", json!("claude-haiku-4-5")),
        pass("message", json!(null)),
    ];
    let web = |action| json!({"type": "web_search_call", "action": {"type": action}});
    let grounded = |queries: &[&str]| json!({"candidates": [{"groundingMetadata": {"webSearchQueries": queries}}]});
    let (claude, gpt) = (("anthropic", "v1/messages"), ("openai", "v1/responses"));
    let gemini = ("gemini", "v1beta/models/gemini-2.5-flash:streamGenerateContent");
    // Claude's first four are what the `claude` CLI says that they cost.
    let cases = [
        (claude, "claude-opus-5", "also_usage", json!({"server_tool_use": {"web_search_requests": 3}}), 0.78),
        (claude, "claude-opus-5", "also_usage", json!({"speed": "fast"}), 1.5),
        (claude, "claude-opus-4-6", "also_usage", json!({"speed": "fast"}), 4.5),
        (claude, "claude-opus-5", "also_usage", json!({"inference_geo": "us", "service_tier": "priority"}), 0.825),
        (claude, "claude-opus-5", "also_usage", json!({"iterations": passes}), 0.75 + 0.15 + 0.75),
        (gpt, "gpt-5", "also", json!({"output": [web("search"), web("open_page"), web("search")]}), 0.225 + 0.02),
        (gpt, "gpt-5", "also", json!({"service_tier": "priority"}), 0.45),
        (("openai", "v1/chat/completions"), "gpt-5", "also", json!({"service_tier": "priority"}), 0.45),
        (gemini, "", "also", grounded(&["a"]), 0.055 + 0.035),
        (gemini, "", "also", grounded(&["a", "b", "c"]), 0.055 + 0.042),
    ];
    for ((kind, path), model, place, fields, dollars) in cases {
        let world = World::new().with_env("REAL_KEY", "k");
        let _model = Model::plain(&world, "p", kind, json!([{"say": "Hi", "usage": usage, place: fields}]));
        world.set_lane("a", "provider = 'p'");
        let request = json!({"model": model, "stream": true});
        world.begin(
            "a",
            &format!("curl -s $CONCLAVE_URL/gateway/{path} -H \"x-api-key: $CONCLAVE_TOKEN\" -d '{request}'"),
        );
        assert_eq!(
            world.until(|it| it.run.spent.total > Usd(0)).run.spent.total,
            Usd::from_dollars(dollars),
            "{fields}"
        );
    }
}

#[test]
fn a_call_whose_session_is_killed_is_still_charged() {
    let (world, model) = metered(json!([{"say": "Hi", "delay": 1, "usage": {"output": 1000}}]));
    world.begin("a", "call");
    world.eventually(|| model.requests().len() == 1);
    world.run(&["pause", "--now"]);
    assert_eq!(world.until(|it| it.run.spent.total > Usd(0)).run.spent.total, Usd::from_dollars(0.015));
}

#[test]
fn a_missing_key_or_login_is_named_before_anything_starts_and_a_stray_key_is_not_used() {
    let world = World::new().with_real_clis().with_env("ANTHROPIC_API_KEY", "stray");
    world.set_runner("a", "claude");
    assert_contains(&world.refused(&["start"]), "claude setup-token");
    let _model = Model::start(&world, "p", "anthropic", json!({"turns": []}));
    world.set_lane("a", "provider = \"p\"");
    assert_contains(&world.refused(&["start"]), "the provider `p` needs REAL_KEY");
    assert_eq!(world.status()["url"], Value::Null);
}

#[test]
fn every_protocol_is_metered_streamed_or_not_with_cache_and_reasoning_tokens() {
    let usage = json!({"input": 1000, "cache_read": 200, "cache_write": 50, "output": 100, "reasoning": 10});
    for (kind, address, paths) in [
        ("anthropic", "$ANTHROPIC_BASE_URL", &["/v1/messages"][..]),
        ("openai", "$OPENAI_BASE_URL", &["/responses", "/chat/completions"]),
        (
            "gemini",
            "$GOOGLE_GEMINI_BASE_URL",
            &["/v1beta/models/m:generateContent", "/v1beta/models/m:streamGenerateContent?alt=sse"],
        ),
    ] {
        let world = World::new().with_env("REAL_KEY", "sk-real-key");
        let model = Model::plain(&world, "p", kind, json!([{"say": "Hi", "usage": usage}]));
        world.set_lane("a", "provider = \"p\"");
        world.edit_config("api_key_env", "headers = { X-Title = \"Conclave\" }\napi_key_env");
        let post = "post() { curl -s -o /dev/null -w '%{http_code}' --path-as-is -H \"Authorization: Bearer $CONCLAVE_TOKEN\" -d \"{\\\"model\\\":\\\"m\\\",\\\"stream\\\":$2}\" \"$1\"; }";
        let calls: String = paths
            .iter()
            .map(|path| format!("for stream in true false; do test $(post \"{address}{path}\" $stream) = 200; done\n"))
            .collect();
        world.work(
            "a",
            &format!(
                "{post}\n{calls}for other in /files /../v1/batches; do test $(post {address}$other false) = 400; done"
            ),
        );

        let sent = model.tokens_sent(kind).iter().sum::<u64>();
        let cost: Value = serde_json::from_str(&world.run(&["cost", "--json"])).unwrap();
        assert_eq!((sent, &cost["model"][0]["tokens"]), (1360 * 2 * paths.len() as u64, &json!(sent)), "{kind}");
        assert_eq!(cost["basis"][0]["name"], "estimate: unknown price");
        let asks_for_usage = |it: &Value| {
            !it["path"].as_str().unwrap().contains("chat")
                || it["body"]["stream"] == it["body"]["stream_options"]["include_usage"].as_bool().unwrap_or(false)
        };
        assert!(model.requests().iter().all(|it| it["headers"]["x-title"] == "Conclave" && asks_for_usage(it)));
    }
}

#[test]
fn a_resumed_threads_running_total_is_not_billed_again() {
    let world = World::new().with_env("REAL_KEY", "sk-real-key");
    let _model = Model::plain(
        &world,
        "p",
        "openai",
        json!([{"say": "Hi", "usage": {"output": 1000}}, {"say": "Hi", "usage": {"output": 800}}]),
    );
    let call = r#"curl -s $CONCLAVE_URL/gateway/v1/responses -H "Authorization: Bearer $CONCLAVE_TOKEN" -d '{"model":"gpt-5"}' >&2"#;
    world.install("codex", &format!(r#"{call}; echo '{{"type":"turn.completed","usage":{{"output_tokens":'$((200 + 800 * CONCLAVE_SESSION))'}}}}'"#));
    world.set_lane("a", "provider = \"p\"");
    world.set_runner("a", "codex");
    let first = world.work("a", "").session.unwrap().spent;
    world.run(&["shutdown"]);
    assert_eq!(
        (first, world.work("a", "").session.unwrap().spent),
        (Usd::from_dollars(0.01), Usd::from_dollars(0.008))
    );
}

#[test]
fn text_in_the_export_stays_text() {
    let (world, _model) = metered(json!([{"say": "Hi", "usage": {"output": 1}}]));
    world.work("a", r#"call '=HYPERLINK(\"x\",1);@a'"#);
    assert_contains(
        &world.get("/api/v1/cost.csv"),
        r#",p,"'=HYPERLINK(""x"",1),@a",0,0,0,1,0.000075000,estimate: unknown price"#,
    );
}

#[test]
fn a_secret_that_an_agent_prints_in_two_writes_is_stored_and_shown_nowhere() {
    let world = World::new().with_env("MY_TOKEN", "first-made-up-secret");
    world.set_lane("a", "env = { FROM_SERVER = \"$MY_TOKEN\", API_KEY = \"second-made-up-secret\" }");
    world.edit_config("gates = [", "gates = ['cat src/a', ");
    world.sh("git rm -q --cached conclave.toml; git commit -q --amend -m Start");
    let both = "$FROM_SERVER $API_KEY";
    let leak = format!(
        "printf ${{FROM_SERVER:0:9}}; sleep 0.1; echo ${{FROM_SERVER:9}} $API_KEY; conclave board Claims {both}"
    );
    world.work("a", &format!("test $API_KEY != '[secret]'; {leak}; echo BROKEN {both} | tee -a src/a > STATE-a.md; offer \"{both}\"; git rm -qf src/a STATE-a.md; git commit -qm Gone; echo {both} > STATE-a.md"));
    world.settled();

    let pages = ["/", "/wins/1", "/lanes/a", "/board", "/api/v1/status", "/api/v1/cost.csv"]
        .map(|path| world.get(path))
        .concat();
    assert_contains(&pages, "[secret] [secret]");
    assert_lacks(&pages, "made-up-secret");
    assert_eq!(world.sh("grep -rl made-up-secret .git/conclave --exclude-dir=lanes --exclude-dir=builds || true"), "");
}

#[test]
fn a_request_too_large_for_the_rate_limit_fails_alone_and_holds_nobody() {
    let (world, _model) = metered(
        json!([{"fail": 429, "body": {"error": {"message": "Request too large for m on tokens per min"}}}, {"say": "Hi"}]),
    );
    let lane = world.work("a", "test $(call) = 400; test $(call) = 200");
    assert_eq!(lane.last_end().unwrap().outcome, Outcome::Finished);
    assert!(world.snapshot().run.limits.is_empty());
}

#[test]
fn openais_cache_writes_are_charged_at_their_own_price() {
    let world = World::new().with_env("REAL_KEY", "sk-real-key");
    let _model = Model::plain(
        &world,
        "p",
        "openai",
        json!([{"say": "Hi", "usage": {"input": 0, "output": 0, "cache_write": 1000}}]),
    );
    world.set_lane("a", "provider = \"p\"");
    world.set("prices.m", "input = 1.0\noutput = 1.0\ncache_write = 3.0");
    world.work("a", r#"for path in responses chat/completions; do curl -sf -H "Authorization: Bearer $CONCLAVE_TOKEN" -d '{"model":"m"}' $OPENAI_BASE_URL/$path; done"#);
    assert_eq!(world.snapshot().run.spent.total, Usd::from_dollars(0.006));
}
