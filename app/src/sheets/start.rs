//! The three steps from a repository to a working team.

use conclave_protocol::{Agent, Budget, Check, CheckResult, Choice, Form, Seat, Trial, TrialStep, show};
use leptos::prelude::*;

use super::fields::*;
use crate::live::Live;
use crate::parts::dean::ask_box;
use crate::parts::evidence::checks;

pub struct StartSheet {
    pub repository: String,
    pub form: Form,
    pub agents: Vec<Agent>,
    /// What the repository suggests.
    pub setups: Vec<String>,
    pub gates: Vec<String>,
    pub benchmarks: Vec<String>,
}

pub struct TeamSheet {
    pub form: Form,
    /// The chosen number, as the trial gave it.
    pub value: Option<f64>,
    /// The Cardinals that conclave.toml has already.
    pub seats: Vec<Seat>,
    pub agents: Vec<Agent>,
    pub budget: Budget,
}

fn steps(present: usize) -> AnyView {
    let step = |(index, (address, name)): (usize, (&'static str, &'static str))| {
        let link = (index < present).then_some(address);
        view! { <li aria-current=(index == present).then_some("step")><a href=link>{name}</a></li> }
    };
    let all = [("start", "The goal"), ("trial", "The number"), ("team", "The team")];
    view! { <ol class="steps">{all.into_iter().enumerate().map(step).collect_view()}</ol> }.into_any()
}

fn readiness(agent: &Agent) -> String {
    match agent.is_installed {
        true => agent.payment.clone().unwrap_or_else(|lack| lack),
        false => format!("`{}` is not installed", agent.runner),
    }
}

pub fn commands(live: Live, StartSheet { repository, form, agents, setups, gates, benchmarks }: StartSheet) -> AnyView {
    let others = |key: &str, found: Vec<String>| {
        let others: Vec<_> = found
            .into_iter()
            .filter(|it| !form.get(key).contains(it))
            .map(|it| view! { " " <code>{it}</code> })
            .collect();
        (!others.is_empty()).then(|| view! { <p class="hint soft">"Also found:" {others}</p> })
    };
    let found = |agent: &Agent| {
        Check::new(
            agent.label,
            if agent.is_ready() { CheckResult::Passed } else { CheckResult::NotRun },
            readiness(agent),
        )
    };
    let found: Vec<_> = agents.iter().filter(|agent| agent.is_installed).map(found).collect();
    let none = found.is_empty().then(|| view! {
        <p class="banner warn">"None is installed. Install Claude Code, Codex, Gemini CLI, opencode or Aider, or name a command of your own in the last step."</p>
    });
    view! {
        <form method="post" action="start" class="sheet narrow">
            {steps(0)}
            {heading("What should get better?", format!("In {repository}. Your answers are kept there, as conclave.toml."))}
            {preamble(&form)}
            <section class="card">
                {prose(&form, "conclave.goal", "Goal", "Make search twice as fast", "")}
                {code(&form, "measure.command", "Benchmark", "python3 bench.py", "A command that prints the number, or that should take less time. Without one, wins are not measured.")}
                {others("measure.command", benchmarks)}
                {code(&form, "verify.gates", "Gates", "npm test", "Commands that must keep passing, one a line. A change that fails one is refuted.")}
                {others("verify.gates", gates)}
                {code(&form, "verify.setup", "Setup", "npm ci", "Runs once in each clean checkout. Build here, so that building is not timed.")}
                {others("verify.setup", setups)}
            </section>
            <div class="actions"><button class="go grow">"Try them"</button></div>
            <p class="soft">"They run once, in a sandbox, on what you have committed. That spends nothing."</p>
        </form>
        <section class="card narrow">
            <h2>"Or have it planned"</h2>
            {ask_box(live)}
            <p class="soft">"The Dean is an agent. It reads the repository, writes a benchmark if there is none, and proposes a plan for you to accept."</p>
        </section>
        <section class="card narrow"><h2>"Coding agents on this machine"</h2>{checks(found)} {none}</section>
    }
    .into_any()
}

/// Each number that can be chosen is a button.
fn output(text: &str, choices: &[Choice]) -> AnyView {
    let (mut parts, mut shown) = (Vec::new(), 0);
    let plain = |text: &str| (!text.is_empty()).then(|| show::inert(text)).into_any();
    for Choice { range, pattern, .. } in choices {
        parts.push(plain(&text[shown..range.start]));
        parts.push(
            view! { <button name="pattern" value=pattern.clone()>{text[range.clone()].to_owned()}</button> }.into_any(),
        );
        shown = range.end;
    }
    parts.push(plain(text[shown..].trim_end()));
    view! { <pre tabindex="0" class="from-end"><span>{parts}</span></pre> }.into_any()
}

pub fn trial(Trial { steps: all, choices, is_over, .. }: Trial, is_measured: bool) -> AnyView {
    let has_failed = all.iter().any(|step| matches!(step.result, Some(Err(_))));
    let running = all.iter().position(|step| step.result.is_none()).filter(|_| !is_over);
    let step = |(index, TrialStep { name, command, output: text, result }): (usize, &TrialStep)| {
        let (class, state) = match result {
            Some(Ok(seconds)) => ("good", format!("✓ {} s", show::number(*seconds))),
            Some(Err(cause)) => ("bad", format!("✗ {cause}")),
            None if running == Some(index) => ("soft", "running…".into()),
            None => ("soft", "not run".into()),
        };
        view! {
            <section class="card trial">
                <div class="row"><h2>{*name}</h2><span class=class>{state}</span></div>
                <code>{command.clone()}</code>
                {(!text.is_empty()).then(|| output(text, if index + 1 == all.len() { &choices } else { &[] }))}
                {(running == Some(index)).then(|| view! { <progress aria-label="Running" /> })}
            </section>
        }
    };
    let (title, about, onward) = match () {
        () if !is_over => ("Trying your commands", "Their output shows as it comes.", ().into_any()),
        () if has_failed => {
            ("A command failed", "It has to pass on your code as it is, before any agent starts.", ().into_any())
        }
        () if !is_measured => (
            "The commands pass",
            "With no benchmark, wins are checked but not measured.",
            view! { <a class="button grow" href="team">"Go on"</a> }.into_any(),
        ),
        () => {
            let time =
                view! { <button name="pattern" value="" class="grow">"Time the whole command"</button> }.into_any();
            match choices.is_empty() {
                true => (
                    "It printed no number that can be told apart",
                    "Time it from outside, or have it print a line such as time=12.5.",
                    time,
                ),
                false => (
                    "Click the number that should get better",
                    "It is in the benchmark's output. Or time the command from outside.",
                    time,
                ),
            }
        }
    };
    view! {
        <form method="post" action="trial" class="sheet narrow">
            {steps(1)} {heading(title, about)}
            {all.iter().enumerate().map(step).collect_view()}
            <div class="actions">{onward} <a class="button" href="start">"Change the commands"</a></div>
        </form>
    }
    .into_any()
}

pub fn team(TeamSheet { form, value, seats, agents, budget }: TeamSheet) -> AnyView {
    let is_in_seconds = form.get("measure.pattern").is_empty() && form.get("measure.unit").is_empty();
    let unit = if is_in_seconds { "s" } else { form.get("measure.unit") };
    let number = (!form.get("measure.command").is_empty()).then(|| view! {
        <section class="card">
            <h2>"The number"</h2>
            {value.map(|value| view! { <div class="big">{format!("{} {unit}", show::number(value))} " " <small>"in one run"</small></div> })}
            {finish_line(&form)}
        </section>
    });
    let radio = |value: String, label: &'static str, about: String| {
        let is_chosen = form.get("agent") == value || value == "custom" && !agents[0].is_installed;
        view! { <label class="tick"><input type="radio" name="agent" value=value checked=is_chosen /><span>{label} " " <span class="soft">{about}</span></span></label> }
    };
    let installed = agents.iter().enumerate().filter(|(_, agent)| agent.is_installed);
    let who = match seats.is_empty() {
        true => view! {
            <div role="radiogroup" aria-label="Agent">
                {installed.map(|(index, agent)| radio(index.to_string(), agent.label, readiness(agent))).collect_view()}
                {radio("custom".into(), "A command of my own", String::new())}
            </div>
            <div class="if-custom">{code(&form, "command", "The agent's command", "my-agent {prompt}", "Without {prompt}, it gets its brief on standard input.")}</div>
            {short(&form, "model", "Model", "its default")}
            {code(&form, "lanes", "Lanes", "query: Query planning in src/search/", "One agent, called a Cardinal, works in each. One a line: a name and, after a colon, what it works on.")}
        }
        .into_any(),
        false => super::seats::list("cardinals", seats),
    };
    view! {
        <form method="post" action="team" class="sheet narrow">
            {steps(2)} {heading("Who works, and for how much?", form.get("conclave.goal"))} {preamble(&form)}
            {number}
            <section class="card"><h2>"The team"</h2>{who} {caps(&form, budget)}</section>
            <div class="actions">
                <button class="go grow">"Start the team"</button>
                <button name="only_check">"Only measure the baseline"</button>
            </div>
        </form>
    }
    .into_any()
}
