//! Other programs as users: scripts over HTTP, and agents through MCP and skills.

use serde_json::{Value, json};

use crate::world::*;

/// A shell command that calls MCP tools, and prints a line of JSON for each reply.
fn mcp(program: &str, requests: &[Value]) -> String {
    let hello = json!({"method": "initialize", "params": {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}});
    let exchange = |(id, request): (usize, &Value)| {
        let line = json!({"jsonrpc": "2.0", "id": id, "method": request["method"], "params": request["params"]});
        format!("echo '{line}' >&${{COPROC[1]}}; read -r reply <&${{COPROC[0]}}; echo \"$reply\"\n")
    };
    let ready = r#"echo '{"jsonrpc":"2.0","method":"notifications/initialized"}' >&${COPROC[1]}"#;
    format!(
        "coproc {program} mcp\n{{ {} }} >/dev/null\n{ready}\n{}",
        exchange((99, &hello)),
        requests.iter().enumerate().map(exchange).collect::<String>()
    )
}

fn call(name: &str, arguments: Value) -> Value {
    json!({"method": "tools/call", "params": {"name": name, "arguments": arguments}})
}

#[test]
fn the_real_claude_finds_the_installed_skills_and_calls_the_mcp_tools() {
    let world = World::new();
    let tool =
        |name: &str, args: Value| json!({"call": format!("mcp__plugin_conclave_conclave__{name}"), "args": args});
    let turns = json!([
        {"call": "Skill", "args": {"skill": "conclave-setup"}},
        tool("win", json!({"id": 1})),
        tool("post", json!({"section": "Results", "text": "Seen by claude"})),
        {"say": "Done."},
    ]);
    let model = Model::start(&world, "unused", "anthropic", json!({"turns": turns}));
    world.proved("a", "cost a 40 35; offer 'Trim the table'");
    std::os::unix::fs::symlink(env!("CARGO_BIN_EXE_conclave"), world.path("bin/conclave")).unwrap();
    world.run(&["install"]);

    let claude = format!(
        "ANTHROPIC_BASE_URL={} ANTHROPIC_API_KEY=dummy IS_SANDBOX=1 CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1 {}/clis/bin/claude",
        model.url,
        tools().display()
    );
    let printed =
        world.sh(&format!("{claude} -p Go --dangerously-skip-permissions --output-format stream-json --verbose"));

    let first = model.requests()[0].to_string();
    ["Start, follow, steer or end a Conclave", "Set up a repository for a Conclave"]
        .into_iter()
        .for_each(|part| assert_contains(&first, part));
    assert_contains(&model.requests().last().unwrap().to_string(), "Do not start the team until the user says so");
    assert_contains(&printed, "100 → 95");
    assert_contains(&world.run(&["board"]), "pope: Seen by claude");
}

#[test]
fn no_mcp_tool_approves_and_a_seat_keeps_its_own_rights() {
    let world = World::new();
    world.proved("a", "cost a 40 35; offer One");
    let calls = [
        json!({"method": "tools/list", "params": {}}),
        call("lanes", json!({})),
        call("wins", json!({})),
        call("devils", json!({})),
    ];
    let printed = world.sh(&mcp(env!("CARGO_BIN_EXE_conclave"), &calls));
    let replies: Vec<Value> = printed.lines().map(|line| serde_json::from_str(line).unwrap()).collect();

    let names: Vec<_> =
        replies[0]["result"]["tools"].as_array().unwrap().iter().map(|tool| tool["name"].as_str().unwrap()).collect();
    assert_eq!(
        names,
        ["board", "call_devils", "devils", "lanes", "offer", "pause", "post", "status", "tell", "win", "wins"]
    );
    for (reply, part) in replies[1..].iter().zip(["\"wins\":1", "\"state\":\"proved\"", "\"round\":null"]) {
        assert_contains(reply["result"]["content"][0]["text"].as_str().unwrap(), part);
    }

    let calls = [
        call("post", json!({"section": "Decisions", "text": "x"})),
        call("pause", json!({})),
        call("post", json!({"section": "Results", "text": "Mine"})),
    ];
    world.work("b", &mcp("conclave", &calls));
    assert_eq!(world.run(&["logs", "b", "-n", "4"]).matches("Only the Pope").count(), 2);
    assert_contains(&world.run(&["board"]), "b: Mine");
}

#[test]
fn install_and_uninstall_touch_nothing_else() {
    let world = World::new();
    world.sh("mkdir -p ~/.claude/skills/conclave; echo Old > ~/.claude/skills/conclave/SKILL.md; echo {} > ~/.claude/settings.json");
    let home = || world.sh("cd; find . -path ./repo -prune -o -print -type f -exec cksum {} + | sort");
    let before = home();

    assert_contains(&world.refused(&["install"]), "--force");
    assert_eq!(home(), before);
    world.run(&["install", "--force"]);
    world.run(&["install"]);
    world.run(&["uninstall"]);
    assert_eq!(home(), before);

    world.run(&["install", "--force"]);
    world.sh("sed -i 's/five lines/two lines/' ~/.agents/skills/conclave/SKILL.md");
    assert_contains(&world.run(&["uninstall"]), "Left ");
    assert!(world.holds("grep 'two lines' ~/.agents/skills/conclave/SKILL.md"));
}

#[test]
fn a_scripts_token_opens_only_the_public_api_and_only_until_it_is_revoked() {
    let world = World::new();
    world.work("a", "true");
    let [reads, acts] = [&["tokens", "--new", "grafana"][..], &["tokens", "--new", "ci", "--may-act"]]
        .map(|args| format!("Bearer {}", world.run(args)));
    let post = json!({"action": "post", "section": "results", "text": "Hello"}).to_string();
    let statuses = |token: &str| {
        let calls = [("status", None), ("actions", Some(&*post)), ("logins", Some("")), ("tokens", Some("{}"))];
        calls.map(|(path, body)| {
            world.http(&format!("/api/v1/{path}"), &[("authorization", token)], body).status().as_u16()
        })
    };
    world.run(&["shutdown"]);
    world.serve(&[]);

    assert_eq!([statuses(&reads), statuses(&acts)], [[200, 403, 403, 403], [200, 200, 403, 403]]);
    assert_lacks(&world.run(&["tokens", "--revoke", "2"]), "ci");
    assert_eq!([statuses(&reads)[0], statuses(&acts)[0]], [200, 401]);
}

#[test]
fn the_openapi_document_is_valid_and_describes_what_is_sent() {
    let world = World::new();
    world.proved("a", "conclave ask Why --option Yes; cost a 40 35; offer One");
    let reply = |path: &str| serde_json::from_str::<Value>(&world.get(&format!("/api/v1/{path}"))).unwrap();
    let samples = json!([
        ["Status", reply("status")],
        ["BoardLine", reply("board?section=results&last=1")[0]],
        ["Action", {"action": "approve", "win": 1}],
        ["Action", {"action": "set_budget", "usd": 40}],
        ["Action", {"action": "check"}],
    ]);
    world.write("openapi.json", &reply("openapi.json").to_string());
    world.write("samples.json", &samples.to_string());
    world.write(
        "check.py",
        "import json, jsonschema, openapi_spec_validator
document = json.load(open('openapi.json'))
openapi_spec_validator.validate(document)
fits = lambda name, value: jsonschema.validate(value, {**document, '$ref': '#/components/schemas/' + name})
for sample in json.load(open('samples.json')): fits(*sample)
try: fits('Action', {'action': 'approve'})
except jsonschema.ValidationError: print('strict')",
    );

    assert_eq!(world.sh(&format!("{}/python/bin/python check.py", tools().display())), "strict");
}
