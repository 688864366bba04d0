//! Wins as the lines of a list.

use conclave_protocol::{Snapshot, Win};
use leptos::prelude::*;

use super::controls::empty;
use crate::live::Live;

/// A link, a tag, a title and what is said under it.
type Row = (String, &'static str, String, String);

pub fn row(snapshot: &Snapshot, win: &Win) -> Row {
    (
        format!("wins/{}", win.id),
        win.state.word(),
        win.summary.clone(),
        format!("#{} from {}: {}", win.id, win.lane, snapshot.verdict(win)),
    )
}

pub fn offer_row((link, state, summary, verdict): Row) -> AnyView {
    view! {
        <li>
            <span class=format!("tag {state}")>{state}</span>
            <span><a href=link>{summary}</a><br /><span class="soft">{verdict}</span></span>
        </li>
    }
    .into_any()
}

/// A line for each of these wins, the latest first.
pub fn offers(live: Live, wanted: impl Fn(&Win) -> bool + Send + Sync + 'static) -> AnyView {
    let rows = live
        .select(move |it| it.wins.iter().rev().filter(|win| wanted(win)).map(|win| row(it, win)).collect::<Vec<_>>());
    view! {
        <ul class="offers"><For each=move || rows.get() key=Row::clone children=offer_row /></ul>
        {move || rows.with(Vec::is_empty).then(|| empty("None yet."))}
    }
    .into_any()
}
