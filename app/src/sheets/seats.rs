//! One seat's form, and the doctor's findings on them all.

use conclave_protocol::{Check, Form, Run, Seat};
use leptos::prelude::*;

use super::fields::*;
use crate::parts::controls::empty;
use crate::parts::evidence::checks;

/// Each with its table in conclave.toml.
pub const ROLES: [(&str, &str, &str); 5] = [
    ("cardinals", "Cardinal", "A coding agent, which works in a lane of its own."),
    (
        "dean",
        "Dean",
        "Plans the lanes, and is woken when one is idle or asks for something. The team runs without it too.",
    ),
    ("devils", "Devil", "Another model, which argues with the plan and changes nothing."),
    ("reviewers", "Reviewer", "Reads each win before you do. With none, another seat's model does."),
    ("spares", "Spare", "Stands in for a seat whose provider is at its limit."),
];

pub struct SeatSheet {
    pub role: String,
    /// Absent for a new one.
    pub name: Option<String>,
    pub form: Form,
    pub providers: Vec<String>,
    pub runners: &'static [&'static str],
}

pub fn list(role: &'static str, seats: Vec<Seat>) -> AnyView {
    let row = |seat: Seat| {
        let link = format!("seat?role={role}&name={}", seat.name);
        view! { <li><a href=link>{seat.name.clone()}</a><span class="soft">{format!("{} · {}", seat.label(), seat.billing)}</span></li> }
    };
    view! { <ul class="checks">{seats.into_iter().map(row).collect_view()}</ul> }.into_any()
}

pub fn page(run: &Run, SeatSheet { role, name, form, providers, runners }: SeatSheet) -> AnyView {
    let (role, noun, about) = ROLES.into_iter().find(|(table, ..)| *table == role).unwrap_or(ROLES[0]);
    let query = format!("role={role}{}", name.as_ref().map(|name| format!("&name={name}")).unwrap_or_default());
    let runners: Vec<_> =
        runners.iter().filter(|runner| role != "cardinals" || **runner != "api").map(|it| (*it, *it)).collect();
    let providers: Vec<_> = [("", "its own login or key")]
        .into_iter()
        .chain(providers.iter().map(|it| (it.as_str(), it.as_str())))
        .collect();
    let task = match role {
        "cardinals" => view! {
            {prose(&form, "lane", "Brief", "Query planning: start with the cost model", "What this lane works on. It is read when the next session starts.")}
            {code(&form, "paths", "Paths", "src/search/", "One a line. Leave it empty for the whole repository.")}
        }
        .into_any(),
        "devils" => prose(&form, "persona", "Persona", "a sceptical senior engineer", ""),
        _ => ().into_any(),
    };
    let retire = name.as_ref().map(|name| view! {
        <details class="card narrow">
            <summary>{format!("Retire {name}")}</summary>
            <p class="soft">"It leaves conclave.toml, and its session ends. Its branch and its proved wins stay."</p>
            <form method="post" action=format!("retire?{query}") class="actions"><button>"Retire it"</button></form>
        </details>
    });
    view! {
        <form method="post" action=format!("seat?{query}") class="sheet narrow">
            {heading(name.clone().unwrap_or(format!("A new {noun}")), about)} {preamble(&form)}
            <section class="card">
                {(name.is_none() && role != "dean").then(|| short(&form, "name", "Name", "query"))}
                {task}
                <div class="fields">
                    {choice(&form, "runner", "Agent", &runners)} {short(&form, "model", "Model", "its default")}
                    {choice(&form, "provider", "Provider", &providers)}
                </div>
                <div class="if-custom">{code(&form, "command", "The agent's command", "my-agent {prompt}", "Without {prompt}, it gets its brief on standard input.")}</div>
                {code(&form, "fallback", "Fallbacks", "", "The names of seats that stand in for it at a provider's limit, one a line.")}
                {new_providers(run)}
            </section>
            <div class="actions"><button class="go grow">{if name.is_some() { "Save" } else { "Add it" }}</button></div>
        </form>
        {retire}
    }
    .into_any()
}

pub fn doctor(found: Vec<Check>) -> AnyView {
    view! {
        <div class="narrow stack">
            {heading("Are the seats ready?", "Each agent's program, key and price, as its session would find them in the sandbox.")}
            <section class="card">
                {found.is_empty().then(|| empty("There are no seats until a goal is checked."))}
                {checks(found)}
                <form method="post" action="doctor" class="actions"><button>"Ask each for one word"</button></form>
                <p class="hint soft">"That makes one real call a seat, and costs a few cents."</p>
            </section>
        </div>
    }
    .into_any()
}
