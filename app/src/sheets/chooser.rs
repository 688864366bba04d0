//! The first page, where no repository has been chosen.

use leptos::prelude::*;

use crate::parts::controls::alert;

pub fn page(repository: String, agent: Option<String>, error: Option<String>) -> AnyView {
    let demo = |cardinals: &'static str, label: String| {
        view! { <button name="cardinals" value=cardinals>{label}</button> }
    };
    view! {
        <div class="narrow stack">
            <div class="top welcome">
                <h1>"Give it a goal with a number. Merge only what is proved."</h1>
                <p class="soft">
                    "A team of coding agents works on your repository. Conclave measures every change for itself, and you merge the real wins with one click."
                </p>
            </div>
            {alert(error)}
            <section class="card">
                <h2>"Your repository"</h2>
                <form method="post" action="open" class="inline">
                    <label class="grow">
                        "Its folder on this machine"
                        <input class="code" name="repository" value=repository required placeholder="~/code/search" spellcheck="false" />
                    </label>
                    <button class="go">"Continue"</button>
                </form>
            </section>
            <section class="card">
                <h2>"Or see it work first"</h2>
                <p>
                    "The demo makes a small, slow program and sets four scripted agents on it. Two find real gains, one changes nothing, and one breaks a test. All four claim a win. It takes under a minute, and needs no key."
                </p>
                <form method="post" action="demo" class="actions">
                    {demo("scripted", "Run the demo".into())}
                    {agent.map(|cli| demo("agent", format!("Run it with {cli} instead, for at most $2")))}
                </form>
            </section>
        </div>
    }
    .into_any()
}
