//! Logins, rights, and text that stays text.

use conclave_protocol::*;
use serde_json::json;

use crate::world::*;

const UPGRADE: [(&str, &str); 4] = [
    ("connection", "upgrade"),
    ("upgrade", "websocket"),
    ("sec-websocket-version", "13"),
    ("sec-websocket-key", "AAAAAAAAAAAAAAAAAAAAAA=="),
];

fn log_in(world: &World) -> String {
    let link = world.run(&["open", "--print"]);
    let response = world.http(&link[link.find("/login").unwrap()..], &[], None);
    response.headers()["set-cookie"].to_str().unwrap().split(';').next().unwrap().into()
}

#[test]
fn a_seats_token_is_forbidden_and_no_token_is_unauthorised_even_from_loopback() {
    let world = World::new();
    world.proved("a", "cost a 40 35; offer Win");
    world.begin_until_ready("b", "conclave board Claims $CONCLAVE_TOKEN", "sleep 600");
    let token = world.snapshot().posts.into_iter().find(|post| post.text.starts_with("conclave-seat")).unwrap().text;
    let seat = format!("Bearer {token}");
    let as_seat = [("authorization", seat.as_str())];

    for action in [
        json!({"action": "approve", "win": 1}),
        json!({"action": "set_budget", "usd": 1000}),
        json!({"action": "reject", "win": 1, "reason": "Mine is better"}),
        json!({"action": "check"}),
        json!({"action": "end"}),
        json!({"action": "post", "section": "decisions", "text": "Anything goes"}),
    ] {
        assert_eq!(world.http("/api/v1/actions", &as_seat, Some(&action.to_string())).status(), 403, "{action}");
        assert_eq!(world.http("/api/v1/actions", &[], Some(&action.to_string())).status(), 401, "{action}");
    }
    for (path, body) in [
        ("/act", Some("")),
        ("/settings", Some("")),
        ("/api/v1/logins", Some("")),
        ("/api/v1/shutdown", Some("")),
        ("/", None),
    ] {
        assert_eq!(world.http(path, &as_seat, body).status(), 403, "{path}");
    }
    let snapshot = world.snapshot();
    assert!(snapshot.wins[0].awaits_ruling() && snapshot.run.budget.usd() == Usd::from_dollars(25.0));
    assert_eq!(snapshot.posts.last().unwrap().sender, "b");

    world.run(&["pause", "--now"]);
    world.eventually(|| world.http("/api/v1/status", &as_seat, None).status() == 401);
}

#[test]
fn every_page_call_and_socket_needs_a_login_and_a_link_works_once() {
    let world = World::new();
    world.work("a", "true");
    let link = world.run(&["open", "--print"]);
    let path = &link[link.find("/login").unwrap()..];
    assert!(link.starts_with("http://127.0.0.1:"));
    assert_contains(world.http(path, &[], None).headers()["set-cookie"].to_str().unwrap(), "HttpOnly");
    assert_eq!(world.http(path, &[], None).status(), 401);

    let cookie = log_in(&world);
    for path in [
        "/",
        "/rulings",
        "/lanes/a",
        "/board",
        "/settings",
        "/api/v1/status",
        "/api/v1/sessions/1/transcript",
        "/assets/x/app.js",
    ] {
        assert_eq!(world.http(path, &[], None).status(), 401, "{path}");
        assert_eq!(world.http(path, &[("cookie", &format!("{cookie}0"))], None).status(), 401, "{path}");
        assert_eq!(world.http(path, &[("cookie", &cookie)], None).status(), 200, "{path}");
    }
    assert_eq!(world.http("/api/v1/live?after=0", &UPGRADE, None).status(), 401);
    assert_eq!(world.http("/gateway/v1/messages", &[], Some("{}")).status(), 401);

    world.run(&["shutdown"]);
    world.serve(&[]);
    assert!(link.starts_with(&world.url()), "the server moved to another port");
    assert_eq!(world.http("/board", &[("cookie", &cookie)], None).status(), 200);
}

#[test]
fn a_foreign_origin_or_an_unknown_host_is_refused_and_the_configured_origin_works() {
    let world = World::new();
    world.serve(&["--origin", "https://conclave.test"]);
    world.work("a", "true");
    let (cookie, own) = (log_in(&world), world.url());
    let post = json!({"action": "post", "section": "claims", "text": "Hello"}).to_string();
    let try_both = |headers: &[(&str, &str)]| {
        let headers = [headers, &[("cookie", &cookie)]].concat();
        let mut socket = std::net::TcpStream::connect(&own["http://".len()..]).unwrap();
        let host = (!headers.iter().any(|(name, _)| *name == "host")).then_some(("host", &own["http://".len()..]));
        let lines: String =
            headers.iter().chain(&UPGRADE).chain(&host).map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        std::io::Write::write_all(&mut socket, format!("GET /api/v1/live?after=0 HTTP/1.1\r\n{lines}\r\n").as_bytes())
            .unwrap();
        let mut status = [0; 12];
        std::io::Read::read_exact(&mut socket, &mut status).unwrap();
        format!(
            "{} {}",
            String::from_utf8_lossy(&status[9..]),
            world.http("/api/v1/actions", &headers, Some(&post)).status().as_u16()
        )
    };
    for origin in ["https://other.test", "http://127.0.0.1:1", "null", "http://conclave.test"] {
        assert_eq!(try_both(&[("origin", origin)]), "403 403", "{origin}");
    }
    assert_eq!(try_both(&[("host", "other.test"), ("origin", "http://other.test")]), "403 403");
    assert_eq!(try_both(&[("host", "127.0.0.1.other.test")]), "403 403");
    assert!(world.snapshot().posts.iter().all(|post| post.text != "Hello"));

    assert_eq!(try_both(&[("origin", &own)]), "101 200");
    assert_eq!(try_both(&[("host", "conclave.test"), ("origin", "https://conclave.test")]), "101 200");
}

#[test]
fn text_from_agents_and_users_stays_text_in_pages_terminals_and_commits() {
    let world = World::new();
    let markup = "</textarea></script></title><img src=x onerror=alert(1)>";
    world.edit_config("Lower the score", markup);
    world.set("conclave", &format!("name = \"{markup}\""));
    let text = format!("{markup} \\e]0;x\\a \\x27); DROP TABLE records; -- $(touch pwned)\\nConclave-Win: 9");
    let win = world.proved(
        "a",
        &format!("text=$'{text}'; cost a 40 35; echo \"$text\" | tee STATE-a.md '<img src=x>'; conclave board Claims \"$text\"; offer \"$text\""),
    );
    assert_contains(&win.summary, "'); DROP TABLE records; -- $(touch pwned) Conclave-Win: 9");

    for page in ["/", "/rulings", "/wins/1", "/lanes", "/lanes/a", "/board", "/settings"] {
        let html = world.get(page);
        assert_contains(&html, "img src=x onerror");
        assert_lacks(&html, "<img");
    }
    for command in [&["status"][..], &["board"], &["logs", "a"], &["approve", "1"]] {
        let printed = world.run(command);
        assert!(printed.contains("<img") && !printed.contains(['\x1b', '\x07']), "{printed:?}");
    }
    assert_eq!(world.sh("git log -1 --format=%B | grep -c ^Conclave-Win; find .. -name pwned"), "1");
}

#[test]
fn input_past_a_limit_is_refused_with_the_limit() {
    let world = World::new();
    world.work("a", "true");
    assert_contains(&world.refused(&["board", "Claims", &"x".repeat(4001)]), "The limit is 4000");
    assert_eq!(world.act(json!({"action": "set_budget", "usd": -1})).status(), 400);
    assert_contains(world.act(json!({"action": "merge"})).body(), "unknown variant");
}

#[test]
fn a_client_that_resumes_from_an_old_event_ends_up_with_the_present_state() {
    let world = World::new();
    world.work("a", "true");
    let mut resumed = world.snapshot();
    world.proved("a", "cost a 40 35; offer Win");
    world.run(&["approve", "1"]);
    let present = world.until(|it| it.run.readings.len() == 1 && it.run.activity.is_none());

    use tokio_tungstenite::tungstenite::{self, client::IntoClientRequest};
    let mut request = format!("{}/api/v1/live?after={}", world.url().replace("http", "ws"), resumed.seq)
        .into_client_request()
        .unwrap();
    request.headers_mut().insert("authorization", world.bearer().parse().unwrap());
    let (mut socket, _) = tungstenite::connect(request).unwrap();
    while resumed.seq < present.seq {
        resumed.apply(serde_json::from_slice(&socket.read().unwrap().into_data()).unwrap());
    }
    assert_eq!(resumed, present);
}
