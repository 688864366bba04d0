//! Any one session.

use conclave_protocol::{Session, Task, TranscriptPage};
use leptos::prelude::*;

use crate::parts::transcript::{search_form, transcript};

pub fn page(session: Session, first: TranscriptPage, later: Option<bool>) -> AnyView {
    let (back, to) = match session.task {
        Task::Work => (format!("lanes/{}", session.seat.name), "Its lane"),
        Task::Devil(round) => (format!("devils?round={round}"), "Its round"),
        Task::Review(win) => (format!("wins/{win}"), "The win that it reviews"),
        Task::Dean(_) | Task::Plan(_) => ("dean".into(), "Its answer"),
        Task::Round(_) | Task::Audit(_) => ("work".into(), "Its round"),
        Task::Fault(win, _) => (format!("wins/{win}"), "The win that it breaks"),
        Task::Deliberate | Task::Draft => ("drive".into(), "Its deliberation"),
        Task::Ping | Task::Checks => ("doctor".into(), "The seats"),
    };
    let end = session.end.map(|end| format!(" · {} · {}", end.outcome.describe(), session.spent));
    let (id, from) = (session.id, first.end);
    let onward = later.map(|has_later| {
        view! {
            <p class="empty">
                {has_later.then(|| view! { <a href=format!("sessions/{id}?from={from}")>"Later"</a> " · " })}
                <a href=format!("sessions/{id}")>"Follow the end"</a>
            </p>
        }
    });
    view! {
        <div class="top row">
            <div>
                <h1>{format!("{}, session {}", session.seat.name, session.number)}</h1>
                <p class="soft">{session.seat.label()} {end} " · " <a href=back>{to}</a></p>
            </div>
            {search_form(id, String::new())}
        </div>
        <section class="card">{transcript(id, first, later.is_none())} {onward}</section>
    }
    .into_any()
}
