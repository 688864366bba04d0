//! Pings, through a real ntfy server, and paired devices.

use std::net::TcpListener;
use std::process::{Child, Stdio};

use serde_json::{Value, json};
use tokio_tungstenite::tungstenite::{self, client::IntoClientRequest};

use crate::world::*;

struct Ntfy {
    address: String,
    server: Option<Child>,
}

impl Ntfy {
    /// Not yet running.
    fn for_pings_of(world: &World) -> Self {
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().to_string();
        world.set("pope", &format!("notify = \"ntfy:http://{address}/topic\""));
        Self { address, server: None }
    }

    fn start(&mut self, world: &World) {
        let mut command = world.command(tools().join("ntfy/bin/ntfy"));
        self.server = Some(
            command
                .args(["serve", "--listen-http", &self.address, "--visitor-request-limit-burst", "100000"])
                .stderr(Stdio::null())
                .spawn()
                .unwrap(),
        );
        world.eventually(|| world.holds(&format!("curl -f {}/v1/health", self.address)));
    }

    fn messages(&self, world: &World) -> Vec<Value> {
        let all = world.sh(&format!("curl -s '{}/topic/json?poll=1'", self.address));
        all.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }
}

impl Drop for Ntfy {
    fn drop(&mut self) {
        self.server.take().map(|mut server| server.kill().and_then(|()| server.wait()));
    }
}

/// Logs a device in at this address, and has its page call the server.
fn pair(world: &World, origin: &str) {
    let printed = world.run(&["open", "--phone", "--origin", origin]);
    let reply = world.http(printed.split_once(origin).unwrap().1.lines().next().unwrap(), &[], None);
    let cookie = reply.headers()["set-cookie"].to_str().unwrap().split(';').next().unwrap();
    assert_eq!(world.http("/api/v1/status", &[("cookie", cookie), ("origin", origin)], None).status(), 200);
}

#[test]
fn only_a_test_ping_links_to_an_address_that_no_device_has_come_through() {
    let world = World::new();
    let mut ntfy = Ntfy::for_pings_of(&world);
    ntfy.start(&world);
    pair(&world, "https://old.test");
    world.run(&["open", "--phone", "--origin", "https://new.test/conclave/"]);
    world.run(&["ping", "Hello"]);
    world.proved("a", "cost a 40 35; offer One");

    world.eventually(|| ntfy.messages(&world).len() == 2);
    let links: Vec<_> = ntfy.messages(&world).iter().map(|it| it["click"].clone()).collect();
    assert_eq!(links, [json!("https://new.test/conclave/"), Value::Null]);
}

#[test]
fn a_team_that_runs_out_of_work_says_so_once() {
    let world = World::new();
    world.set("loop", "max_sessions = 1");
    world.work("a", "true");
    world.run(&["board", "Results", "Anything"]);

    let pings: Vec<_> = world.snapshot().posts.into_iter().filter(|post| post.is_ping).map(|post| post.text).collect();
    assert_eq!(pings, ["Nobody is working any more: a is paused: session limit."]);
}

#[test]
fn listening_on_another_address_is_a_choice_that_lasts_until_it_is_taken_back() {
    let world = World::new();
    let address = TcpListener::bind("127.0.0.2:0").unwrap().local_addr().unwrap();
    let origin = format!("http://{address}");
    let answers = || world.holds(&format!("curl -s -o /dev/null -w '%{{http_code}}' {origin}/ | grep -q 401"));
    world.run(&["open", "--phone", "--origin", &origin]);
    assert!(!answers());

    assert_contains(&world.refused(&["open", "--phone", "--listen", "--origin", "https://desk.test"]), "an IP address");
    world.run(&["open", "--phone", "--listen", "--origin", &origin]);
    assert!(answers());
    world.run(&["shutdown"]);
    world.serve(&[]);
    assert!(answers());

    world.refused(&["open", "--phone", "--origin", ""]);
    world.eventually(|| std::net::TcpStream::connect(address).is_err());
}

#[test]
fn a_proved_win_is_pinged_once_with_a_link_to_its_card_and_a_refuted_one_is_not() {
    let world = World::new();
    let mut ntfy = Ntfy::for_pings_of(&world);
    ntfy.start(&world);
    pair(&world, "https://conclave.test");
    world.win("b", "echo BROKEN >> src/b; offer Broken");
    world.proved("a", "cost a 40 35; offer 'Plus légère'");
    world.eventually(|| !ntfy.messages(&world).is_empty());

    world.run(&["shutdown"]);
    world.work("c", "conclave ask 'Go on?'");
    world.eventually(|| ntfy.messages(&world).len() > 1);

    let seen: Vec<_> =
        ntfy.messages(&world).iter().map(|it| json!([it["title"], it["message"], it["click"]])).collect();
    assert_eq!(
        seen,
        [
            json!(["Conclave repo", "Proved #2 from a, 100 → 95 (−5.0%): Plus légère", "https://conclave.test/wins/2"]),
            json!(["Conclave repo", "Go on?", "https://conclave.test/"]),
        ]
    );
}

#[test]
fn pings_that_cannot_be_sent_are_shown_kept_and_sent_together_later() {
    let world = World::new();
    let mut ntfy = Ntfy::for_pings_of(&world);
    world.proved("a", "cost a 40 35; offer One");
    world.proved("b", "cost b 20 15; offer Two");
    world.until(|it| it.run.warnings().any(|text| text.contains("A ping could not be sent")));
    assert_contains(&world.refused(&["ping", "Hello"]), "could not be sent");

    ntfy.start(&world);
    world.until(|it| it.run.warnings().next().is_none());

    let [message] = &ntfy.messages(&world)[..] else { panic!("there is not one message") };
    assert_contains(message["message"].as_str().unwrap(), "2 pings, the latest first:\nProved #2");
    assert_eq!(message["click"], Value::Null, "no address is known that a phone could open");
}

#[test]
fn an_agents_words_stay_words_in_a_notify_command_and_on_the_desktop() {
    for notify in ["command:notify-send -- {title} {message}", "desktop"] {
        let world = World::new();
        let (heard, sprung) = (world.path("heard"), world.path("sprung"));
        world.install("notify-send", &format!("echo \"$3\" > {}", heard.display()));
        world.set("pope", &format!("notify = '{notify}'"));
        let words = format!("\"; touch {0}; $(touch {0}) {{title}}", sprung.display());
        world.proved("a", &format!("cost a 40 35; offer '{words}'"));
        world.eventually(|| std::fs::read_to_string(&heard).is_ok_and(|text| text.contains(&words)));
        assert!(!sprung.exists());
    }
}

#[test]
fn a_mistyped_notify_is_refused() {
    let world = World::new();
    world.set("pope", "notify = \"nfty:topic\"");
    assert_contains(&world.refused(&["start"]), "ntfy:TOPIC");
}

#[test]
fn pairing_explains_the_ways_in_and_a_revoked_device_loses_its_pages_and_its_socket() {
    let world = World::new();
    world.install("tailscale", r#"echo '{"Self": {"DNSName": "desk.tail.test."}}'"#);
    assert_contains(&world.refused(&["open", "--phone"]), "conclave open --phone --origin https://desk.tail.test");
    assert_contains(&world.refused(&["open", "--phone", "--origin", "desk"]), "a scheme and a host");
    let printed = world.run(&["open", "--phone", "--origin", "https://desk.tail.test"]);
    let path = printed.split_once("https://desk.tail.test").unwrap().1.lines().next().unwrap();
    let reply = world.http(
        path,
        &[("host", "desk.tail.test"), ("user-agent", "Mozilla/5.0 (iPhone; like Mac OS X) Safari")],
        None,
    );
    let cookie = reply.headers()["set-cookie"].to_str().unwrap();
    assert_contains(cookie, "Secure");
    let cookie = cookie.split(';').next().unwrap();
    assert_contains(&world.run(&["devices"]), "1  Safari on iPhone");
    let mut request =
        format!("{}/api/v1/live?after=0", world.url().replace("http", "ws")).into_client_request().unwrap();
    request.headers_mut().insert("cookie", cookie.parse().unwrap());
    let (mut socket, _) = tungstenite::connect(request).unwrap();
    socket.read().unwrap();

    assert_eq!(world.run(&["devices", "--revoke", "1"]), "No browser is logged in.");

    assert!(socket.read().is_err());
    assert_eq!(world.http("/rulings", &[("cookie", cookie)], None).status(), 401);
}

#[test]
fn guessing_at_login_links_is_cut_short() {
    let world = World::new();
    world.serve(&[]);
    let statuses: Vec<_> =
        (0..21).map(|guess| world.http(&format!("/login?code={guess}"), &[], None).status()).collect();
    assert_eq!((statuses[19].as_u16(), statuses[20].as_u16()), (401, 429));
}
