//! What is around every page: the header, warnings and errors.

use conclave_protocol::{Lane, Pause, Phase};
use leptos::prelude::*;

use crate::Place;
use crate::live::{Link, Live};
use crate::parts::controls::{Look, button};

/// Each with its address, and the key that leads there after `g`. A phone shows the first four.
const TABS: [(&str, &str, char); 12] = [
    ("Overview", "./", 'o'),
    ("Rulings", "rulings", 'r'),
    ("Lanes", "lanes", 'l'),
    ("Dean", "dean", 'e'),
    ("Work", "work", 'w'),
    ("Board", "board", 'b'),
    ("Devils", "devils", 'd'),
    ("Ideas", "ideas", 'i'),
    ("Cost", "cost", 'c'),
    ("Runs", "runs", 'u'),
    ("Settings", "settings", 's'),
    ("Phone", "phone", 'p'),
];
const KEYS: [(&str, &str); 7] = [
    ("j, k", "The next or the last ruling"),
    ("m, then Enter", "Merge it"),
    ("x", "Reject it"),
    ("a, then Enter", "Merge all"),
    ("/", "Search"),
    (
        "g, then a letter",
        "Go to Overview, Rulings, Lanes, Board and so on, by the first letter; e for the Dean, u for Runs",
    ),
    ("?", "This list"),
];

pub fn shell(live: Live, place: &Place, controls: AnyView, content: AnyView) -> AnyView {
    let key = |(keys, meaning)| view! { <li><kbd>{keys}</kbd><span>{meaning}</span></li> };
    view! {
        <header>
            <a class="brand" href="./">"Conclave"</a>
            {place.tab.map(|tab| navigation(live, tab))}
            {controls}
        </header>
        <main>{place.tab.map(|_| warnings(live))} {content} {toast(live)}</main>
        {place.tab.map(|_| view! {
            <footer>
                <button class="bare soft" popovertarget="keys" data-key="?">"Keyboard shortcuts"</button>
                <ul id="keys" class="card" popover="auto">{KEYS.map(key).collect_view()}</ul>
            </footer>
        })}
    }
    .into_any()
}

fn navigation(live: Live, current: &str) -> AnyView {
    let waiting = live.select(|snapshot| snapshot.rulings().len());
    let link = |&(name, address, key): &(&'static str, &'static str, char)| {
        let count = move || {
            (name == "Rulings" && waiting.get() > 0).then(|| view! { <span class="count">{waiting.get()}</span> })
        };
        view! { <a href=address aria-current=(name == current).then_some("page") data-key=format!("g {key}")>{name} {count}</a> }
    };
    let (first, more) = TABS.split_at(4);
    view! {
        <nav>
            {first.iter().map(link).collect_view()}
            <details class="more"><summary>"More"</summary></details>
            <div>{more.iter().map(link).collect_view()}</div>
        </nav>
    }
    .into_any()
}

pub fn live_controls(live: Live) -> AnyView {
    view! { {link_state(live)} {run_control(live)} }.into_any()
}

fn link_state(live: Live) -> AnyView {
    let state = Memo::new(move |_| match live.link.get() {
        Link::Connecting => ("link soft", "○ Connecting"),
        Link::Live => ("link good", "● Live"),
        Link::Offline => ("link warn", "○ Offline"),
        Link::Unavailable => ("link soft", "Live updates are off"),
    });
    view! { <span role="status" class=move || state.get().0>{move || state.get().1}</span> }.into_any()
}

fn run_control(live: Live) -> AnyView {
    let offer = live.select(|snapshot| {
        let works = |lane: &Lane| lane.pause.is_none();
        let is_on = snapshot.run.phase == Phase::Running && snapshot.run.halt.is_none();
        is_on.then(|| {
            if snapshot.lanes.iter().any(works) || snapshot.run.work.is_some() && !snapshot.run.is_paused {
                ("Pause all", "pause")
            } else {
                ("Resume all", "start")
            }
        })
    });
    (move || offer.get().map(|(label, action)| button(label, Look::Small, action, vec![]))).into_any()
}

fn warnings(live: Live) -> AnyView {
    let is_scripted =
        live.select(|it| it.lanes.iter().any(|lane| lane.is_scripted() && lane.pause != Some(Pause::Removed)));
    let notices = live.select(|snapshot| {
        let run = &snapshot.run;
        let nearly = run.warned.iter().filter(|_| run.phase == Phase::Running && run.halt.is_none());
        let nearly = nearly
            .filter_map(|cap| Some(format!("Over 80% of the budget of {} is used.", cap.show(run.budget.get(*cap)?))));
        run.warnings().chain(nearly).collect::<Vec<_>>()
    });
    let scripted = "These agents are scripted, not models. The engine and every figure are real.";
    view! {
        {move || live.offline_since().map(|since| view! {
            <p class="banner warn offline">{format!("The server cannot be reached. This is how things stood at {}. Trying again…", live.clock(since, false))}</p>
        })}
        {move || is_scripted.get().then(|| view! { <p class="banner">{scripted}</p> })}
        {move || notices.get().into_iter().map(|text| view! { <p class="banner warn keep-lines">{text}</p> }).collect_view()}
    }
    .into_any()
}

fn toast(live: Live) -> AnyView {
    let message = move |text| {
        view! {
            <div class="toast" role="alert">
                <p class="keep-lines">{text}</p>
                <button class="small" on:click=move |_| live.error.set(None)>"Dismiss"</button>
            </div>
        }
    };
    (move || live.error.get().map(message)).into_any()
}
