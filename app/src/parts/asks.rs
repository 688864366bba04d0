//! The cards that ask the Pope something other than a merge: the finish line, a cap, a login, a blocked lane,
//! a question.

use conclave_protocol::{Cap, Halt, LimitKind, Pause, Phase, Question, Snapshot, show};
use leptos::prelude::*;

use super::controls::{Look, button, form, lane_field};
use crate::live::Live;

#[derive(Clone, PartialEq, Eq, Hash)]
enum Ask {
    Finish(Halt),
    Plan,
    Gate(String),
    Cap(Cap, Option<String>),
    Login(String, LimitKind, String),
    Blocked(String),
    Question(Question),
}

fn open(snapshot: &Snapshot) -> Vec<Ask> {
    let run = &snapshot.run;
    let halt = run.halt.map(|halt| if let Halt::Cap(cap) = halt { Ask::Cap(cap, None) } else { Ask::Finish(halt) });
    let logins = run.limits.iter().filter(|(_, limit)| limit.until.is_none());
    let logins = logins.map(|(provider, limit)| Ask::Login(provider.clone(), limit.kind, limit.cause.clone()));
    let lanes = snapshot.lanes.iter().filter_map(|lane| match lane.pause? {
        Pause::Cap(cap) => Some(Ask::Cap(cap, Some(lane.name.clone()))),
        Pause::Blocked => Some(Ask::Blocked(lane.name.clone())),
        Pause::Pope | Pause::Idle | Pause::Failing | Pause::SessionLimit | Pause::Removed | Pause::Retired => None,
    });
    halt.into_iter()
        .chain((run.work.is_some() && run.phase == Phase::Ready).then_some(Ask::Plan))
        .chain(logins)
        .chain(lanes)
        .filter(|_| run.ended_at.is_none())
        .chain(snapshot.gate().map(|gate| Ask::Gate(format!("{} {}", gate.why, gate.text))))
        .collect()
}

/// What has stopped work, which comes before any win.
pub fn asks(live: Live) -> AnyView {
    cards(live, live.select(open))
}

/// A Cardinal carries on meanwhile, so these come after.
pub fn questions(live: Live) -> AnyView {
    cards(
        live,
        live.select(|Snapshot { run, .. }| {
            run.questions.iter().filter(|_| run.ended_at.is_none()).cloned().map(Ask::Question).collect()
        }),
    )
}

fn cards(live: Live, open: Memo<Vec<Ask>>) -> AnyView {
    view! { <For each=move || open.get() key=Ask::clone children=move |ask| card(live, ask) /> }.into_any()
}

fn card(live: Live, ask: Ask) -> AnyView {
    let stopped = || "The team has stopped, with its work kept.".to_owned();
    let (title, text, buttons) = match ask {
        Ask::Finish(halt) => (halt.describe().into(), stopped(), at_the_finish(live, halt)),
        Ask::Plan => return view! { <section class="card ruling">{plan_waits()}</section> }.into_any(),
        Ask::Cap(cap @ (Cap::DayUsd | Cap::DayHours), _) => {
            (cap.reached().into(), format!("{} It goes on at midnight UTC.", stopped()), raise(live, cap))
        }
        Ask::Cap(cap, None) => (cap.reached().into(), stopped(), raise(live, cap)),
        Ask::Cap(cap, Some(lane)) => {
            (cap.reached().into(), format!("{lane} has stopped, with its work kept."), raise(live, cap))
        }
        Ask::Login(provider, kind, cause) => (
            format!("{} by {provider}", kind.words()),
            format!(
                "{cause} Its seats wait, or have moved to their fallbacks. A new key needs a restart of the server."
            ),
            button("It is mended: try again", Look::Main, "retry", vec![("provider", provider)]),
        ),
        Ask::Question(Question { id, lane, text, options }) => {
            let question = || ("question", id.to_string());
            let choices = options
                .into_iter()
                .map(|option| button(option.clone(), Look::Plain, "answer", vec![question(), ("text", option)]));
            let own = view! { <input name="text" required aria-label="Your own answer" placeholder="Or in words" /> <button>"Answer"</button> };
            let buttons =
                view! { {choices.collect_view()} {form("answer", vec![question()], "inline", own.into_any())} };
            (format!("a question from {lane}"), text, buttons.into_any())
        }
        Ask::Gate(text) => {
            let fields = view! { <input name="text" aria-label="Words for alpha" placeholder="Any words for alpha" /> <button class="go">"Go on"</button> };
            let read = view! { <a class="button" href="drive">"Read it"</a> };
            (
                "a deliberation waits for you".into(),
                text,
                view! { {form("answer_gate", vec![], "inline", fields.into_any())} {read} }.into_any(),
            )
        }
        Ask::Blocked(lane) => (
            format!("the lane {lane} is blocked"),
            "Three reviews in a row have asked for changes. Tell it what to do on the board, or leave it stopped."
                .into(),
            button("Let it go on", Look::Main, "start", vec![lane_field(&lane)]),
        ),
    };
    view! {
        <section class="card ruling ask">
            <div><h2>{title}</h2><p class="soft">{text}</p></div>
            <div class="actions">{buttons}</div>
        </section>
    }
    .into_any()
}

fn at_the_finish(live: Live, halt: Halt) -> AnyView {
    let stack = live.select(move |snapshot| (snapshot.run.stack.clone(), live.seen_patches(snapshot.stack())));
    let finish = move || match stack.get() {
        (stack, Ok(patches)) => {
            let label = if stack.is_empty() {
                "End the run".into()
            } else {
                format!("Merge {} and end", show::count(stack.len(), "win"))
            };
            let top = stack.last().map(|top| ("top", top.to_string()));
            button(label, Look::Main, "finish", top.into_iter().chain([("patches", patches)]).collect())
        }
        (_, Err(changed)) => super::win_card::look_again(changed),
    };
    view! { {finish} {(halt == Halt::FinishLine).then(|| button("Keep going", Look::Plain, "keep_going", vec![]))} }
        .into_any()
}

/// Offers half as much again as has been used, which may be well past the cap.
fn raise(live: Live, cap: Cap) -> AnyView {
    let present = live.snapshot.with_untracked(|Snapshot { run, lanes, .. }| {
        let used = match cap {
            Cap::Usd => run.counted().dollars(),
            Cap::DayUsd => run.today.spent.total.dollars(),
            Cap::LaneUsd => lanes.iter().map(|lane| lane.spent.total).max().unwrap_or_default().dollars(),
            Cap::Hours => run.elapsed_s(live.now.get_untracked()) / 3600.0,
            Cap::DayHours | Cap::LaneHours => 0.0,
        };
        run.budget.get(cap).unwrap_or_default().max(used)
    });
    let fields = view! {
        <label>
            {if cap.is_money() { "New cap in dollars" } else { "New cap in hours" }}
            <input type="number" name=cap.key() min="0" step="any" required value=(present * 1.5).ceil() />
        </label>
        <button class="go">"Raise and go on"</button>
    };
    let end = matches!(cap, Cap::Usd | Cap::Hours).then(|| button("End the run", Look::Plain, "end", vec![]));
    view! { {form("set_budget", vec![], "inline", fields.into_any())} {end} }.into_any()
}

pub fn plan_waits() -> AnyView {
    view! { <h2>"A plan waits for you"</h2><div class="actions"><a class="button" href="batch">"Read it, and approve it"</a></div> }.into_any()
}
