//! The tokens of scripts.

use conclave_protocol::Token;
use leptos::prelude::*;

use super::fields::heading;
use crate::live::Live;
use crate::parts::controls::empty;

pub fn page(live: Live, all: Vec<Token>, made: Option<String>) -> AnyView {
    let row = |Token { id, name, since, may_act }: &Token| {
        view! {
            <form method="post" action=format!("tokens/{id}") class="along">
                <span>{name.clone()} <span class="soft">{format!(" · {} · {}", if *may_act { "acts as you" } else { "only reads" }, live.ago(*since))}</span></span>
                <button class="small">"Revoke"</button>
            </form>
        }
    };
    view! {
        <div class="narrow stack">
            {heading("Tokens", "A script sends one as `Authorization: Bearer TOKEN`. It lasts until you revoke it.")}
            {made.map(|token| view! { <p class="banner good" role="status">"Copy it now, as it is not shown again: " <code>{token}</code></p> })}
            <form method="post" action="tokens" class="card">
                <div class="inline"><label class="grow">"What is it for?" <input name="name" required maxlength="100" /></label><button class="go">"Make it"</button></div>
                <label class="tick"><input type="checkbox" name="may_act" value="true" />"Let it act as you, and merge too"</label>
                <p class="hint soft">"The API is described by " <a href="api/v1/openapi.json">"an OpenAPI document"</a> "."</p>
            </form>
            <section class="card">{all.iter().map(row).collect_view()} {all.is_empty().then(|| empty("There are none."))}</section>
        </div>
    }
    .into_any()
}
