//! Sends the board's pings to the Pope: each once, in order, and together when several wait.

use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use conclave_engine::config::Notify;
use conclave_protocol::{Post, PostId, Topic, show};
use futures_util::future::join_all;
use serde_json::json;

use super::push;
use crate::hub::Hub;
use crate::store::Setting;

/// Pings that come within this of the first go out with it.
const GATHER: Duration = Duration::from_secs(1);
/// After each message, so that a burst makes two and not twenty.
const REST: Duration = Duration::from_secs(5);
const LONGEST_WAIT: Duration = Duration::from_secs(300);
pub(super) const SEND_LIMIT: Duration = Duration::from_secs(30);
/// ntfy and the push services refuse a message of 4,096, which holds more than this text.
const TEXT_BYTES: usize = 1800;
const LISTED: usize = 5;

pub async fn run(hub: Arc<Hub>) {
    let mut wait = REST;
    loop {
        let sent = send_next(&hub).await.context("A ping could not be sent, and will be tried again");
        wait = if sent.is_ok() { REST } else { LONGEST_WAIT.min(wait.mul_f32(1.5)) };
        hub.notice(Topic::Ping, sent).await;
        tokio::time::sleep(wait).await;
    }
}

enum Channel {
    Notify(Option<Notify>),
    /// A device, and its subscription.
    Push(u32, String),
}

/// Each with the last ping that it was sent, so that one which fails repeats nothing on the others.
async fn channels(hub: &Hub) -> Result<Vec<(Channel, PostId)>> {
    let last = PostId(hub.store.setting(Setting::LastPing).await?.map_or(Ok(0), |id| id.parse())?);
    let notify = (Channel::Notify(hub.engine.state().config.pope.notify.clone()), last);
    let devices = hub.store.subscribers().await?.into_iter();
    Ok(devices
        .map(|(device, subscription, last)| (Channel::Push(device, subscription), PostId(last)))
        .chain([notify])
        .collect())
}

async fn send_next(hub: &Hub) -> Result<()> {
    let oldest = channels(hub).await?.into_iter().map(|(_, last)| last).min().unwrap_or_default();
    hub.engine.until(|state| (state.ids.ping > oldest).then_some(())).await;
    tokio::time::sleep(GATHER).await;
    let _sending = hub.ping_lock.lock().await;
    let catch_up = async |(channel, last): (Channel, PostId)| {
        let pings = hub.store.pings_after(last).await?;
        let Some(latest) = pings.last().map(|ping| ping.id) else { return Ok(()) };
        let ((text, path), origin) = (describe(&pings), hub.store.setting(Setting::Reached).await?);
        let sent = send(hub, &channel, &text, origin, &path).await;
        match channel {
            // Many machines have no desktop, and nobody asked for one.
            Channel::Notify(None) => {}
            _ => sent?,
        }
        match channel {
            Channel::Notify(_) => hub.store.set(Setting::LastPing, &latest.to_string()).await,
            Channel::Push(device, _) => hub.store.pushed(device, latest).await,
        }
    };
    join_all(channels(hub).await?.into_iter().map(catch_up)).await.into_iter().collect()
}

/// The message, and the page that it opens.
fn describe(pings: &[Post]) -> (String, String) {
    let line = |ping: &Post| show::clip(&ping.text, 400);
    match pings {
        [only] => (line(only), only.win.map_or(String::new(), |id| format!("wins/{id}"))),
        _ => {
            let latest: Vec<_> = pings.iter().rev().take(LISTED).map(line).collect();
            (format!("{} pings, the latest first:\n{}", pings.len(), latest.join("\n")), "rulings".into())
        }
    }
}

/// The link is a plain address. It logs nobody in, since others may read a topic.
async fn send(hub: &Hub, channel: &Channel, text: &str, origin: Option<String>, path: &str) -> Result<()> {
    let title = show::clip(format!("Conclave {}", hub.engine.state().run.name).trim(), 80);
    let text = &text[..text.floor_char_boundary(TEXT_BYTES)];
    let notify = match channel {
        Channel::Notify(notify) => &notify.clone().unwrap_or_default(),
        Channel::Push(device, subscription) => {
            if !push::send(hub, subscription, &json!({"title": title, "body": text, "path": path})).await? {
                hub.store.set_push(*device, None, PostId(0)).await?;
            }
            return Ok(());
        }
    };
    let public = origin.map(|origin| format!("{origin}/{path}"));
    let link = public.clone().unwrap_or(format!("{}/{path}", hub.url));
    let argv: Vec<String> = match notify {
        Notify::None => return Ok(()),
        Notify::Ntfy { server, topic } => {
            // A phone cannot open a loopback address.
            let body = json!({"topic": topic, "title": title, "message": text, "click": public});
            let reply = hub.http.post(server).json(&body).timeout(SEND_LIMIT).send().await?;
            ensure!(reply.status().is_success(), "{server} answered {}", reply.status());
            return Ok(());
        }
        Notify::Command(command) => {
            // As variables, so that no quoting in the command can turn an agent's words into code.
            let filled = [("{title}", "\"$1\""), ("{message}", "\"$2\""), ("{link}", "\"$3\"")]
                .iter()
                .fold(command.clone(), |command, (name, value)| command.replace(name, value));
            vec!["sh".into(), "-c".into(), filled, "notify".into(), title, text.into(), link]
        }
        Notify::Desktop if cfg!(target_os = "macos") => {
            let script = "on run {head, body}\ndisplay notification body with title head\nend run";
            vec!["osascript".into(), "-e".into(), script.into(), title, text.into()]
        }
        // Its body is markup.
        Notify::Desktop => {
            vec!["notify-send".into(), "--".into(), title, text.replace('&', "&amp;").replace('<', "&lt;")]
        }
    };
    let mut command = tokio::process::Command::new(&argv[0]);
    // Not in the repository, where a merged win could have put a program of the same name.
    let run = command.args(&argv[1..]).current_dir("/").stdin(Stdio::null()).kill_on_drop(true).output();
    let output = tokio::time::timeout(SEND_LIMIT, run).await.context("it gave no answer in 30 s")?;
    let output = output.with_context(|| format!("cannot run {}", argv[0]))?;
    let complaint = show::clip(String::from_utf8_lossy(&output.stderr).trim(), 200);
    ensure!(output.status.success(), "its command failed with {}. {complaint}", output.status);
    Ok(())
}

/// Sends one at once, and fails with the cause, so that the Pope can try the setting. Where they have asked
/// for no way to send it, it says so instead.
pub async fn send_now(hub: &Hub, text: &str) -> Result<Option<String>> {
    let notify = hub.project.config()?.pope.notify;
    let state = hub.engine.state();
    ensure!(
        !state.follows_base() || notify == state.config.pope.notify,
        "The run still has the old `notify`. `conclave check` takes in your edit."
    );
    let mut channels: Vec<_> = hub.store.subscribers().await?.into_iter().map(|it| Channel::Push(it.0, it.1)).collect();
    if notify != Some(Notify::None) && (notify.is_some() || channels.is_empty()) {
        channels.push(Channel::Notify(notify));
    }
    if channels.is_empty() {
        return Ok(Some("It is only on the board: `notify` under [pope] is \"none\".".into()));
    }
    // Its link is how the Pope tries an address that no page has come through yet.
    let origin = hub.store.setting(Setting::Origin).await?;
    let sent = join_all(channels.iter().map(|channel| send(hub, channel, text, origin.clone(), ""))).await;
    match (sent.into_iter().collect::<Result<()>>(), &channels[..]) {
        (Err(error), [Channel::Notify(None)]) => {
            Ok(Some(format!("It is only on the board: {error:#}. Set `notify` under [pope].")))
        }
        (sent, _) => sent.map(|()| None).context("The ping could not be sent"),
    }
}
