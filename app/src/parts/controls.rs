//! Forms that send an action. Their fields are those of [`conclave_protocol::Action`].

use leptos::prelude::*;

pub type Fields = Vec<(&'static str, String)>;

#[derive(Clone, Copy)]
pub enum Look {
    Main,
    Plain,
    Small,
}

pub fn form(action: &'static str, fields: Fields, class: &'static str, inner: AnyView) -> AnyView {
    let hidden = [("action", action.to_owned())].into_iter().chain(fields);
    view! {
        <form method="post" action="act" class=class>
            {hidden.map(|(name, value)| view! { <input type="hidden" name=name value=value /> }).collect_view()}
            {inner}
        </form>
    }
    .into_any()
}

pub fn button(label: impl Into<String>, look: Look, action: &'static str, fields: Fields) -> AnyView {
    let (form_class, class) = match look {
        Look::Main => ("grow", "go"),
        Look::Plain => ("", ""),
        Look::Small => ("", "small"),
    };
    form(action, fields, form_class, view! { <button class=class>{label.into()}</button> }.into_any())
}

pub fn alert(error: Option<String>) -> AnyView {
    error.map(|text| view! { <p class="banner bad keep-lines" role="alert">{text}</p> }).into_any()
}

pub fn empty(text: &'static str) -> AnyView {
    view! { <p class="empty">{text}</p> }.into_any()
}

pub fn lane_field(lane: &str) -> (&'static str, String) {
    ("lanes", format!("[\"{lane}\"]"))
}
