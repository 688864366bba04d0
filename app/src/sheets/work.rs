//! The plan of a batch, for its one approval, and the form that begins a plan in rounds.

use conclave_protocol::{BatchPlan, Form, PlannedPrd};
use leptos::prelude::*;

use super::fields::*;
use crate::parts::controls::{Fields, Look, alert, button};

pub fn batch(form: &Form, plan: Option<super::Approvable>) -> AnyView {
    view! {
        {heading("Build PRDs", "Nothing is spent, and none of their commands runs, until you approve the plan.")}
        {alert(form.error.clone())}
        <form method="get" action="batch" class="card inline">
            <div class="grow">{code(form, "paths", "PRDs, or folders of them, one a line", "docs/PRDs", "")}</div>
            <button>"Show the plan"</button>
        </form>
        {plan.map(|(plan, action, fields)| drawn(&plan, action, fields))}
    }
    .into_any()
}

fn prd(prd: &PlannedPrd) -> AnyView {
    let fact = |(name, lines): (&'static str, &[String])| {
        let is_warning = ["Protected", "Cannot be read"].contains(&name);
        let line = |line: &String| view! { <li>{line.clone()}</li> };
        view! { <dt class=if is_warning { "warn" } else { "soft" }>{name}</dt><dd><ul>{lines.iter().map(line).collect_view()}</ul></dd> }
    };
    view! { <li class="card"><h3>{prd.title.clone()}</h3><p class="soft">{prd.path.clone()}</p><dl>{prd.facts().map(fact).collect_view()}</dl></li> }.into_any()
}

fn drawn(plan: &BatchPlan, action: &'static str, fields: Fields) -> AnyView {
    let column = |(heading, prds): (&'static str, Vec<&PlannedPrd>)| view! { <section><h2>{heading}</h2><ol>{prds.into_iter().map(prd).collect_view()}</ol></section> };
    let skipped =
        plan.skipped.iter().map(|prd| (format!("Skipped {}", prd.path), prd.skipped.clone().unwrap_or_default()));
    let term = |(name, text)| view! { <li><span>{name}</span><span class="soft">{text}</span></li> };
    let label = format!("Approve, and build {}", conclave_protocol::show::count(plan.prds.len(), "PRD"));
    view! {
        <div class="plan">{plan.columns().map(column).collect_view()}</div>
        <section class="card ruling">
            <ul class="checks">{plan.terms.iter().cloned().chain(skipped).map(term).collect_view()}</ul>
            {(!plan.prds.is_empty()).then(|| view! { <div class="actions">{button(label, Look::Main, action, fields)}</div> })}
        </section>
    }
    .into_any()
}

pub fn rounds(form: &Form) -> AnyView {
    let modes = [
        ("full", "any that answers"),
        ("no-codex", "not Codex"),
        ("no-grok", "not Grok"),
        ("claude-only", "only Claude"),
    ];
    view! {
        <form method="post" action="rounds" class="sheet narrow">
            {heading("Build a plan in rounds", "Each round, a planner divides the next part among builders that work at once.")}
            {preamble(form)}
            <section class="card">
                {short(form, "profile.plan", "The plan's file", "docs/loop/GOALS.md")}
                <div class="fields">{choice(form, "mode", "Providers", &modes)} {short(form, "rounds", "Rounds", "no limit")}</div>
                {tick("local", "Push nothing, whatever the profile says", form.typed.contains_key("local"))}
            </section>
            <section class="card"><h2>"Profile, kept in conclave.toml"</h2>{code(form, "verify.gates", "Gates", "npm test", "One a line.")} {profile(form)}</section>
            <div class="actions"><button class="go grow">"Start"</button></div>
        </form>
    }
    .into_any()
}

pub fn profile(form: &Form) -> AnyView {
    view! {
        {code(form, "verify.security_critical", "Security-critical paths", "src/auth/", "One a line. A change there gets a second review.")}
        {code(form, "profile.ratchet", "No added line may match", "simply|seamless", "")}
        <div class="fields">
            {short(form, "profile.author", "Commits are by", "you, as git has it")}
            {choice(form, "delivery.via", "Deliver as", &[("merge", "a merge here"), ("branch", "branches"), ("pr", "pull requests")])}
        </div>
    }
    .into_any()
}
