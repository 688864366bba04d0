//! Where some words are in a session's transcript.

use conclave_protocol::{Entry, RECENT, Session, show};
use leptos::prelude::*;

use super::fields::heading;
use crate::live::Live;
use crate::parts::controls::empty;
use crate::parts::transcript::search_form;

const AROUND_CHARS: usize = 100;

pub fn page(live: Live, session: &Session, words: &str, found: Vec<(u64, Entry)>) -> AnyView {
    let pattern = regex::RegexBuilder::new(&regex::escape(words)).case_insensitive(true).build().ok();
    let row = |(place, Entry { at, text, .. }): &(u64, Entry)| {
        let range = pattern.as_ref().and_then(|pattern| pattern.find(text)).map_or(0..0, |found| found.range());
        let before = text[..range.start].rsplit('\n').next().unwrap_or_default();
        let before = &before[before.char_indices().nth_back(AROUND_CHARS).map_or(0, |(index, _)| index)..];
        let after = show::clip(text[range.end..].split('\n').next().unwrap_or_default(), AROUND_CHARS);
        let unless_empty = |text: &str| (!text.is_empty()).then(|| text.to_owned());
        view! {
            <li>
                <span class="soft">{live.clock(*at, true)}</span>
                <a class="code" href=format!("sessions/{}?from={place}", session.id)>
                    {unless_empty(before)} <mark>{text[range].to_owned()}</mark> {unless_empty(&after)}
                </a>
            </li>
        }
    };
    let count =
        if found.len() < RECENT { show::count(found.len(), "place") } else { format!("The latest {RECENT} places") };
    view! {
        <div class="top row">
            {heading(format!("{}, session {}", session.seat.name, session.number), format!("{count} with “{words}”."))}
            {search_form(session.id, words.into())}
        </div>
        <section class="card">
            <ul class="offers found">{found.iter().map(row).collect_view()}</ul>
            {found.is_empty().then(|| empty("It never said that."))}
            <p class="empty"><a href=format!("sessions/{}", session.id)>"Back to the transcript"</a></p>
        </section>
    }
    .into_any()
}
