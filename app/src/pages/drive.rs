//! A deliberation: its answers side by side, its findings, and the code that came of it.

use conclave_protocol::*;
use leptos::prelude::*;

use crate::browser;
use crate::live::Live;
use crate::parts::answer::column;
use crate::parts::controls::{Look, alert, button, form};
use crate::parts::win_card::{DiffIs, win_card};

pub fn page(live: Live, chosen: Option<Drive>, past: Vec<(DriveId, String)>, seats: String) -> AnyView {
    let drive = live.select(move |snapshot| {
        let latest =
            snapshot.drive.as_ref().filter(|latest| chosen.as_ref().is_none_or(|chosen| chosen.id == latest.id));
        latest.or(chosen.as_ref()).cloned().unwrap_or_default()
    });
    let is_busy = live.select(|snapshot| snapshot.drive.as_ref().is_some_and(|drive| drive.end.is_none()));
    let field = |label: &'static str, name: &'static str, value: &'static str| view! { <label>{label} <input name=name value=value autocapitalize="off" /></label> };
    let fields = view! {
        <label>"Topic" <textarea name="topic" rows="2" required placeholder="Add export to CSV" /></label>
        <div class="fields">
            {field("Alpha", "alpha", "")} {field("Peers", "peers", "")}
            {field("Research rounds", "research_rounds", "2")} {field("Plan rounds", "plan_rounds", "2")} {field("Execute rounds", "execute_rounds", "1")}
        </div>
        <p class="hint soft">{seats} " A stage with 0 rounds is left out."</p>
        <div class="actions"><button class="go">"Deliberate"</button></div>
    };
    let earlier = past.into_iter().map(|(id, topic)| view! { <li><a href=format!("drive?id={id}")>{topic}</a></li> });
    view! {
        <div class="top"><h1>"Deliberation"</h1><p class="soft">"Alpha and its peers answer cold. Then the peers review alpha, and alpha revises."</p></div>
        {crate::parts::asks::asks(live)}
        <For each=move || Some(drive.with(|drive| drive.id)).filter(|id| id.0 > 0) key=|id| *id children=move |id| one(live, id, drive) />
        <section class="card" hidden=is_busy>{form("drive", vec![], "", fields.into_any())}</section>
        <ul class="checks">{earlier.collect_view()}</ul>
    }
    .into_any()
}

fn one(live: Live, id: DriveId, shown: Memo<Drive>) -> AnyView {
    // It is asked once more as it gives way to the next.
    let drive = Memo::new(move |last: Option<&Drive>| {
        Some(shown.get()).filter(|it| it.id == id).or(last.cloned()).unwrap_or_default()
    });
    let state = Memo::new(move |_| drive.with(|it| (it.end.clone(), it.gate.is_some(), it.sealed_plan())));
    let is_latest = live.select(move |snapshot| snapshot.drive.as_ref().is_some_and(|latest| latest.id == id));
    let controls = move || {
        let small = |label, action, fields| button(label, Look::Small, action, fields);
        let (end, is_held, plan) = state.get();
        let mut buttons = match &end {
            None if is_held => vec![small("Stop", "stop_drive", vec![])],
            None => vec![small("Wait for me", "hold_drive", vec![]), small("Stop", "stop_drive", vec![])],
            Some(Err(_)) => vec![small("Resume", "resume_drive", vec![])],
            Some(Ok(_)) => vec![],
        };
        if let Some(plan) = plan.filter(|_| {
            end.is_some() && live.snapshot.with(|it| it.run.started_at.is_none() || it.run.ended_at.is_some())
        }) {
            buttons.push(small(
                "Make the plan a goal's lanes",
                "ask_dean",
                vec![("text", format!("Plan a run from {plan}"))],
            ));
            buttons.push(small("Build the plan in rounds", "rounds", vec![("plan", plan)]));
        }
        let failure = end.and_then(Result::err).map(|cause| format!("It has failed: {cause}"));
        view! { {alert(failure)} <div class="actions">{is_latest.get().then_some(buttons)}</div> }
    };
    let prefix = drive.with_untracked(Drive::lane_prefix);
    let wins = live.select(move |snapshot| {
        let lanes = snapshot.lanes.iter().filter(|lane| lane.name.starts_with(&prefix));
        lanes.filter_map(|lane| Some(snapshot.wins.iter().rfind(|win| win.lane == lane.name)?.id)).collect::<Vec<_>>()
    });
    let card = move |id| win_card(live, live.select(move |it| it.win(id).cloned().unwrap_or_default()), DiffIs::Linked);
    let debates = (0..drive.with_untracked(|it| it.debates.len()))
        .rev()
        .map(|index| debate(id, Memo::new(move |_| drive.with(|it| it.debates[index].clone()))));
    view! {
        <section class="card">
            <h2>"Topic"</h2>
            <h3>{move || drive.with(|it| it.topic.clone())}</h3>
            <p class="soft">{move || drive.with(|it| format!("{} so far, in {}. {}", it.spent, it.folder, it.end.clone().and_then(Result::ok).map(|how| format!("Done: {how}")).unwrap_or_default()))}</p>
            {move || drive.with(|it| it.notes.iter().map(|note| view! { <p class="keep-lines">{format!("You said: {note}")}</p> }).collect_view())}
            {controls}
        </section>
        <div class="answers"><For each=move || wins.get() key=|id| *id children=card /></div>
        {debates.collect_view()}
    }
    .into_any()
}

fn debate(id: DriveId, debate: Memo<Debate>) -> AnyView {
    let count = Memo::new(move |_| debate.with(|it| it.exchanges.len()));
    let finding = |(number, it): (usize, &Objection)| {
        let about =
            format!("F{number} · {} · by {} on version {}. {}", it.severity.word(), it.peer, it.version, it.reply);
        view! { <li><span class=format!("tag {}", it.standing())>{it.standing()}</span><div><p>{it.text.clone()}</p><p class="soft">{about}</p></div></li> }
    };
    view! {
        <section class="stack debate" hidden=move || count.get() == 0>
            <h2>{move || debate.with(|it| it.matter.word())}</h2>
            <p>{move || debate.with(|it| it.ending.as_ref().map(|why| format!("It ended, as {why}.")))}</p>
            <ul class="card offers" hidden=move || debate.with(|it| it.objections.is_empty())>
                {move || debate.with(|it| (1..).zip(&it.objections).map(finding).collect_view())}
            </ul>
            <For each=move || (0..count.get()).rev() key=|index| *index children=move |index| exchange(id, debate, index) />
        </section>
    }
    .into_any()
}

fn exchange(id: DriveId, debate: Memo<Debate>, index: usize) -> AnyView {
    let exchange = Memo::new(move |_| debate.with(|it| it.exchanges[index].clone()));
    let matter = debate.with_untracked(|it| it.matter.word());
    let answer = move |place: usize| {
        let (excerpt, whole) = (Memo::new(move |_| exchange.with(|it| it.answers[place].clone())), RwSignal::new(None));
        Effect::new(move || {
            if matches!(excerpt.get().result, Some(Ok(_))) {
                browser::get(format!("api/v1/drives/{id}/{matter}/{index}/{place}"), move |text: Result<String, _>| {
                    drop(whole.try_set(text.ok()))
                });
            }
        });
        column(Memo::new(move |_| Answer { result: whole.get().map(Ok).or(excerpt.get().result), ..excerpt.get() }))
    };
    let diff = move || {
        exchange.with(|it| {
            it.likeness.map(|_| view! { <a href=format!("drive/{id}/{matter}/{}", it.version)>"What changed"</a> })
        })
    };
    // The last version and its reviews stay in view.
    let is_recent = Memo::new(move |_| index + 2 >= debate.with(|it| it.exchanges.len()));
    view! {
        <details open=is_recent>
            <summary>{move || exchange.with(Exchange::title)}</summary>
            <p>{diff}</p>
            <div class="answers">{(0..exchange.with_untracked(|it| it.answers.len())).map(answer).collect_view()}</div>
        </details>
    }
    .into_any()
}
