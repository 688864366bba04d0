//! Pairing a phone, a test ping, and the devices that are logged in.

use conclave_protocol::{Device, Reach};
use leptos::prelude::*;

use super::fields::tick;
use crate::live::Live;
use crate::parts::controls::alert;

/// The white border that a scanner needs, in squares.
const QUIET: usize = 4;

#[derive(Default)]
pub struct Pairing {
    pub reach: Reach,
    /// A QR code's width, and the SVG path of its dark squares.
    pub code: Option<(usize, String)>,
    pub devices: Vec<Device>,
    pub this_device: Option<u32>,
    pub push_key: String,
    pub news: Option<String>,
    pub error: Option<String>,
}

fn step(name: &'static str, inner: AnyView) -> AnyView {
    view! { <form method="post" action="phone" class="actions"><input type="hidden" name="step" value=name />{inner}</form> }.into_any()
}

pub fn page(live: Live, pairing: Pairing) -> AnyView {
    let Pairing { reach, code, devices, this_device, push_key, news, error } = pairing;
    let is_on = devices.iter().any(|device| Some(device.id) == this_device && device.gets_pings);
    let unreached = (reach.origin.is_some() && !reach.is_reached).then_some(
        "No device has opened the dashboard at that address yet. Until one has, only the test ping links to it.",
    );
    let way = |(name, command, address): (&str, String, String)| {
        view! { <li><b>{name.to_owned()}</b><br /><code>{command}</code><br /><span class="soft">"gives " {address}</span></li> }
    };
    let address = view! {
        <label class="grow">
            "The address that the phone opens"
            <input name="origin" type="url" placeholder="https://…" value=reach.origin.clone().or(reach.tailscale.clone()) />
        </label>
        <button class="go">"Show a code"</button>
        {tick("listen", "Listen at this address, with no proxy", reach.listens)}
    };
    let code = code.map(|(width, squares)| {
        let side = width + 2 * QUIET;
        view! {
            <svg class="qr" role="img" aria-label="QR code" viewBox=format!("-{QUIET} -{QUIET} {side} {side}")><path d=squares /></svg>
            <p class="hint soft">"It logs one device in, within ten minutes. Then add the page to its home screen."</p>
        }
    });
    let device = move |Device { id, name, since, gets_pings }| {
        let revoke = view! { <input type="hidden" name="device" value=id /><button class="small">"Log out"</button> };
        let this = (Some(id) == this_device).then_some(" · this one");
        view! { <div class="along"><span>{name} <span class="soft">" · " {live.ago(since)} {gets_pings.then_some(" · gets pings")} {this}</span></span>{step("revoke", revoke.into_any())}</div> }
    };
    view! {
        <div class="narrow stack">
            <div class="top">
                <h1>"Phone"</h1>
                <p class="soft">"Get a ping when something needs you, and rule from anywhere."</p>
            </div>
            {alert(error)}
            {news.map(|text| view! { <p class="banner" role="status">{text}</p> })}
            <section class="card">
                <h2>"1. Give it a way in"</h2>
                <p class="soft">"Conclave listens only on this machine, unless you choose otherwise. Any of these carries it safely to a phone."</p>
                <ul class="ways">{reach.ways().map(way).collect_view()}</ul>
                <p class="hint soft">{format!("On a network that you trust, Conclave can also listen at an address such as http://192.168.1.20:{}. Nothing is encrypted then, and Web Push does not work.", reach.port)}</p>
            </section>
            <section class="card"><h2>"2. Pair it"</h2>{step("pair", address.into_any())} {code} <p class="hint soft">{unreached}</p></section>
            <section class="card">
                <h2>"3. Try a ping"</h2>
                <p class="soft">
                    "Open this page on the phone, and turn its pings on. Or subscribe to a topic that nobody would guess in the ntfy app, and put "
                    <code>"ntfy:TOPIC"</code> " under Pings in " <a href="settings">"Settings"</a> "."
                </p>
                {step("ping", view! {
                    <button type="button" data-push-key=push_key value=if is_on { "off" } else { "on" }>
                        {if is_on { "Turn off pings on this device" } else { "Get pings on this device" }}
                    </button>
                    <button>"Send a test ping"</button>
                }.into_any())}
                <p class="banner bad push-problem" role="alert" hidden />
            </section>
            <section class="card"><h2>"Logged in"</h2>{devices.into_iter().map(device).collect_view()}</section>
        </div>
    }
    .into_any()
}
