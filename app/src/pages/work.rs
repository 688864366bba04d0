//! A batch of PRDs or a plan in rounds as it goes, and the forms that begin one.

use conclave_protocol::*;
use leptos::prelude::*;

use crate::live::Live;
use crate::parts::controls::{Look, button, lane_field};
use crate::parts::evidence::checks;

pub fn page(live: Live) -> AnyView {
    let is_free = live.select(|snapshot| snapshot.run.phase != Phase::Running);
    let begin = || {
        view! {
            <section class="card ask">
                <p>"Have a folder of PRDs built, or a plan in rounds. Each piece is delivered only on what the engine has seen."</p>
                <div class="actions"><a class="button" href="batch">"Build PRDs"</a><a class="button" href="rounds">"Build a plan"</a></div>
            </section>
        }
    };
    let has_none = live.select(|snapshot| snapshot.run.work.is_none() && snapshot.run.pulls.is_empty());
    view! {
        <div class="top"><h1>"Work"</h1><p class="soft">"What is built piece by piece, and the branches or pull requests that it goes out as."</p></div>
        {crate::parts::asks::asks(live)}
        {stages(live)}
        {move || has_none.get().then(|| view! { <section class="card">{crate::parts::controls::empty("The present run has no PRDs, rounds or pull requests.")}</section> })}
        {move || is_free.get().then(begin)}
        <section class="card ask">
            <p>"Have several models research, plan and review a topic before anything is built."</p>
            <div class="actions"><a class="button" href="drive">"Deliberate"</a></div>
        </section>
    }
    .into_any()
}

pub fn stages(live: Live) -> AnyView {
    let work = live.select(|snapshot| snapshot.run.work.clone().unwrap_or_default());
    let pieces = live.select(|snapshot| {
        let of = |lane: &Lane| {
            Some((lane.name.clone(), lane.purpose.clone(), lane.occupant(), lane.piece.clone()?, lane.sessions() > 0))
        };
        snapshot.lanes.iter().filter_map(of).collect::<Vec<_>>()
    });
    let stage = move |Stage { number, step, title, risks, mode, checks: closing, .. }| {
        let rows = move || pieces.get().into_iter().filter(|it| it.3.stage == number).map(piece).collect_view();
        let heading =
            if mode.is_empty() { step.word().into() } else { format!("Round {number} · {mode} · {}", step.word()) };
        view! {
            <section class="card stage">
                <h2>{heading}</h2>
                <h3>{title}</h3>
                {risks.into_iter().map(|risk| view! { <p class="soft">"Risk: " {risk}</p> }).collect_view()}
                <ul class="offers">{rows}</ul>
                {checks(closing)}
            </section>
        }
    };
    let note = move || {
        work.with(|work| {
            let end = work
                .end
                .as_ref()
                .map(|end| format!("It has stopped, as {}. ", end.as_ref().unwrap_or_else(|cause| cause)));
            let flags = work.rounds.as_ref().map(|flags| format!("Started with {flags}."));
            Some(end.unwrap_or_default() + &flags.unwrap_or_default()).filter(|it| !it.is_empty())
        })
    };
    let pulls = live.select(|snapshot| snapshot.run.pulls.clone());
    let pull = |Pull { branch, wins, url, is_closed, .. }| {
        let state = format!("{}{}", show::count(wins.len(), "win"), if is_closed { ", closed" } else { "" });
        view! { <li><a href=url rel="noreferrer">{branch}</a><span class="soft">{state}</span></li> }
    };
    view! {
        {move || note().map(|text| view! { <p class="banner">{text}</p> })}
        {move || work.get().stages.into_iter().rev().map(stage).collect_view()}
        <section class="card" hidden=move || pulls.with(Vec::is_empty)>
            <h2>"Delivered as"</h2>
            <ul class="checks">{move || pulls.get().into_iter().map(pull).collect_view()}</ul>
        </section>
    }
    .into_any()
}

fn piece(
    (lane, title, seat, Piece { source, state, reason, win, .. }, has_worked): (String, String, String, Piece, bool),
) -> AnyView {
    let again = (state == PieceState::Refused && has_worked)
        .then(|| button("Try again", Look::Small, "start", vec![lane_field(&lane)]));
    view! {
        <li>
            <span class=format!("tag {}", state.word())>{state.word()}</span>
            <div>
                <a href=format!("lanes/{lane}")>{title}</a>
                <p class="soft">
                    {format!("{} · {seat}. {} ", if source.is_empty() { &lane } else { &source }, reason.unwrap_or_default())}
                    {win.map(|win| view! { <a href=format!("wins/{win}")>"Evidence"</a> })}
                </p>
                <div class="actions">{again}</div>
            </div>
        </li>
    }
    .into_any()
}
