//! The fields of the forms that write conclave.toml. Each is named after its key.

use conclave_protocol::{Budget, Cap, Form, Phase, Run, show};
use leptos::prelude::*;

use crate::parts::controls::alert;

pub fn heading(title: impl Into<String>, about: impl Into<String>) -> AnyView {
    view! { <div class="top"><h1>{title.into()}</h1><p class="soft">{about.into()}</p></div> }.into_any()
}

/// The error, and what the server needs to tell the changed fields from the others.
pub fn preamble(form: &Form) -> AnyView {
    let shown = serde_json::to_string(&form.shown).unwrap_or_default();
    view! { {alert(form.error.clone())} <input type="hidden" name="shown" value=shown /> }.into_any()
}

pub fn short(form: &Form, key: &'static str, label: &'static str, example: impl Into<String>) -> AnyView {
    view! { <label>{label} <input name=key value=form.get(key).to_owned() placeholder=example.into() autocapitalize="off" /></label> }.into_any()
}

pub fn prose(
    form: &Form,
    key: &'static str,
    label: &'static str,
    example: &'static str,
    hint: &'static str,
) -> AnyView {
    text_area(form, key, label, example, hint, "")
}

/// Even one command is a text area, since an input would drop the line ends of a longer one.
pub fn code(form: &Form, key: &'static str, label: &'static str, example: &'static str, hint: &'static str) -> AnyView {
    text_area(form, key, label, example, hint, "code")
}

fn text_area(
    form: &Form,
    key: &'static str,
    label: &'static str,
    example: &'static str,
    hint: &'static str,
    class: &'static str,
) -> AnyView {
    let text = form.get(key);
    // Leptos writes the children of a text area as they are.
    let escaped = html_escape::encode_text(text).into_owned();
    let is_code = !class.is_empty();
    view! {
        <label>
            {label}
            <textarea class=class name=key rows=text.lines().count().clamp(1, 40) placeholder=example required={key == "conclave.goal"}
                spellcheck=is_code.then_some("false") autocapitalize=is_code.then_some("off") inner_html=escaped />
        </label>
        {(!hint.is_empty()).then(|| view! { <p class="hint soft">{hint}</p> })}
    }
    .into_any()
}

/// Takes each value with its label. The first is the default, which a key that is not set stays at.
pub fn choice(form: &Form, key: &'static str, label: &'static str, options: &[(&str, &str)]) -> AnyView {
    let option = |(index, (value, label)): (usize, &(&str, &str))| {
        let value = if index == 0 && form.get(key).is_empty() { "" } else { value };
        view! { <option value=value.to_owned() selected={form.get(key) == value}>{label.to_string()}</option> }
    };
    view! { <label>{label} <select name=key>{options.iter().enumerate().map(option).collect_view()}</select></label> }
        .into_any()
}

pub fn tick(name: &'static str, label: &'static str, is_on: bool) -> AnyView {
    view! { <label class="tick"><input type="checkbox" name=name checked=is_on />{label}</label> }.into_any()
}

pub fn finish_line(form: &Form) -> AnyView {
    view! {
        <div class="fields">
            {choice(form, "measure.better", "Better is", &[("lower", "lower"), ("higher", "higher")])}
            {short(form, "measure.unit", "Unit", "ms")}
            {short(form, "measure.target", "Finish line", "none")}
        </div>
    }
    .into_any()
}

pub fn caps(form: &Form, budget: Budget) -> AnyView {
    let unless_set =
        |cap| show::number(Budget { in_words: budget.in_words, ..Budget::default() }.get(cap).unwrap_or_default());
    view! {
        <div class="fields">
            {short(form, "budget.usd", "Budget in dollars", unless_set(Cap::Usd))}
            {short(form, "budget.hours", "Time limit in hours", unless_set(Cap::Hours))}
        </div>
    }
    .into_any()
}

/// A run sends nothing to a provider that it did not start with, unless the Pope says so.
pub fn new_providers(run: &Run) -> AnyView {
    (run.phase == Phase::Running)
        .then(|| tick("new_providers", "Let this run use a provider that it did not start with", false))
        .into_any()
}
