//! A Devil's idea: where it stands, or the buttons that send it to a lane.

use conclave_protocol::{Idea, IdeaState, Pause, Phase};
use leptos::prelude::*;

use super::controls::{Look, button, form};
use crate::live::Live;

/// With more lanes than this, a menu takes the place of their buttons.
const MOST_BUTTONS: usize = 5;

/// An old idea is not in the snapshot, and stays as it was loaded.
pub fn idea(live: Live, loaded: Idea) -> AnyView {
    let Idea { id, title, text, devil, run, .. } = loaded.clone();
    let idea = live.select(move |snapshot| snapshot.ideas.iter().find(|idea| idea.id == id).unwrap_or(&loaded).clone());
    let lanes = live.select(move |snapshot| {
        let may_send = snapshot.run.id == run
            && snapshot.run.phase != Phase::Ended
            && idea.with(|idea| idea.state == IdeaState::Untried);
        let seated = snapshot.lanes.iter().filter(|lane| may_send && lane.pause != Some(Pause::Removed));
        seated.map(|lane| lane.name.clone()).collect::<Vec<_>>()
    });
    let standing = move || {
        let Idea { lane, win, outcome, .. } = idea.get();
        view! {
            {lane.map(|lane| format!(", sent to {lane}. "))} {outcome} " "
            {win.map(|win| view! { <a href=format!("wins/{win}")>"Evidence"</a> })}
        }
    };
    let send = move || match lanes.get() {
        lanes if lanes.len() > MOST_BUTTONS => {
            let options = lanes.into_iter().map(|lane| view! { <option>{lane}</option> }).collect_view();
            let fields = view! { <select name="lane" aria-label="Lane">{options}</select> <button>"Send"</button> };
            form("send_idea", vec![("idea", id.to_string())], "inline", fields.into_any())
        }
        lanes => {
            let to = |lane: String| {
                button(
                    format!("Send to {lane}"),
                    Look::Small,
                    "send_idea",
                    vec![("idea", id.to_string()), ("lane", lane)],
                )
            };
            lanes.into_iter().map(to).collect_view().into_any()
        }
    };
    let word = move || idea.with(|idea| idea.state.word());
    view! {
        <li data-idea=id.0>
            <span class=move || format!("tag {}", word())>{word}</span>
            <div>
                <details><summary>{title}</summary>{super::prose::prose(&text)}</details>
                <p class="soft">{format!("#{id} from {devil}")} {standing}</p>
                <div class="actions">{send}</div>
            </div>
        </li>
    }
    .into_any()
}
