//! Providers' limits, subscriptions, and the caps beyond the run's own.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use base64::Engine;
use conclave_protocol::*;
use serde_json::{Value, json};

use crate::world::*;

fn world() -> World {
    World::new().with_env("REAL_KEY", "sk-the-real-key")
}

fn now() -> Time {
    Time(jiff::Timestamp::now().as_millisecond())
}

fn outcome(lane: &Lane) -> Outcome {
    lane.last_end().unwrap().outcome.clone()
}

#[test]
fn a_limited_provider_gets_no_launch_until_its_reset_even_across_a_restart() {
    let world = world();
    let limited = Model::plain(
        &world,
        "one",
        "anthropic",
        json!([{"fail": 429, "headers": {"retry-after": "8"}}, {"say": "Hi"}]),
    );
    let _other = Model::plain(&world, "two", "anthropic", json!([{"say": "Hi"}]));
    for (lane, provider) in [("a", "one"), ("b", "two"), ("c", "one")] {
        world.set_lane(lane, &format!("provider = \"{provider}\""));
    }
    world.serve(&[]);
    world.begin("a", "test $(call) = 200");
    let reset = world.until(|it| !it.run.limits.is_empty()).run.limits["one"].until.unwrap();
    world.crash();
    world.serve(&[]);
    world.begin("c", "test $(call) = 200");

    assert!(world.work("b", "test $(call) = 200").last_end().unwrap().at < reset);
    for (lane, number) in [("a", 2), ("c", 1)] {
        let lane = world.ended(lane, number);
        assert!(outcome(&lane) == Outcome::Finished && lane.session.unwrap().started_at >= reset);
    }
    assert_eq!((limited.requests().len(), world.snapshot().run.limits.len()), (3, 0));
}

#[test]
fn a_hiccup_or_a_short_limit_is_slept_through_without_ending_the_session() {
    let world = world();
    let turns = json!([{"fail": 529}, {"fail": 429, "headers": {"retry-after": "4"}}, {"say": "Hi"}]);
    let _model = Model::plain(&world, "p", "anthropic", turns);
    world.set_lane("a", "provider = \"p\"");
    assert_eq!(world.work("a", "test $(call) = 200").sessions(), 1);
}

#[test]
fn a_seat_moves_to_its_fallback_with_its_work_and_returns_when_the_provider_does() {
    let world = world();
    let _down =
        Model::plain(&world, "p", "anthropic", json!([{"fail": 429, "headers": {"retry-after": "5"}}, {"say": "Hi"}]));
    world.set_lane("a", "provider = \"p\"\nfallback = [\"spare\"]");
    world.add_scripted("spares", "spare", "", "test -e draft; cost a 40 35; offer 'By the spare'");
    world.begin("a", "echo half > draft; call; sleep 600");

    let lane = world.ended("a", 2);
    assert_eq!(
        (lane.session.as_ref().unwrap().seat.member.as_str(), outcome(&lane), lane.failed_sessions),
        ("spare", Outcome::Finished, 0)
    );
    assert_eq!(world.settled().wins[0].lane, "a");

    world.eventually(|| world.status()["limits"] == json!([]));
    assert_eq!(world.work("a", "test $(call) = 200").session.unwrap().seat.member, "a");
}

#[test]
fn each_providers_way_of_saying_no_is_recognised_with_its_reset() {
    let (far, hour) = (Some(Time(4_102_444_800_000)), Some(now().plus_seconds(3600.0)));
    let error = |error: Value| json!({"fail": 429, "body": {"error": error}});
    let unified = json!({"anthropic-ratelimit-unified-status": "rejected", "anthropic-ratelimit-unified-reset": "4102444800", "retry-after": "3600"});
    let midnight = Some(now().plus_seconds(-8.0 * 3600.0).next_day().plus_seconds(8.0 * 3600.0));
    let cases = [
        (json!({"fail": 429, "headers": unified}), LimitKind::Rate, far),
        (error(json!({"type": "usage_limit_reached", "resets_at": 4_102_444_800_u64})), LimitKind::Rate, far),
        (error(json!({"details": [{"retryDelay": "3600s"}]})), LimitKind::Rate, hour),
        (
            error(json!({"details": [{"violations": [{"quotaId": "GenerateRequestsPerDayPerProject"}]}]})),
            LimitKind::Rate,
            midnight,
        ),
        (error(json!({"code": "insufficient_quota"})), LimitKind::Credit, None),
        (
            json!({"fail": 400, "body": {"error": {"message": "Your credit balance is too low"}}}),
            LimitKind::Credit,
            None,
        ),
        (json!({"fail": 400, "body": {"error": {"message": "API key not valid."}}}), LimitKind::Login, None),
        (json!({"fail": 500}), LimitKind::Outage, Some(now().plus_seconds(30.0))),
        (
            json!({"fail": 400, "body": {"error": {"message": "You have reached your specified API usage limits."}}}),
            LimitKind::Credit,
            None,
        ),
    ];
    let world = world();
    let mut models = Vec::new();
    for (index, (turn, ..)) in cases.iter().enumerate() {
        models.push(Model::plain(&world, &format!("p{index}"), "openai", json!([turn])));
        world.add("devils", &format!("d{index}"), &format!("provider = \"p{index}\"\nmodel = \"m\""));
    }
    world.refused(&["devils"]);
    for (limit, (turn, kind, until)) in world.snapshot().run.limits.values().zip(cases) {
        let gap = limit.until.zip(until).map_or(0.0, |(found, expected)| found.seconds_since(expected).abs());
        assert!(limit.kind == kind && limit.until.is_some() == until.is_some() && gap < 60.0, "{turn}: {limit:?}");
    }
    assert_eq!(world.snapshot().run.limits.len(), 9);
}

#[test]
fn a_bad_login_asks_the_pope_once_and_the_lanes_go_on_when_it_is_mended() {
    let world = world();
    let _model = Model::plain(
        &world,
        "p",
        "anthropic",
        json!([{"fail": 401, "delay": 0.5}, {"fail": 401, "delay": 0.5}, {"say": "Hi"}]),
    );
    for lane in ["a", "b"] {
        world.set_lane(lane, "provider = \"p\"");
        world.script(lane, "conclave board Handoffs here; until [ $(conclave board Handoffs | wc -l) -ge 2 ]; do sleep 0.02; done; test $(call) = 200");
    }
    world.run(&["start", "a", "b"]);
    for lane in ["a", "b"] {
        assert_eq!(outcome(&world.ended(lane, 1)), Outcome::Stopped(Stop::Limit(LimitKind::Login)));
    }
    assert_eq!(world.status()["pings"].as_array().unwrap().len(), 1);

    world.run(&["approve", "login:p"]);
    assert_eq!(outcome(&world.ended("a", 2)), Outcome::Finished);
}

#[test]
fn a_quota_error_with_exit_code_0_reads_as_rate_limited() {
    let world = World::new();
    let lane = world.ended("a", world.begin("a", "echo \"You've hit your usage limit. Try again later.\""));
    assert_eq!((outcome(&lane).describe().as_str(), lane.failed_sessions, lane.quiet_sessions), ("rate limited", 0, 0));
    assert_eq!((&world.status()["wins"], &world.status()["rulings"]), (&json!([]), &json!([])));
    world.work("b", "cost b 20 15; commit Work; echo 'Fixed the rate limited path'");
}

#[test]
fn a_resume_never_widens_the_providers_unless_the_pope_says_so() {
    let world = world();
    world.work("a", "true");
    let _model = Model::plain(&world, "new", "anthropic", json!([{"say": "Hi"}]));
    world.add_scripted("spares", "spare", "provider = \"new\"", "true");
    world.set_lane("a", "fallback = [\"spare\"]");
    assert_contains(&world.refused(&["resume"]), "This run did not start with new (http://127.0.0.1:");
    assert_eq!(world.status()["providers"], json!([]));
    world.run(&["start", "a", "--new-providers"]);
    assert_eq!(world.status()["providers"].as_array().unwrap().len(), 1);
}

#[test]
fn a_lanes_cap_stops_that_lane_alone_and_a_days_cap_stops_the_team() {
    let world = world();
    let _model = Model::plain(&world, "p", "anthropic", json!([{"say": "Hi", "usage": {"output": 40_000}}]));
    world.set("budget", "lane_usd = 1\nday_usd = 2.5");
    let spend = "while [ $(call) = 200 ]; do :; done; exit 1";
    for lane in ["a", "b", "c"] {
        world.set_lane(lane, "provider = \"p\"");
    }
    for lane in ["a", "b"] {
        let lane = world.ended(lane, world.begin(lane, spend));
        assert_eq!((lane.spent.total, lane.pause), (Usd::from_dollars(1.2), Some(Pause::Cap(Cap::LaneUsd))));
    }
    assert_contains(&world.run(&["board"]), "80% of the budget of $2.50 a day is used");
    assert_eq!(world.ended("c", world.begin("c", spend)).spent.total, Usd::from_dollars(0.6));
    assert_eq!(world.status()["halt"], "day_usd");

    ["a", "b", "c"].iter().for_each(|lane| world.script(lane, "true"));
    world.run(&["budget", "--lane-usd", "5", "--day-usd", "4"]);
    assert_eq!(outcome(&world.ended("a", 2)), Outcome::Finished);
}

#[test]
fn fifty_racing_seats_pass_the_cap_by_at_most_one_call_across_a_crash() {
    let world = world();
    let model =
        Model::plain(&world, "p", "anthropic", json!([{"say": "Hi", "delay": 0.2, "usage": {"output": 100_000}}]));
    world.set("budget", "usd = 150");
    for number in 0..50 {
        world.add_scripted(
            "cardinals",
            &format!("racer-{number}"),
            "provider = \"p\"",
            "while [ $(call) = 200 ]; do :; done; exit 1",
        );
    }
    world.serve(&[]);
    world.run(&["start"]);
    world.until(|it| it.run.spent.total > Usd::from_dollars(30.0));
    world.crash();
    world.serve(&[]);
    world.until(|it| it.run.halt.is_some() && it.lanes.iter().all(|lane| lane.running().is_none()));
    world.run(&["shutdown"]);

    let (really_spent, charged) = (model.requests().len() as f64 * 1.5, world.status()["spent_usd"].as_f64().unwrap());
    assert!(really_spent <= charged && (150.0..151.51).contains(&charged), "{really_spent} spent, {charged} charged");
}

/// A world whose provider `sub` is a subscription, with a made-up login that is about to expire.
fn subscribed(login: &str, turns: Value) -> (World, Model, std::process::Child) {
    let world = World::new()
        .with_real_clis()
        .with_env("ANTHROPIC_API_KEY", "sk-stray-key")
        .with_env("OPENAI_API_KEY", "sk-stray-key");
    let mut command = world.command("/usr/bin/python3");
    command.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/../end2end/login_server.py")).arg(world.path("tmp"));
    let mut logins = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let url = BufReader::new(logins.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    let (runner, kind) = if login == "claude" { ("claude", "anthropic") } else { ("codex", "openai") };
    let certificate = world.path("tmp/cert.pem").display().to_string();
    let world = match login {
        "claude" => world.with_env("HTTPS_PROXY", url).with_env("NODE_EXTRA_CA_CERTS", certificate),
        _ => world.with_env("CODEX_REFRESH_TOKEN_URL_OVERRIDE", format!("{url}/oauth/token")),
    };
    let model = Model::start(&world, "sub", kind, json!({"turns": turns}));
    world.edit_config("api_key_env = \"REAL_KEY\"", &format!("login = \"{login}\""));
    for lane in ["a", "b", "c"] {
        world.set_lane(
            lane,
            &format!(
                "provider = \"sub\"\nmodel = \"{}\"",
                if login == "claude" { "claude-sonnet-4-5" } else { "gpt-5" }
            ),
        );
        world.set_runner(lane, runner);
    }
    write_login(&world, 3600);
    (world, model, logins)
}

fn write_login(world: &World, seconds_left: i64) {
    let expiry = now().0 / 1000 + seconds_left;
    let token = |claims: Value| {
        format!("e30.{}.first-token", base64::prelude::BASE64_URL_SAFE_NO_PAD.encode(claims.to_string()))
    };
    let access = token(json!({"exp": expiry}));
    let claude = json!({"claudeAiOauth": {"accessToken": access, "refreshToken": "refresh-1", "expiresAt": expiry * 1000, "scopes": ["user:inference", "user:profile"]}});
    let tokens = json!({"id_token": token(json!({})), "access_token": access, "refresh_token": "refresh-1", "account_id": "account-1"});
    world.write("../.claude/.credentials.json", &claude.to_string());
    world.write(
        "../.codex/auth.json",
        &json!({"auth_mode": "chatgpt", "tokens": tokens, "last_refresh": jiff::Timestamp::now().to_string()})
            .to_string(),
    );
}

#[test]
fn three_seats_share_a_subscription_across_an_expiry_and_the_users_own_login_survives() {
    for (login, file) in [("claude", "../.claude/.credentials.json"), ("chatgpt", "../.codex/auth.json")] {
        let wait = "conclave board Claims here; until conclave board | grep -q Expired; do sleep 0.1; done; cat ~/.c*/*.json; env";
        let first = json!({"run": wait, "usage": {"output": 1000}});
        let (world, model, mut logins) = subscribed(login, json!([first, first, first, {"say": "Done."}]));
        assert_contains(&world.run(&["start"]), "subscription, estimated at list price");
        world.until(|it| it.posts.iter().filter(|post| post.text == "here").count() == 3);

        write_login(&world, -1);
        world.run(&["board", "Results", "Expired"]);

        for lane in ["a", "b", "c"] {
            assert_eq!(outcome(&world.ended(lane, 1)), Outcome::Finished, "{login}");
        }
        let requests = model.requests();
        let tokens: Vec<_> = requests
            .iter()
            .map(|it| it["headers"]["authorization"].as_str().unwrap().rsplit('.').next().unwrap())
            .collect();
        assert_eq!(tokens, [["first-token"; 3], ["renewed"; 3]].concat());
        let seen_by_agents = json!(requests.iter().map(|it| &it["body"]).collect::<Vec<_>>()).to_string();
        assert!(["first-token", "refresh-1", "sk-stray-key"].iter().all(|secret| !seen_by_agents.contains(secret)));
        let refreshes = std::fs::read_to_string(world.path("tmp/refreshes")).unwrap();
        assert_lacks(&refreshes, "reused");
        assert_contains(&world.read(file), &format!("refresh-{}", refreshes.lines().count() + 1));
        logins.kill().and_then(|()| logins.wait()).unwrap();
    }
}

#[test]
fn a_subscriptions_tokens_count_against_a_cap_that_the_user_set_and_not_against_the_default() {
    let (world, _model, mut logins) = subscribed(
        "claude",
        json!([{"run": "true", "usage": {"output": 2_000_000}}, {"say": "Done."}, {"run": "true", "usage": {"output": 20_000}}]),
    );
    world.script("a", "");
    assert_contains(&world.run(&["start", "a"]), "$25.00 of billed money (the default), 24 h (the default)");
    assert_eq!(outcome(&world.ended("a", 1)), Outcome::Finished);
    assert_eq!((&world.status()["estimated_usd"], &world.status()["halt"]), (&json!(30.0), &Value::Null));

    world.run(&["budget", "--usd", "31"]);
    world.run(&["start"]);
    let spent =
        world.until(|it| it.run.halt.is_some() && it.lanes.iter().all(|lane| lane.running().is_none())).run.spent;
    assert!(spent.estimated == spent.total && spent.total <= Usd::from_dollars(31.3), "{spent:?}");
    logins.kill().and_then(|()| logins.wait()).unwrap();
}
