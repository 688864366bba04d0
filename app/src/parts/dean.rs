//! The box that asks the Dean, its answers, and its proposals.

use conclave_protocol::{Counsel, CounselId, Proposal};
use leptos::prelude::*;

use super::controls::{Look, alert, button, form};
use crate::live::Live;

pub fn ask_box(live: Live) -> AnyView {
    let example = live.select(|snapshot| match snapshot.run.started_at.is_some() && snapshot.run.ended_at.is_none() {
        true => "How is it going?",
        false => "Start a Conclave on making search twice as fast, two days, $40",
    });
    let fields = view! {
        <label class="grow">"Ask the Dean" <input name="text" required maxlength="4000" autocomplete="off" placeholder=example /></label>
        <button class="go">"Ask"</button>
    };
    form("ask_dean", vec![], "inline", fields.into_any())
}

pub fn counsel(
    live: Live,
    Counsel { at, question, news, figures, session, answer, done, proposals, .. }: Counsel,
) -> AnyView {
    let lines = |mark: &'static str, lines: Vec<String>| {
        lines.into_iter().map(move |line| view! { <p class="soft">{mark} {line}</p> }).collect_view()
    };
    let closed = proposals.into_iter().filter_map(|it| Some(format!("{} ({})", it.title, it.fate?))).collect();
    let answer = match answer {
        None => view! { <progress aria-label="The Dean is thinking" /> }.into_any(),
        Some(Ok(words)) => super::prose::prose(&words),
        Some(Err(cause)) => alert(Some(format!("The Dean gave no answer: {cause}"))),
    };
    let is_asked = question.is_some();
    view! {
        <article class="counsel">
            <div class="row">
                <b>{question.unwrap_or("Woken by the engine".into())}</b>
                <a class="soft" href=session.map(|id| format!("sessions/{id}")) title="Its transcript">{move || live.clock(at, false)}</a>
            </div>
            {lines("· ", news)}
            {(is_asked && !figures.is_empty()).then(|| view! { <p class="banner"><b>"The engine: "</b>{figures}</p> })}
            {answer} {lines("✓ ", done)} {lines("Proposed: ", closed)}
        </article>
    }
    .into_any()
}

/// A card for each that waits.
pub fn proposals(live: Live) -> AnyView {
    let open = live.select(|snapshot| {
        let of = |counsel: &Counsel| {
            counsel.open_proposals().map(|(index, it)| (counsel.id, index, it.clone())).collect::<Vec<_>>()
        };
        snapshot.counsels.iter().rev().flat_map(of).collect::<Vec<_>>()
    });
    (move || open.get().into_iter().map(card).collect_view()).into_any()
}

fn card((counsel, index, Proposal { title, details, is_plan, commit, .. }): (CounselId, usize, Proposal)) -> AnyView {
    let which = || vec![("counsel", counsel.to_string()), ("proposal", index.to_string())];
    let detail = |(name, text)| view! { <li><span>{name}</span><span class="soft keep-lines">{text}</span></li> };
    let edit = || {
        button("Take it, and edit first", Look::Plain, "accept", [which(), vec![("to_edit", "true".into())]].concat())
    };
    view! {
        <section class="card ruling proposal">
            <h2>"The Dean proposes"</h2>
            <h3>{title}</h3>
            <ul class="checks">{details.into_iter().map(detail).collect_view()}</ul>
            <div class="actions">
                {button(if is_plan { "Accept and start" } else { "Accept" }, Look::Main, "accept", which())}
                {commit.map(|commit| view! { <a class="button" href=format!("commits/{commit}")>"Read its files"</a> })}
                {is_plan.then(edit)}
                {button("Dismiss", Look::Plain, "dismiss", which())}
            </div>
        </section>
    }
    .into_any()
}
