//! A lane at a glance.

use conclave_protocol::{Lane, Outcome, Pause, Stop, show};
use leptos::prelude::*;

use crate::live::Live;

pub fn lane_cards(live: Live) -> AnyView {
    let lanes = live.select(|snapshot| {
        snapshot
            .lanes
            .iter()
            .filter(|lane| lane.piece.is_none() || lane.sessions() > 0)
            .map(|lane| (lane.id, lane.name.clone()))
            .collect::<Vec<_>>()
    });
    view! { <div class="lanes"><For each=move || lanes.get() key=|(id, _)| *id children=move |(_, name)| card(live, name) /></div> }.into_any()
}

pub fn lane_named(live: Live, name: String) -> Memo<Lane> {
    live.select(move |snapshot| snapshot.lane(&name).cloned().unwrap_or_default())
}

pub fn status(live: Live, lane: Memo<Lane>) -> AnyView {
    let state = live.select(move |snapshot| {
        lane.with(|lane| {
            let has_trouble = lane.last_end().is_some_and(|end| {
                !matches!(end.outcome, Outcome::Finished | Outcome::Stopped(Stop::Pope | Stop::Halt(_) | Stop::Restart))
            });
            let (class, mark) = match lane.pause {
                _ if lane.running().is_some() => ("good", '●'),
                Some(Pause::Failing | Pause::Blocked | Pause::Cap(_)) => ("warn", '◐'),
                None if has_trouble => ("warn", '◐'),
                _ => ("soft", '○'),
            };
            (class, format!("{mark} {}", lane.status(&snapshot.run, live.now.get())))
        })
    });
    view! { <span class=move || state.get().0>{move || state.get().1}</span> }.into_any()
}

fn card(live: Live, name: String) -> AnyView {
    let lane = lane_named(live, name.clone());
    let details = move || {
        let lane = lane.get();
        let doing = match lane.last_end().map(|end| &end.outcome) {
            Some(Outcome::Finished) | None if lane.activity.is_empty() => lane.purpose.clone(),
            Some(Outcome::Finished) | None => lane.activity.clone(),
            Some(outcome) => outcome.describe(),
        };
        view! {
            <span class="soft">{lane.occupant()}</span>
            <code>{if doing.is_empty() { "–".into() } else { doing }}</code>
            <div class="row soft">
                <span>{format!("{} · {}", show::count(lane.wins as usize, "win"), show::count(lane.dead_ends as usize, "dead end"))}</span>
                <span>{lane.spent.total.to_string()}</span>
            </div>
        }
    };
    view! {
        <a class="card lane" href=format!("lanes/{name}")>
            <div class="row"><b title=name.clone()>{name.clone()}</b>{status(live, lane)}</div>
            {details}
        </a>
    }
    .into_any()
}
