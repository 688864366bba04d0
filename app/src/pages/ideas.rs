//! Every idea, and what became of it.

use conclave_protocol::{Idea, Win};
use leptos::prelude::*;

use crate::live::Live;
use crate::parts::controls::empty;
use crate::parts::idea::idea;
use crate::parts::offers::{offer_row, row};

pub fn page(live: Live, query: String, loaded: Vec<Idea>, wins: Vec<Win>) -> AnyView {
    let is_search = !query.trim().is_empty();
    let newest = loaded.first().map(|idea| idea.id).unwrap_or_default();
    let wanted = query.clone();
    let ideas = live.select(move |snapshot| {
        let since = snapshot.ideas.iter().rev().filter(|idea| idea.id > newest && idea.matches(&wanted));
        since.chain(&loaded).cloned().collect::<Vec<_>>()
    });
    let offers: Vec<_> =
        live.snapshot.with_untracked(|snapshot| wins.iter().map(|win| offer_row(row(snapshot, win))).collect());
    let none = if is_search { "No idea has all of those words." } else { "None yet. They come from Devils rounds." };
    view! {
        <div class="top">
            <h1>"Ideas"</h1>
            <p class="soft">"Each is followed to its win or its dead end, so that none is tried twice."</p>
        </div>
        <section class="card">
            <form method="get" action="ideas" class="inline" role="search">
                <label class="grow">"Has this been tried?" <input type="search" name="q" value=query data-key="/" /></label>
                <button>"Search"</button>
            </form>
        </section>
        <section class="card">
            <ul class="offers"><For each=move || ideas.get() key=|idea| idea.id children=move |it| idea(live, it) /></ul>
            {move || ideas.with(Vec::is_empty).then(|| empty(none))}
        </section>
        {(!offers.is_empty()).then(|| view! { <section class="card"><h2>"Offers with those words"</h2><ul class="offers">{offers}</ul></section> })}
    }
    .into_any()
}
