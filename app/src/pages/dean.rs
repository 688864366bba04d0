//! What the Dean has been asked or woken for.

use conclave_protocol::Phase;
use leptos::prelude::*;

use crate::live::Live;
use crate::parts::controls::empty;
use crate::parts::dean::{ask_box, counsel, proposals};

pub fn page(live: Live) -> AnyView {
    let counsels = live.select(|snapshot| snapshot.counsels.clone());
    let seat = live.select(|snapshot| match &snapshot.run.dean {
        Some(seat) => format!("{} · {}. Its answers count against the budget. ", seat.label(), seat.billing),
        None => "With no Dean chosen, an installed agent answers. ".into(),
    });
    let onward = live.select(|snapshot| match snapshot.run.phase {
        Phase::Empty | Phase::Planning => ("start", "Set the goal by hand instead"),
        _ => ("./", "See how the run stands"),
    });
    view! {
        <div class="narrow stack">
            <div class="top">
                <h1>"Dean"</h1>
                <p class="soft">"An agent that plans the lanes and answers their requests. It cannot merge, and a bigger budget needs your tap."</p>
            </div>
            <section class="card">{ask_box(live)} <p class="hint soft">{seat} <a href=move || onward.get().0>{move || onward.get().1}</a></p></section>
            {proposals(live)}
            <section class="card">
                {move || counsels.get().into_iter().rev().map(|it| counsel(live, it)).collect_view()}
                {move || counsels.with(Vec::is_empty).then(|| empty("It has had nothing to answer yet."))}
            </section>
        </div>
    }
    .into_any()
}

/// The box, and the latest answer to it, for the overview.
pub fn summary(live: Live) -> AnyView {
    let latest = live.select(|snapshot| snapshot.counsels.iter().rfind(|counsel| counsel.question.is_some()).cloned());
    view! { <section class="card">{ask_box(live)} {move || latest.get().map(|it| counsel(live, it))}</section> }
        .into_any()
}
