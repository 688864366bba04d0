//! The goal, rules, budget and seats of conclave.toml, and the file itself.

use conclave_protocol::{Budget, Form, Phase, Run, Seat};
use leptos::prelude::*;

use super::fields::*;
use super::seats::{ROLES, list};

pub fn page(run: &Run, form: &Form, seats: [Vec<Seat>; 5], budget: Budget, is_saved: bool) -> AnyView {
    let is_running = run.phase == Phase::Running;
    let saved = if is_running { "Saved. The run has taken it in." } else { "Saved." };
    let raised = (is_running && run.budget != budget)
        .then(|| view! { <p class="hint soft">{format!("For this run it has been changed to {}.", run.budget.describe())}</p> });
    let role = |(&(role, name, about), seats): (&(&'static str, &'static str, &'static str), Vec<Seat>)| {
        view! {
            <div class="row role">
                <div><h3>{if role == "dean" { name.into() } else { format!("{name}s") }}</h3><p class="soft">{about}</p></div>
                <a class="button" href=format!("seat?role={role}") aria-label=format!("Add a {name}") hidden={role == "dean" && !seats.is_empty()}>"Add"</a>
            </div>
            {list(role, seats)}
        }
    };
    view! {
        <form method="post" action="settings" class="sheet narrow">
            {heading("Settings", "These are kept in conclave.toml, whose comments and other keys stay as they are.")}
            {is_saved.then(|| view! { <p class="banner good" role="status">{saved}</p> })}
            {preamble(form)}
            <section class="card">
                <h2>"Goal"</h2>
                {prose(form, "conclave.goal", "Goal", "Make search twice as fast", "")}
                {prose(form, "conclave.done_when", "Done when", "", "")}
                {code(form, "measure.command", "Benchmark", "python3 bench.py", "A run keeps the benchmark and the pattern that it started with.")}
                {code(form, "measure.pattern", "Pattern that finds the number", "p95=([0-9.]+)", "Leave it empty to time the whole command.")}
                {finish_line(form)}
            </section>
            <section class="card">
                <h2>"Rules"</h2>
                {prose(form, "conclave.rules", "Rules for the agents", "No new dependencies", "One a line. Reviewers read them too.")}
                {code(form, "verify.gates", "Gates", "npm test", "Commands that must keep passing, one a line.")}
                {code(form, "verify.setup", "Setup", "npm ci", "Runs once in each clean checkout.")}
                {code(form, "verify.protected", "Protected files", "tests/", "One a line. A win that changes one waits for you, whatever it gains.")}
                <div class="fields">
                    {choice(form, "pope.auto_merge", "Proved wins", &[("false", "wait for me"), ("true", "merge if nothing is flagged")])}
                    {choice(form, "loop.push", "Conclave's branches", &[("true", "are pushed"), ("false", "stay here")])}
                </div>
            </section>
            <section class="card"><h2>"Delivery"</h2>{super::work::profile(form)}</section>
            <section class="card">
                <h2>"Budget"</h2>
                {caps(form, budget)} {raised}
                <div class="fields">
                    {short(form, "budget.day_usd", "Dollars a day", "no cap")} {short(form, "budget.lane_usd", "Dollars a lane", "no cap")}
                </div>
            </section>
            <section class="card">
                <h2>"Pings"</h2>
                {code(form, "pope.notify", "Send pings to", "desktop", "desktop, none, ntfy:TOPIC or command:COMMAND. A device turns on its own under Phone.")}
            </section>
            <div class="actions pinned"><button class="go grow">"Save"</button></div>
        </form>
        <section class="card narrow">
            <h2>"Seats"</h2>
            {ROLES.iter().zip(seats).map(role).collect_view()}
            <p><a href="doctor">"Check that the agents are ready"</a> " · " <a href="file">"Edit the file itself"</a> " · " <a href="tokens">"Tokens for scripts"</a></p>
        </section>
    }
    .into_any()
}

pub fn file(run: &Run, form: &Form) -> AnyView {
    view! {
        <form method="post" action="file" class="sheet narrow">
            {heading("conclave.toml", "It is checked before it is saved.")} {preamble(form)}
            <section class="card">{code(form, "text", "The file", "", "")} {new_providers(run)}</section>
            <div class="actions pinned"><button class="go grow">"Save"</button></div>
        </form>
    }
    .into_any()
}
