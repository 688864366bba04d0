//! `.linchpin.toml`: flat `key = value` lines, whose values need no quotes.

use super::{Commission, Member, Via};

const ALIASES: [(&str, &str); 9] = [
    ("luna", "codex:gpt-5.6-luna"),
    ("sol", "codex:gpt-5.6-sol"),
    ("terra", "codex:gpt-5.6-terra"),
    ("astra", "codex:gpt-6-astra"),
    ("opus-5", "claude:claude-opus-5"),
    ("opus-4.8", "claude:claude-opus-4-8"),
    ("sonnet-5", "claude:claude-sonnet-5"),
    ("haiku-4.5", "claude:claude-haiku-4-5"),
    ("fable-5.1", "claude:claude-fable-5-1"),
];
const EFFORTS: [&str; 6] = ["", "low", "medium", "high", "xhigh", "max"];

/// Each line's number, key and value.
fn lines(text: &str) -> impl Iterator<Item = (usize, &str, &str)> {
    let each =
        text.trim_start_matches('\u{feff}').lines().map(|line| line.split('#').next().unwrap_or_default().trim());
    (1..).zip(each).filter(|(_, line)| !line.is_empty()).map(|(number, line)| {
        let (key, value) = line.split_once('=').unwrap_or((line, ""));
        (number, key.trim().trim_matches('"'), value.trim().trim_matches(['"', '\'']))
    })
}

/// `models` is `.linchpin-models.toml`. Returns whether its lanes must all be able to run at once.
pub fn apply(text: &str, models: &str, is_complex: bool, commission: &mut Commission) -> Result<bool, String> {
    let mut roles = [("worker", "luna", "max"), ("reviewer", "sol", "medium"), ("auditor", "astra", "medium")];
    let (mut execution, mut audit, mut names_auditor) = ("auto", "auto", false);
    let model = |alias: &str| {
        let mut known = ALIASES.into_iter().chain(lines(models).map(|(_, alias, model)| (alias, model)));
        let named = known.find(|(name, _)| *name == alias).and_then(|(_, model)| model.split_once(':'));
        let raw = [("claude-", "claude"), ("gpt-", "codex")].into_iter().find(|(start, _)| alias.starts_with(start));
        let (runner, model) = named
            .or(raw.map(|(_, runner)| (runner, alias)))
            .filter(|(runner, _)| ["claude", "codex"].contains(runner))?;
        Some((runner.to_owned(), model.to_owned()))
    };
    commission.over.via = Some(Via::Pr);
    for (number, key, value) in lines(text) {
        let (role, is_effort) = key.strip_suffix("_effort").map_or((key, false), |role| (role, true));
        match (key, value, roles.iter_mut().find(|(name, ..)| *name == role)) {
            (_, "", Some(_)) | ("base", "auto", _) | ("delivery", "pr", _) => {}
            (_, _, Some(role)) if is_effort && EFFORTS.contains(&value) => role.2 = value,
            (_, _, Some(role)) if !is_effort && model(value).is_some() => {
                (role.1, names_auditor) = (value, names_auditor || key == "auditor")
            }
            ("execution", "auto" | "parallel" | "sequential", _) => execution = value,
            ("delivery", "branch", _) => commission.over.via = Some(Via::Branch),
            ("base", _, _) if !value.is_empty() => commission.over.base_branch = Some(value.into()),
            ("review", "true" | "false", _) => commission.over.review = Some(value == "true"),
            ("audit", "auto" | "on" | "off", _) => audit = value,
            ("max_lanes", _, _) if value.parse::<usize>().is_ok_and(|count| count > 0) => {
                commission.max_lanes = value.parse().unwrap_or(1)
            }
            // It is about writing PRDs, not building them.
            ("prd_floor", _, _) if value.parse::<u32>().is_ok() => {}
            _ => return Err(format!(".linchpin.toml:{number}: `{key}` is no key of it, or cannot be `{value}`.")),
        }
    }
    let [worker, reviewer, auditor] = roles.map(|(role, alias, effort)| {
        let (runner, model) = model(alias).unwrap_or_default();
        let args = if runner == "codex" {
            ["-c".into(), format!("model_reasoning_effort=\"{effort}\"")]
        } else {
            ["--effort".into(), effort.into()]
        };
        Member { name: format!("linchpin-{role}"), runner, model: Some(model), args: args.into(), ..Member::default() }
    });
    commission.audit = audit == "on" || audit == "auto" && is_complex;
    (commission.over.builders, commission.over.reviewers) = (vec![worker], vec![reviewer]);
    commission.over.auditor = (commission.audit && names_auditor).then_some(auditor);
    if execution == "sequential" {
        commission.max_lanes = 1;
    }
    Ok(execution == "parallel")
}
