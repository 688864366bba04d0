//! A change: its files, and its lines a page at a time.

use conclave_protocol::{Diff, DiffLine, DiffPlace, FileDiff, LineKind, Oid, ReviewFinding, Win, show};
use leptos::ev::MouseEvent;
use leptos::prelude::*;

use super::controls::{alert, empty};
use super::message::message_form;
use crate::browser;

/// A longer list of files starts folded.
const SHORT_LIST: usize = 8;

/// `loaded` is the diff of the patch that the win had when the page was rendered, if it came with the page.
pub fn diff_of(win: Memo<Win>, loaded: Option<(Oid, Diff)>) -> AnyView {
    let (id, lane) = win.with_untracked(|win| (win.id, win.lane.clone()));
    let patch = Memo::new(move |_| win.with(|win| win.change().map(|change| change.patch.clone())));
    let findings = Memo::new(move |_| win.with(|win| win.findings().cloned().collect::<Vec<_>>()));
    let loaded = RwSignal::new(loaded.map(|(patch, diff)| (patch, Ok(diff))));
    Effect::new(move || {
        let Some(patch) = patch.get() else { return };
        if loaded.with_untracked(|loaded| loaded.as_ref().is_none_or(|(of, _)| *of != patch)) {
            browser::get(format!("api/v1/wins/{id}/diff"), move |diff| drop(loaded.try_set(Some((patch, diff)))));
        }
    });
    let content = move || match (patch.get(), loaded.get()) {
        (None, _) => empty("There is no diff: it has not been applied to the best tree."),
        (Some(patch), Some((of, Ok(diff)))) if of == patch => pages(format!("wins/{id}"), diff, findings.get()),
        (Some(patch), Some((of, Err(error)))) if of == patch => alert(Some(error)),
        (Some(_), _) => {
            view! { <p class="empty loading"><a href=format!("wins/{id}")>"Show the diff"</a></p> }.into_any()
        }
    };

    let (whole, place) = (format!("#{id}"), RwSignal::new(None::<String>));
    let choose_line = move |click: MouseEvent| {
        let above = |selector| event_target::<web_sys::Element>(&click).closest(selector).ok().flatten();
        let (line, pane) = (above("[data-line]")?, above(".stack")?);
        let (path, number) = (above("[data-path]")?.get_attribute("data-path")?, line.get_attribute("data-line")?);
        let last = pane.query_selector("[aria-current]").ok()?;
        last.as_ref().map(|last| last.remove_attribute("aria-current"));
        if last.as_ref() == Some(&line) {
            return place.try_set(None);
        }
        line.set_attribute("aria-current", "true").ok();
        let side = if line.class_name() == "removed" { ", as it was" } else { "" };
        place.try_set(Some(format!("#{id}, {path}:{number}{side}")))
    };
    view! {
        <div class="stack">
            <section class="card diff" on:click=move |click| drop(choose_line(click))>{content}</section>
            <section class="card" class:pinned=move || place.with(Option::is_some)>
                {message_form(lane, Signal::derive(move || place.get().unwrap_or(whole.clone())))}
                <p class="hint soft">"Click a line of the diff to comment on it, and again to let go."</p>
            </section>
        </div>
    }
    .into_any()
}

/// `address` is the page that shows this change, such as `wins/3`.
pub fn pages(address: String, first: Diff, findings: Vec<ReviewFinding>) -> AnyView {
    let is_placed = |finding: &&ReviewFinding| {
        first.files.iter().any(|file| file.lines.iter().any(|line| is_on(finding, &file.path, line)))
    };
    let unplaced = findings.iter().filter(|finding| !is_placed(finding)).map(finding).collect_view();
    let list = file_list(&address, &first);
    let address = StoredValue::new(address);
    let (files, next, error) = (RwSignal::new(first.files), RwSignal::new(first.next), RwSignal::new(None));
    let link =
        move |DiffPlace { file, line }, part: &str| format!("{}{part}?file={file}&line={line}", address.get_value());
    let more = move |place: DiffPlace| {
        let load = move |click: MouseEvent| {
            click.prevent_default();
            browser::get(format!("api/v1/{}", link(place, "/diff")), move |page: Result<Diff, String>| {
                error.try_set(page.as_ref().err().cloned());
                if let Some(page) = page.ok().filter(|_| next.try_get_untracked() == Some(Some(place))) {
                    files.update(|files| files.extend(page.files));
                    next.set(page.next);
                }
            });
        };
        view! { <p class="empty"><a class="button" href=link(place, "") on:click=load>"Show more of the diff"</a></p> }
    };
    let show_file =
        move |index: usize| files.with_untracked(|files| file(&address.get_value(), files[index].clone(), &findings));
    view! {
        {list} {unplaced}
        <For each=move || 0..files.with(Vec::len) key=|index| *index children=show_file />
        {move || alert(error.get())}
        {move || next.get().map(more)}
    }
    .into_any()
}

fn anchor(address: &str, file: usize) -> String {
    format!("{}-{file}", address.replace('/', "-"))
}

fn file_list(address: &str, Diff { listed, file_count, files, .. }: &Diff) -> AnyView {
    let entry = |(index, path): (usize, &String)| {
        let link = match files.iter().any(|file| file.start == DiffPlace { file: index, line: 0 }) {
            true => format!("{address}#{}", anchor(address, index)),
            false => format!("{address}?file={index}"),
        };
        view! { <li><a href=link>{path.clone()}</a></li> }
    };
    let unlisted = (*file_count > listed.len())
        .then(|| view! { <li class="soft">{format!("and {} more", file_count - listed.len())}</li> });
    let list = || {
        view! {
            <details class="files" open={*file_count <= SHORT_LIST}>
                <summary>{show::count(*file_count, "file")}</summary>
                <ul>{listed.iter().enumerate().map(entry).collect_view()} {unlisted}</ul>
            </details>
        }
    };
    (*file_count > 1).then(list).into_any()
}

fn is_on(finding: &ReviewFinding, path: &str, line: &DiffLine) -> bool {
    line.kind != LineKind::Removed
        && finding.line.is_some()
        && (finding.file.as_str(), finding.line) == (path, line.number)
}

fn finding(finding: &ReviewFinding) -> AnyView {
    view! { <p class=format!("finding {}", finding.severity.word())>{finding.to_string()}</p> }.into_any()
}

fn file(address: &str, FileDiff { start, path, note, lines }: FileDiff, findings: &[ReviewFinding]) -> AnyView {
    let has_lines = !lines.is_empty();
    let with_findings = |it: DiffLine| {
        let here: Vec<_> = findings.iter().filter(|found| is_on(found, &path, &it)).map(finding).collect();
        [line(it)].into_iter().chain(here)
    };
    let lines = lines.into_iter().flat_map(with_findings).collect_view();
    view! {
        <details open=has_lines data-path=path.clone() id=(start.line == 0).then(|| anchor(address, start.file))>
            <summary><b>{path.clone()}</b> " " <span class="soft">{if start.line == 0 { note } else { "continued".into() }}</span></summary>
            <div class="lines">{lines}</div>
        </details>
    }
    .into_any()
}

pub fn line(DiffLine { kind, number, pieces }: DiffLine) -> AnyView {
    let class = match kind {
        LineKind::Hunk => "hunk",
        LineKind::Same => "same",
        LineKind::Added => "added",
        LineKind::Removed => "removed",
    };
    let piece = |(class, text): (String, String)| match class.is_empty() {
        true => text.into_any(),
        false => view! { <span class=class>{text}</span> }.into_any(),
    };
    view! { <div class=class data-line=number>{pieces.into_iter().map(piece).collect_view()}</div> }.into_any()
}
