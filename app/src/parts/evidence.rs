//! What the engine saw: its checks, and the raw runs.

use conclave_protocol::{Check, CheckResult, Comparison, show};
use leptos::prelude::*;

use super::chart::percent;

pub fn checks(checks: Vec<Check>) -> AnyView {
    let row = |Check { name, result, detail, output }| {
        let (class, meaning) = match result {
            CheckResult::Passed => ("good", "passed"),
            CheckResult::Flagged => ("warn", "look at this"),
            CheckResult::Failed => ("bad", "failed"),
            CheckResult::NotRun => ("soft", "not run"),
        };
        view! {
            <li>
                <span><span class=class role="img" aria-label=meaning>{result.mark()}</span> " " {name}</span>
                <span class="soft">{detail}</span>
                {(!output.is_empty()).then(|| view! { <details open={result == CheckResult::Failed}><summary class="soft">"Output"</summary><pre tabindex="0">{output}</pre></details> })}
            </li>
        }
    };
    view! { <ul class="checks">{checks.into_iter().map(row).collect_view()}</ul> }.into_any()
}

/// Every run of both sides, on one scale.
pub fn runs(comparison: &Comparison) -> AnyView {
    let before: Vec<_> = comparison.pairs.iter().map(|pair| pair.base).collect();
    let after: Vec<_> = comparison.pairs.iter().map(|pair| pair.candidate).collect();
    let all = || before.iter().chain(&after).copied();
    let (least, most) = (all().fold(f64::MAX, f64::min), all().fold(f64::MIN, f64::max));
    let strip = |name: &'static str, values: &[f64]| {
        let dot = |value: &f64| {
            let across = if most > least { (value - least) / (most - least) } else { 0.5 };
            view! { <circle cx=percent(across) cy="50%" r="4" /> }
        };
        let described =
            format!("{name}: {}", values.iter().map(|value| show::number(*value)).collect::<Vec<_>>().join(", "));
        view! {
            <span class="soft">{name}</span>
            <svg class=name role="img" aria-label=described>{values.iter().map(dot).collect_view()}</svg>
        }
    };
    let (left, right) = show::apart(least, most);
    view! {
        <div class="runs">
            {strip("before", &before)}
            {strip("after", &after)}
            <p class="soft"><span>{left}</span><span>{right}</span></p>
        </div>
    }
    .into_any()
}
