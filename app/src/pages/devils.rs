//! A Devils round, its answers side by side.

use conclave_protocol::{Round, RoundId, Time};
use leptos::prelude::*;

use crate::live::Live;
use crate::parts::answer::column;
use crate::parts::controls::{empty, form};
use crate::parts::idea::idea;

pub fn page(live: Live, chosen: Option<Round>, past: Vec<(RoundId, Time, String)>) -> AnyView {
    let round = live.select(move |snapshot| match &chosen {
        Some(chosen) => snapshot.round.clone().filter(|latest| latest.id == chosen.id).or(Some(chosen.clone())),
        None => snapshot.round.clone(),
    });
    let id = Memo::new(move |_| round.with(|round| round.as_ref().map(|round| round.id)));
    let seats = live.select(|it| {
        it.run.devils.iter().map(|seat| format!("{} ({})", seat.name, seat.label())).collect::<Vec<_>>().join(", ")
    });
    let fields = view! {
        <label class="grow">
            "What should they think about?"
            <input name="brief" autocomplete="off" placeholder="What is the team missing, and what should it try next?" />
        </label>
        <button class="go">"Call the Devils"</button>
    };
    let earlier = past.into_iter().map(move |(id, at, about)| {
        view! { <li><a href=format!("devils?round={id}")>{move || format!("Round {id}, {}", live.clock(at, false))}</a><span class="soft">{about}</span></li> }
    });
    let earlier: Vec<_> = earlier.collect();
    view! {
        <div class="top">
            <h1>"Devils"</h1>
            <p class="soft">"Other models, which get the real numbers and argue with the plan. They change nothing."</p>
        </div>
        <section class="card">
            {form("devils", vec![], "inline", fields.into_any())}
            <p class="hint soft">
                {move || if seats.get().is_empty() { "There are none. Add one in Settings.".into() } else { seats.get() }}
            </p>
        </section>
        <For each=move || id.get() key=|id| *id children=move |id| one_round(live, id, round) />
        {move || id.get().is_none().then(|| view! { <section class="card">{empty("No round yet. The engine calls one itself when the team is stuck.")}</section> })}
        {(!earlier.is_empty()).then(|| view! { <section class="card"><h2>"Rounds"</h2><ul class="checks">{earlier}</ul></section> })}
    }
    .into_any()
}

fn one_round(live: Live, id: RoundId, round: Memo<Option<Round>>) -> AnyView {
    let round = Memo::new(move |last: Option<&Round>| {
        round.get().filter(|it| it.id == id).or(last.cloned()).unwrap_or_default()
    });
    let ideas =
        live.select(move |snapshot| snapshot.ideas.iter().filter(|idea| idea.round == id).cloned().collect::<Vec<_>>());
    let columns = (0..round.with_untracked(|round| round.answers.len()))
        .map(|index| column(Memo::new(move |_| round.with(|it| it.answers[index].clone()))));
    let saved = move || {
        round
            .with(|round| round.file.clone())
            .map(|file| file.map_or_else(|why| format!("Not saved: {why}"), |path| format!("Saved as {path}")))
    };
    view! {
        <section>
            <h2>{move || round.with(|round| format!("Round {id} · {}", round.progress()))}</h2>
            <p class="keep-lines">{move || round.with(|round| conclave_protocol::show::clip(&round.brief, 600))}</p>
            <p class="soft">{saved}</p>
        </section>
        <div class="answers">{columns.collect_view()}</div>
        <section class="card">
            <h2>"Its ideas"</h2>
            <ul class="offers"><For each=move || ideas.get() key=|idea| idea.id children=move |it| idea(live, it) /></ul>
            <p class="empty"><a href="ideas">"All ideas"</a></p>
        </section>
    }
    .into_any()
}

/// The latest round in brief, for the overview.
pub fn summary(live: Live) -> AnyView {
    let round = live.select(|snapshot| snapshot.round.as_ref().map(|round| (round.id, round.progress())));
    let ideas = live.select(|snapshot| {
        snapshot.ideas.iter().rev().take(4).map(|it| (it.devil.clone(), it.title.clone())).collect::<Vec<_>>()
    });
    let heading =
        move || round.get().map_or("Devils".into(), |(id, progress)| format!("Devils · round {id} · {progress}"));
    view! {
        <section class="card">
            <h2>{heading}</h2>
            <ul class="lines-of-text">{move || ideas.get().into_iter().map(|(devil, title)| view! { <li><b>{devil}</b> " " {title}</li> }).collect_view()}</ul>
            <p class="empty"><a href="devils">{move || if round.get().is_some() { "Read the round" } else { "Ask other models what the team is missing" }}</a></p>
        </section>
    }
    .into_any()
}
