//! Who else may come in: `conclave open --phone`, `conclave devices` and `conclave tokens`.

use anyhow::{Result, bail};
use conclave_protocol::{Device, Reach, Token, show};
use qrcode::QrCode;
use qrcode::render::unicode::Dense1x2;
use serde_json::{Value, json};

use super::server::connect;
use super::terminal::{say, say_json, table};
use crate::clock;

pub async fn pair(origin: Option<String>, listen: bool) -> Result<()> {
    let (reach, link): (Reach, Option<String>) =
        connect().await?.send("pairings", &json!({"origin": origin, "listen": listen})).await?;
    let Some(link) = link else {
        let ways = reach.ways().map(|(name, command, address)| {
            format!("\n\n{name}:\n  {command}\n  conclave open --phone --origin {address}")
        });
        bail!(
            "Conclave listens only on this machine, so the phone needs a way in.{}\n\nOr, unencrypted, on a network that you trust:\n  conclave open --phone --listen --origin http://THIS-MACHINES-IP:{}",
            ways.concat(),
            reach.port
        );
    };
    // Most terminals are dark, so what they draw is the code's light part.
    say(QrCode::new(&link)?.render().dark_color(Dense1x2::Light).light_color(Dense1x2::Dark).build());
    say(format!("It logs one device in, within ten minutes:\n  {link}\nThen try `conclave ping Hello`."));
    Ok(())
}

pub async fn devices(revoke: Option<u32>, json: bool) -> Result<()> {
    let client = connect().await?;
    if let Some(id) = revoke {
        client.post::<Value>(&format!("devices/{id}/revoke")).await?;
    }
    let devices: Vec<Device> = client.get("devices").await?;
    if json {
        return say_json(&devices);
    }
    for Device { id, name, since, gets_pings } in &devices {
        say(format!(
            "{id:>3}  {name}, logged in {} ago{}",
            show::duration(clock::now().seconds_since(*since)),
            if *gets_pings { ", gets pings" } else { "" }
        ));
    }
    if devices.is_empty() {
        say("No browser is logged in.");
    }
    Ok(())
}

pub async fn tokens(new: Option<String>, may_act: bool, revoke: Option<u32>, json: bool) -> Result<()> {
    let client = connect().await?;
    if let Some(name) = new {
        say(client.send::<String>("tokens", &json!({"name": name, "may_act": may_act})).await?);
        return Ok(());
    }
    if let Some(id) = revoke {
        client.post::<()>(&format!("tokens/{id}/revoke")).await?;
    }
    let tokens: Vec<Token> = client.get("tokens").await?;
    if json {
        return say_json(&tokens);
    }
    if tokens.is_empty() {
        say("There are no tokens. `conclave tokens --new NAME` makes one.");
    }
    let row = |it: Token| {
        [
            it.id.to_string(),
            it.name,
            if it.may_act { "acts as you" } else { "only reads" }.into(),
            clock::stamp(it.since),
        ]
    };
    table(&tokens.into_iter().map(row).collect::<Vec<_>>());
    Ok(())
}
