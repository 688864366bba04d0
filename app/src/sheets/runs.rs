//! The runs that this repository has had.

use conclave_protocol::{Mark, Phase, Run, show};
use leptos::prelude::*;

use super::fields::heading;
use crate::live::Live;
use crate::parts::controls::empty;
use crate::parts::offers::{offer_row, offers};
use crate::parts::{chart, figures};

fn facts(live: Live, run: &Run) -> String {
    let (began, length) = (live.ago(run.started_at.unwrap_or_default()), run.elapsed_s(live.now.get_untracked()));
    format!("Run {} · began {began} · {} · {} · {}", run.id, show::duration(length), run.spent.total, run.result())
}

pub fn all(live: Live, runs: Vec<Run>) -> AnyView {
    let row = |run: &Run| {
        let state = if run.phase == Phase::Running { "running" } else { "ended" };
        offer_row((format!("runs/{}", run.id), state, run.goal.clone(), facts(live, run)))
    };
    let is_free = runs.first().is_none_or(|run| run.phase != Phase::Running);
    view! {
        <div class="row">
            {heading("Runs", "Each has one goal and one budget. The numbers are those of the base branch.")}
            {is_free.then(|| view! { <div class="actions"><a class="button" href="start">"Set a new goal"</a></div> })}
        </div>
        <section class="card">
            <ul class="offers">{runs.iter().map(row).collect_view()}</ul>
            {runs.is_empty().then(|| empty("None has been started yet."))}
        </section>
    }
    .into_any()
}

/// `past` holds that run, and not the present one.
pub fn one(past: Live, marks: Vec<Mark>) -> AnyView {
    let snapshot = past.snapshot.get_untracked();
    let report = |(ending, label)| view! { <a class="button" href=format!("api/v1/report.{ending}?run={}", snapshot.run.id) download>{label}</a> };
    let lane = |lane: &conclave_protocol::Lane| {
        let tally = [
            show::count(lane.wins as usize, "win"),
            show::count(lane.dead_ends as usize, "dead end"),
            lane.spent.total.to_string(),
        ];
        view! { <li><span><b>{lane.name.clone()}</b> " " {lane.seat.label()}</span><span class="soft">{tally.join(" · ")}</span></li> }
    };
    view! {
        <div class="top row">
            {heading(snapshot.run.goal.clone(), facts(past, &snapshot.run))}
            <div class="actions">{[("html", "Report as a page"), ("md", "As Markdown")].map(report).collect_view()}</div>
        </div>
        <div class="split from-top">
            {progress(past, marks)}
            <section class="card"><h2>"Lanes"</h2><ul class="checks">{snapshot.lanes.iter().map(lane).collect_view()}</ul></section>
        </div>
        <section class="card"><h2>"Its latest offers"</h2>{offers(past, |_| true)}</section>
    }
    .into_any()
}

pub fn progress(past: Live, marks: Vec<Mark>) -> AnyView {
    view! { <section class="card progress" aria-label="Progress">{figures::figures(past)} {chart::charts(past, RwSignal::new(marks))}</section> }.into_any()
}
