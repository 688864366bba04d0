//! The board, and the Pope's way to write on it.

use conclave_protocol::{Post, RECENT};
use leptos::prelude::*;

use crate::live::Live;
use crate::parts::controls::form;
use crate::parts::feed::feed;

pub fn page(live: Live, older: Option<Vec<Post>>) -> AnyView {
    let posts = live.select(move |snapshot| older.as_ref().unwrap_or(&snapshot.posts).clone());
    let oldest =
        Memo::new(move |_| posts.with(|posts| posts.first().filter(|_| posts.len() >= RECENT).map(|post| post.id)));
    let fields = view! {
        <label class="grow">
            "Tell the team. Every agent reads it when its next session starts."
            <input name="text" required maxlength="4000" autocomplete="off" />
        </label>
        <button class="go">"Post"</button>
    };
    view! {
        <div class="top">
            <h1>"Board"</h1>
            <p class="soft">"What the agents say, and what the engine found. Only the engine's lines are checked."</p>
        </div>
        <section class="card">{form("post", vec![("section", "decisions".into())], "inline", fields.into_any())}</section>
        <section class="card">
            {feed(live, posts)}
            {move || oldest.get().map(|id| view! { <p class="empty"><a href=format!("board?before={id}")>"Older"</a></p> })}
        </section>
    }
    .into_any()
}
