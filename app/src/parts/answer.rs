//! One seat's answer, as a column beside the others.

use conclave_protocol::{Answer, TranscriptPage};
use leptos::prelude::*;

use super::controls::alert;
use super::prose::prose;
use super::transcript::transcript;

/// The transcript streams until there is an answer.
pub fn column(answer: Memo<Answer>) -> AnyView {
    let streaming = Memo::new(move |_| answer.with(|answer| answer.session.filter(|_| answer.result.is_none())));
    let result = move || {
        answer.get().result.map(|result| match result {
            Ok(text) => view! { <div class="answer" tabindex="0">{prose(&text)}</div> }.into_any(),
            Err(cause) => alert(Some(format!("Failed: {cause}"))),
        })
    };
    let link = move || {
        answer
            .get()
            .session
            .map(|session| view! { <a class="soft" href=format!("sessions/{session}")>"Transcript"</a> })
    };
    view! {
        <article class="card">
            <div class="row"><h3>{move || answer.get().seat.name}</h3>{link}</div>
            <p class="soft">{move || answer.get().seat.label()}</p>
            <For each=move || streaming.get() key=|id| *id children=|id| transcript(id, TranscriptPage::default(), true) />
            {result}
        </article>
    }
    .into_any()
}
