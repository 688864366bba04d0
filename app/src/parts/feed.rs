//! Lines of the board, the latest first.

use conclave_protocol::Post;
use leptos::prelude::*;

use super::controls::empty;
use crate::live::Live;

pub fn feed(live: Live, posts: Memo<Vec<Post>>) -> AnyView {
    let row = move |Post { at, section, sender, text, win, is_withdrawn, .. }| {
        view! {
            <li class:withdrawn=is_withdrawn>
                <time class="soft">{move || live.clock(at, false)}</time>
                <span class="soft">{section.noun()}</span>
                <span>
                    <b>{sender}</b> " " {text} " " {is_withdrawn.then_some("(released)")}
                    {win.map(|win| view! { <a href=format!("wins/{win}")>"Evidence"</a> })}
                </span>
            </li>
        }
    };
    view! {
        <ul class="feed"><For each=move || posts.get().into_iter().rev() key=|post| (post.id, post.is_withdrawn) children=row /></ul>
        {move || posts.with(Vec::is_empty).then(|| empty("Nothing has been posted yet."))}
    }
    .into_any()
}
