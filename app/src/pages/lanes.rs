//! All lanes, and one lane with its transcript.

use conclave_protocol::*;
use leptos::prelude::*;

use crate::live::Live;
use crate::parts::controls::{Look, button, empty, lane_field};
use crate::parts::lane_card::{lane_cards, lane_named, status};
use crate::parts::message::message_form;
use crate::parts::offers::offers;
use crate::parts::transcript::{search_form, transcript};
use crate::{LaneDetails, browser};

pub fn all(live: Live) -> AnyView {
    let is_running = live.select(|snapshot| snapshot.run.phase == Phase::Running);
    let has_none = live.select(|snapshot| snapshot.lanes.is_empty());
    let end = move || {
        view! {
            <details class="card">
                <summary>"End the run"</summary>
                <p class="soft">"Sessions stop now, with their work kept on their branches. Proved wins can still be merged."</p>
                <div class="actions">{button("End it now", Look::Plain, "end", vec![("now", "true".into())])}</div>
            </details>
        }
    };
    view! {
        <div class="top row">
            <div>
                <h1>"Lanes"</h1>
                <p class="soft">"In each lane one coding agent, a Cardinal, works on a branch of its own."</p>
            </div>
            <div class="actions"><a class="button" href="seat?role=cardinals">"Add a lane"</a></div>
        </div>
        {lane_cards(live)}
        {move || has_none.get().then(|| view! { <section class="card">{empty("There are none until a goal is checked.")}</section> })}
        {move || is_running.get().then(end)}
    }
    .into_any()
}

pub fn one(live: Live, details: LaneDetails) -> AnyView {
    let LaneDetails { name, shown, transcript: first, sessions, branch } = details;
    let lane = lane_named(live, name.clone());
    let session = Memo::new(move |_| lane.with(|lane| lane.session.as_ref().map(|session| session.id)));
    let show_session =
        move |id| transcript(id, if Some(id) == shown { first.clone() } else { TranscriptPage::default() }, true);
    let about = move || {
        lane.with(|it| {
            format!("{} · {} · {} · {}", lane_branch(&it.name), it.occupant(), it.spent.total, it.seat.billing)
        })
    };
    let unread = move || {
        let line = |message: Message| view! { <p class="soft">{format!("From {}, for session {}: {}", message.from, message.for_session, message.text)}</p> };
        lane.with(|lane| lane.messages.clone()).into_iter().map(line).collect_view()
    };
    let (branch, head) = (RwSignal::new(branch), Memo::new(move |_| lane.with(|lane| lane.head.clone())));
    Effect::new(move |has_run: Option<()>| {
        if (head.get(), has_run).1.is_some() {
            let path = lane.with_untracked(|lane| format!("api/v1/lanes/{}", lane.name));
            browser::get(path, move |fresh| drop(fresh.map(|fresh| branch.set(fresh))));
        }
    });
    let (own, edit) = (name.clone(), format!("seat?role=cardinals&name={name}"));
    let is_seated = Memo::new(move |_| lane.with(|lane| lane.pause != Some(Pause::Removed)));
    view! {
        <div class="top row">
            <div>
                <h1>{name.clone()}</h1>
                <p>{move || lane.with(|lane| lane.purpose.clone())}</p>
                <p class="soft">{status(live, lane)} " · " {about}</p>
            </div>
            <div class="actions">{controls(live, lane)} {move || is_seated.get().then(|| view! { <a class="button" href=edit.clone()>"Edit or retire"</a> })}</div>
        </div>
        <div class="split from-top">
            <section class="card">
                <div class="row"><h2>"Transcript"</h2>{move || session.get().map(|id| search_form(id, String::new()))}</div>
                <For each=move || session.get() key=|id| *id children=show_session />
                {move || session.get().is_none().then(|| empty("It has had no session yet."))}
            </section>
            <div class="stack">
                <section class="card">{message_form(name.clone(), Signal::default())} {unread}</section>
                <section class="card"><h2>"Offers"</h2>{offers(live, move |win| win.lane == own)}</section>
                {file("The Dean's plan for it".into(), Memo::new(move |_| lane.with(|it| it.plan.clone())), true)}
                {file(state_file(&name), Memo::new(move |_| branch.with(|it| it.state.clone())), true)}
                {file(notes_file(&name), Memo::new(move |_| branch.with(|it| it.notes.clone())), false)}
                <section class="card"><h2>"Commits"</h2>{move || commits(live, branch.get().commits)}</section>
                <section class="card"><h2>"Past sessions"</h2>{past_sessions(live, lane, sessions)}</section>
            </div>
        </div>
    }
    .into_any()
}

fn controls(live: Live, lane: Memo<Lane>) -> AnyView {
    let state = live.select(move |snapshot| {
        let (pause, works) = lane.with(|lane| (lane.pause, lane.running().is_some()));
        (snapshot.run.phase == Phase::Running && pause != Some(Pause::Removed)).then_some((pause.is_some(), works))
    });
    let buttons = move |(is_paused, works): (bool, bool)| {
        let lanes = || lane.with_untracked(|lane| lane_field(&lane.name));
        let (label, action) = if is_paused { ("Resume", "start") } else { ("Pause", "pause") };
        view! {
            {button(label, Look::Plain, action, vec![lanes()])}
            {works.then(|| button("Stop now", Look::Plain, "pause", vec![lanes(), ("now", "true".into())]))}
        }
    };
    (move || state.get().map(buttons)).into_any()
}

fn file(name: String, text: Memo<String>, is_open: bool) -> AnyView {
    view! {
        <details class="card" open=is_open hidden=move || text.with(String::is_empty)>
            <summary>{name}</summary>
            <pre tabindex="0">{move || show::inert(&text.get())}</pre>
        </details>
    }
    .into_any()
}

fn commits(live: Live, commits: Vec<Head>) -> AnyView {
    if commits.is_empty() {
        return empty("None of its own yet.");
    }
    let row = |Head { commit, subject, at, .. }| {
        view! { <li><a href=format!("commits/{commit}")>{show::inert(&subject)}</a><span class="soft">{move || live.ago(at)}</span></li> }
    };
    view! { <ul class="checks">{commits.into_iter().map(row).collect_view()}</ul> }.into_any()
}

pub fn commit(live: Live, Head { commit, subject, at, .. }: Head, diff: Diff) -> AnyView {
    view! {
        <div class="top">
            <h1>{show::inert(&subject)}</h1>
            <p class="soft">{format!("Commit {}, ", commit.short())} {move || live.ago(at)} ". An agent's own work, which nothing has proved."</p>
        </div>
        <section class="card diff">{crate::parts::diff::pages(format!("commits/{commit}"), diff, Vec::new())}</section>
    }
    .into_any()
}

fn past_sessions(live: Live, lane: Memo<Lane>, loaded: Vec<Session>) -> AnyView {
    let sessions = Memo::new(move |known: Option<&Vec<Session>>| {
        let mut sessions = known.unwrap_or(&loaded).clone();
        let ended = lane
            .with(|lane| lane.session.clone())
            .filter(|it| it.end.is_some() && sessions.iter().all(|known| known.id != it.id));
        sessions.splice(0..0, ended);
        sessions
    });
    let row = move |session: Session| {
        let outcome = session.end.as_ref().map(|end| {
            format!(
                "{} · {} · {}",
                end.outcome.describe(),
                show::duration(end.at.seconds_since(session.started_at)),
                session.spent
            )
        });
        view! {
            <li>
                <a href=format!("sessions/{}", session.id)>
                    {move || format!("{} at {}", session.number, live.clock(session.started_at, false))}
                </a>
                <span class="soft">{outcome}</span>
            </li>
        }
    };
    view! {
        <ul class="checks"><For each=move || sessions.get() key=|session| session.id children=row /></ul>
        {move || sessions.with(Vec::is_empty).then(|| empty("None yet."))}
    }
    .into_any()
}
