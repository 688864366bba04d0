//! The first page of a run: before it starts, the check of the base; afterwards, how it is going.

use conclave_protocol::{Phase, RECENT, Run, Snapshot, Usd, Win, WinState, show};
use leptos::prelude::*;

use crate::browser;
use crate::live::Live;
use crate::parts::controls::{Look, button, empty};
use crate::parts::win_card::{DiffIs, win_card};
use crate::parts::{asks, chart, dean, evidence, feed, figures, lane_card, since};

const BOARD_LINES: usize = 8;

pub fn page(live: Live) -> AnyView {
    let goal = live.select(|snapshot| snapshot.run.goal.clone());
    let (since, so_far) = (since::since_last_look(live), live.select(summary));
    let line = move || {
        since.get().filter(|_| live.snapshot.with(|it| it.run.phase == Phase::Running)).unwrap_or_else(|| so_far.get())
    };
    let has_started = live.select(|snapshot| snapshot.run.started_at.is_some());
    view! {
        <div class="top"><h1>{goal}</h1><p class="soft">{line}</p></div>
        {move || if has_started.get() { under_way(live) } else { before_the_start(live) }}
    }
    .into_any()
}

fn summary(snapshot: &Snapshot) -> String {
    let (wins, dead_ends) = since::totals(snapshot);
    let tally = format!("{} proved, {}", show::count(wins, "win"), show::count(dead_ends, "dead end"));
    match snapshot.run.phase {
        Phase::Running => format!("So far: {tally}."),
        Phase::Ended => format!("The run has ended: {tally}."),
        Phase::Empty | Phase::Planning | Phase::Checking | Phase::CheckFailed | Phase::Ready => {
            match snapshot.run.spent.total {
                Usd(0) => "Nothing has been spent.".into(),
                spent => format!("{spent} has been spent on planning."),
            }
        }
    }
}

fn before_the_start(live: Live) -> AnyView {
    let run = live.select(|snapshot| snapshot.run.clone());
    let seats = live.select(|Snapshot { run, lanes, .. }| {
        let all = lanes.iter().map(|lane| &lane.seat).chain(&run.dean).chain(&run.devils).chain(&run.reviewer);
        all.map(|seat| (seat.name.clone(), format!("{} · {}", seat.label(), seat.billing))).collect::<Vec<_>>()
    });
    let seat = |(name, seat)| view! { <li><b>{name}</b><span class="soft">{seat}</span></li> };
    view! {
        <div class="split">
            <section class="card">{move || check(run.get())}</section>
            <section class="card">
                <h2>"The team"</h2>
                <ul class="checks">{move || seats.get().into_iter().map(seat).collect_view()}</ul>
                <p class="soft">
                    {move || run.with(|run| format!("It stops at {}. ", run.budget.describe()))}
                    <a href="doctor">"Check that the agents are ready"</a>
                </p>
            </section>
        </div>
    }
    .into_any()
}

fn check(run: Run) -> AnyView {
    let edit = || view! { <a class="button" href="start">"Edit the goal"</a> };
    let baseline = run.baseline.clone().unwrap_or_default();
    match run.phase {
        Phase::Checking => view! {
            <h2>{format!("Checking {}", run.base_branch)}</h2>
            <p>"The gates and the measurement run once on a clean checkout, before any agent starts."</p>
            <progress aria-label="Checking" />
            <p class="soft">{run.activity.map(|activity| activity.text)}</p>
        }
        .into_any(),
        Phase::Ready if run.work.is_some() => asks::plan_waits(),
        Phase::Ready => {
            let value = run.metric.as_ref().zip(baseline.value).map(|(metric, value)| {
                view! { <div class="big">{metric.show(value)} " " <small>{format!("noise ±{}", show::percent(baseline.noise))}</small></div> }
            });
            view! {
                <h2>{format!("Baseline on {}", run.base_branch)}</h2>
                {value}
                <p class="soft">{format!("A proof will take about {}.", show::duration(baseline.proof_seconds.ceil()))}</p>
                {evidence::checks(baseline.checks)}
                <div class="actions">{button("Start the team", Look::Main, "start", vec![])} {edit()}</div>
            }
            .into_any()
        }
        Phase::Empty | Phase::Planning | Phase::CheckFailed | Phase::Running | Phase::Ended => view! {
            <h2>"Not ready to start"</h2>
            {evidence::checks(baseline.checks)}
            <div class="actions">{button("Check again", Look::Main, "check", vec![])} {edit()}</div>
        }
        .into_any(),
    }
}

fn under_way(live: Live) -> AnyView {
    let posts = live.select(|snapshot| snapshot.posts[snapshot.posts.len().saturating_sub(BOARD_LINES)..].to_vec());
    let older = RwSignal::new(Vec::new());
    Effect::new(move || {
        if live.snapshot.with_untracked(|snapshot| snapshot.wins.len() >= RECENT) {
            browser::get("api/v1/marks".into(), move |marks| drop(older.try_set(marks.unwrap_or_default())));
        }
    });
    view! {
        {asks::asks(live)}
        <div class="split">
            <section class="card progress" aria-label="Progress">{figures::figures(live)} {chart::charts(live, older)}</section>
            {next_win(live)}
        </div>
        {asks::questions(live)}
        {dean::proposals(live)}
        {super::dean::summary(live)}
        {super::work::stages(live)}
        <section><h2>"Lanes · one coding agent in each"</h2>{lane_card::lane_cards(live)}</section>
        <div class="split">
            <section class="card"><h2>"Board"</h2>{feed::feed(live, posts)}</section>
            {super::devils::summary(live)}
        </div>
    }
    .into_any()
}

/// The win that needs the Pope, or else the one that the engine is busy with.
fn next_win(live: Live) -> AnyView {
    let shown = live.select(|snapshot| {
        let in_state = |state| snapshot.wins.iter().find(|win| win.state == state).map(|win| win.id);
        let waiting = snapshot.rulings().into_iter().find_map(|ruling| ruling.win);
        waiting.or(in_state(WinState::Proved)).or(in_state(WinState::Checking))
    });
    // Keyed, so that a reason typed for one win never stands under another.
    let card = move |id| {
        win_card(live, live.select(move |it| it.win(id).cloned().unwrap_or_else(Win::default)), DiffIs::Linked)
    };
    let has_ended = live.select(|snapshot| snapshot.run.phase == Phase::Ended);
    let nothing = move || {
        let next = has_ended
            .get()
            .then(|| view! { <div class="actions"><a class="button" href="start">"Set a new goal"</a><a class="button" href="runs">"Get the report"</a></div> });
        let text = if next.is_some() {
            "Every win has had its ruling."
        } else {
            "When the engine has proved a win, it waits here for your ruling."
        };
        view! { <section class="card win"><h2>"No win waits"</h2>{empty(text)}{next}</section> }
    };
    view! {
        <For each=move || shown.get() key=|id| *id children=card />
        {move || shown.get().is_none().then(nothing)}
    }
    .into_any()
}
