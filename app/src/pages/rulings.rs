//! The wins that wait for a ruling, each beside its diff, and the page of one win.

use conclave_protocol::{Diff, Oid, Win, WinId, show};
use leptos::prelude::*;

use crate::live::Live;
use crate::parts::asks::{asks, questions};
use crate::parts::controls::{empty, form};
use crate::parts::diff::diff_of;
use crate::parts::offers::offers;
use crate::parts::win_card::{DiffIs, win_card};

pub fn inbox(live: Live, diffs: Vec<(Oid, Diff)>) -> AnyView {
    let waiting =
        live.select(|snapshot| snapshot.rulings().into_iter().filter_map(|ruling| ruling.win).collect::<Vec<_>>());
    let card = move |id| {
        let win = live.snapshot.with_untracked(|snapshot| snapshot.win(id).cloned()).unwrap_or_default();
        let diff = diffs.iter().find(|(patch, _)| win.change().is_some_and(|change| change.patch == *patch)).cloned();
        with_diff(live, win, diff)
    };
    let is_empty = live.select(|snapshot| snapshot.rulings().is_empty());
    view! {
        <div class="top row inbox">
            <div><h1>"Rulings"</h1><p class="soft">"The engine has checked these for itself. Only you can merge them."</p></div>
            {merge_all(live)}
        </div>
        {asks(live)}
        <For each=move || waiting.get() key=|id| *id children=card />
        {questions(live)}
        {crate::parts::dean::proposals(live)}
        {move || is_empty.get().then(|| view! { <section class="card">{empty("Nothing needs you.")}</section> })}
        <section class="card"><h2>"Other offers"</h2>{offers(live, |win| !win.awaits_ruling())}</section>
        {judge_grant(live)}
    }
    .into_any()
}

pub fn one(live: Live, win: Win, diff: Diff) -> AnyView {
    let diff = win.change().map(|change| (change.patch.clone(), diff));
    view! { <div class="top inbox"><h1>{format!("Win #{}", win.id)}</h1></div> {with_diff(live, win, diff)} }.into_any()
}

/// An old win is not in the snapshot, and stays as it was loaded.
fn with_diff(live: Live, loaded: Win, diff: Option<(Oid, Diff)>) -> AnyView {
    let win = live.select(move |snapshot| snapshot.win(loaded.id).unwrap_or(&loaded).clone());
    view! { <div class="split card-first" data-stop="" tabindex="-1">{win_card(live, win, DiffIs::Beside)} {diff_of(win, diff)}</div> }.into_any()
}

/// Merges the whole stack, once more than one win of it waits.
fn merge_all(live: Live) -> AnyView {
    let all = live.select(move |snapshot| {
        let waiting: Vec<_> = snapshot.stack().filter(|win| win.awaits_ruling()).collect();
        let patches = live.seen_patches(waiting.iter().copied()).ok().filter(|_| waiting.len() > 1)?;
        Some((waiting.len(), waiting.last()?.id, patches))
    });
    let show = |(count, top, patches): (usize, WinId, String)| {
        let fields = vec![("win", top.to_string()), ("patches", patches)];
        form("approve", fields, "", view! { <button data-key="a">{format!("Merge all {count}")}</button> }.into_any())
    };
    (move || all.get().map(show)).into_any()
}

fn judge_grant(live: Live) -> AnyView {
    let judge =
        live.select(|snapshot| Some(&snapshot.run.judge).filter(|judge| judge.per_day > 0).map(|judge| judge.granted));
    let card = |granted: u32| {
        let fields = view! {
            <label class="grow">
                {format!("The engine may send {} to the judge unasked. Make that:", show::count(granted as usize, "win"))}
                <input type="number" name="grant" min="0" required />
            </label>
            <button>"Grant"</button>
        };
        view! { <section class="card">{form("judge", vec![], "inline", fields.into_any())}</section> }
    };
    (move || judge.get().map(card)).into_any()
}
