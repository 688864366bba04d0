//! A session's transcript. The page holds a bounded part of it, however long it grows.

use conclave_protocol::{DiffLine, Entry, EntryKind, LineKind, SessionId, TranscriptPage, show};
use leptos::prelude::*;

use super::diff;
use crate::browser::Feed;

const KEPT_BYTES: u64 = 256 << 10;
/// Output beyond this is no longer folded under its command.
const FOLDED_BYTES: usize = 32 << 10;
/// Longer output is folded.
const SHORT_LINES: usize = 6;

/// What a command or a tool printed, which may come in a later page than the command.
type Output = ArcRwSignal<String>;

#[derive(Clone)]
struct Part {
    start: u64,
    end: u64,
    entries: Vec<(Entry, Option<Output>)>,
}

fn fold(TranscriptPage { start, end, entries }: TranscriptPage, open: &mut Option<Output>) -> Part {
    let mut part = Part { start, end, entries: Vec::new() };
    for entry in entries {
        match open.as_ref().filter(|output| output.with_untracked(String::len) < FOLDED_BYTES) {
            Some(output) if entry.kind == EntryKind::Output => output.update(|text| *text += &(entry.text + "\n")),
            _ if entry.kind == EntryKind::Unknown => part.entries.push((entry, None)),
            _ => {
                *open = matches!(entry.kind, EntryKind::Command | EntryKind::Tool).then(Output::default);
                part.entries.push((entry, open.clone()));
            }
        }
    }
    part
}

/// `goes_on` is false for a page from the middle of a transcript.
pub fn transcript(session: SessionId, first: TranscriptPage, goes_on: bool) -> AnyView {
    let (end, mut open) = (StoredValue::new(first.end), None);
    let parts = RwSignal::new(vec![fold(first, &mut open)]);
    let open = StoredValue::new(open);
    Effect::new(move || {
        let append = move |page: TranscriptPage| {
            if page.start > end.get_value() {
                open.set_value(None);
                parts.set(Vec::new());
            }
            end.set_value(page.end);
            if page.end > page.start {
                let part = fold(page, &mut open.write_value());
                parts.update(|parts| {
                    parts.retain(|kept| kept.end > kept.start && kept.end + KEPT_BYTES > part.end);
                    parts.push(part);
                });
            }
        };
        // Once this part has left the page its values are gone, and the feed ends.
        let path = move || {
            end.try_get_value()
                .filter(|_| goes_on)
                .map(|end| format!("api/v1/sessions/{session}/live?after={end}&skips=true"))
        };
        Feed { path: Box::new(path), on_message: Box::new(append), on_link: Box::new(drop) }.open();
    });
    let start = Memo::new(move |_| parts.with(|parts| parts.first().map_or(0, |part| part.start)));
    let earlier = move || {
        let link = format!("sessions/{session}?before={}", start.get());
        (start.get() > 0).then(|| view! { <p class="empty"><a href=link>"Earlier"</a></p> })
    };
    let entries = move |start: u64| {
        let part = parts.with_untracked(|parts| parts.iter().rfind(|part| part.start == start).cloned());
        part.into_iter().flat_map(|part| part.entries).map(|(it, output)| entry(it, output)).collect_view()
    };
    let ranges = move || parts.with(|parts| parts.iter().map(|part| (part.start, part.end)).collect::<Vec<_>>());
    let (log, is_behind) = (NodeRef::<leptos::html::Div>::new(), RwSignal::new(false));
    // The column is reversed, so its end is at 0.
    let scrolled = move |_| is_behind.set(goes_on && log.get().is_some_and(|log| log.scroll_top() < -40));
    let follow = move |_| log.get().iter().for_each(|log| log.set_scroll_top(0));
    view! {
        <div class="transcript" class:following=goes_on tabindex="0" role="log" aria-label="Transcript" node_ref=log on:scroll=scrolled>
            <div>{earlier} <For each=ranges key=|range| *range children=move |(start, _)| entries(start) /></div>
        </div>
        <div class="follow"><button class="small" hidden=move || !is_behind.get() on:click=follow>"↓ Follow"</button></div>
    }
    .into_any()
}

pub fn search_form(session: SessionId, words: String) -> AnyView {
    view! {
        <form method="get" action=format!("sessions/{session}") role="search" class="find">
            <input type="search" name="q" value=words aria-label="Search the transcript" placeholder="Search" maxlength="200" data-key="/" />
        </form>
    }
    .into_any()
}

fn step(class: &'static str, text: String, output: Output) -> AnyView {
    let counted = output.clone();
    let size = move || counted.with(|text| (!text.is_empty()).then(|| show::count(text.lines().count(), "line")));
    view! {
        <details class="step">
            <summary><span class=class>{text}</span><span class="soft">{size}</span></summary>
            <div class="output">{move || output.get()}</div>
        </details>
    }
    .into_any()
}

fn entry(Entry { kind, text, .. }: Entry, output: Option<Output>) -> AnyView {
    let folded = |title: String, class: &'static str, body: AnyView| {
        view! { <details class=class><summary>{title}</summary>{body}</details> }.into_any()
    };
    let plain = |class: &'static str, text: String| view! { <div class=class>{text}</div> }.into_any();
    let lines = text.lines().count();
    match kind {
        EntryKind::Brief => folded("The brief that it was given".into(), "note", plain("output", text)),
        EntryKind::Thinking => folded("Thinking".into(), "note", plain("message", text)),
        EntryKind::Unknown => folded("An event of an unknown kind".into(), "note", plain("output", text)),
        EntryKind::Output if lines > SHORT_LINES => {
            folded(format!("{lines} lines of output"), "note", plain("output", text))
        }
        EntryKind::Output => plain("output", text),
        EntryKind::Message => plain("message", text),
        EntryKind::Command => step("command", text, output.unwrap_or_default()),
        EntryKind::Tool => step("tool", text, output.unwrap_or_default()),
        EntryKind::Error => plain("output bad", text),
        EntryKind::Note => plain("note", text),
        EntryKind::Edit => {
            let mut lines = text.lines();
            let title = format!("edit {}", lines.next().unwrap_or_default());
            let changed = lines.map(|line| {
                let kind = if line.starts_with('-') { LineKind::Removed } else { LineKind::Added };
                diff::line(DiffLine {
                    kind,
                    number: None,
                    pieces: vec![(String::new(), line.chars().skip(1).collect())],
                })
            });
            folded(title, "edit", view! { <div class="lines">{changed.collect_view()}</div> }.into_any())
        }
    }
}
