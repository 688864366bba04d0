//! Reads a planner's round, and refuses one whose lanes could get in each other's way.

use conclave_protocol::show;
use serde::Deserialize;

use crate::config::{Config, Criterion, Spec};
use crate::obeying::check_charges;
use crate::orders::{Charge, last_block};
use crate::scope;

const MAX_LANES: usize = 12;
const MAX_TASK_CHARS: usize = 20_000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Proposed {
    title: String,
    #[serde(default)]
    risks: Vec<String>,
    contracts: Option<Part>,
    lanes: Vec<Part>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Part {
    lane: String,
    task: String,
    paths: Vec<String>,
    #[serde(default)]
    tests: Vec<String>,
    #[serde(default)]
    criteria: Vec<String>,
    #[serde(default)]
    satellite: bool,
}

pub struct Round {
    pub title: String,
    pub risks: Vec<String>,
    /// With none, the plan is done.
    pub specs: Vec<Spec>,
}

pub fn read(answer: &str, prefix: &str, config: &Config) -> Result<Round, String> {
    let (_, _, json) = last_block(answer).ok_or("Your answer must end with a ```json block.")?;
    let Proposed { title, risks, contracts, lanes } =
        serde_json::from_str(&json).map_err(|error| format!("Your round cannot be read: {error}."))?;
    let charge = |part: &Part| Charge {
        lane: part.lane.clone(),
        purpose: show::clip(&part.task, 200),
        paths: part.paths.clone(),
    };
    if lanes.len() > MAX_LANES
        || lanes
            .iter()
            .chain(&contracts)
            .any(|part| part.task.chars().count() > MAX_TASK_CHARS || part.lane.starts_with("fix-"))
    {
        return Err(format!(
            "A round has {MAX_LANES} lanes at most, none named fix-…, with tasks of up to {MAX_TASK_CHARS} characters."
        ));
    }
    // The contracts land first, so they may share files with the lanes that fill them in.
    for parts in [&lanes[..], contracts.as_slice()] {
        check_charges(&parts.iter().map(charge).collect::<Vec<_>>()).map_err(|refusal| refusal.to_string())?;
    }
    if let Some(first) = contracts.as_ref().filter(|first| lanes.iter().any(|part| part.lane == first.lane)) {
        return Err(format!("Two lanes are named `{}`.", first.lane));
    }
    let first = contracts.as_ref().map(|part| format!("{prefix}{}", part.lane));
    let spec = |Part { lane, task, paths, tests, criteria, satellite }| {
        let lane = format!("{prefix}{lane}");
        Spec {
            title: show::clip(task.lines().next().unwrap_or_default(), 120),
            after: first.iter().filter(|first| **first != lane).cloned().collect(),
            is_satellite: satellite && scope::collision(&paths, &config.verify.security_critical).is_none(),
            files: paths.iter().map(|path| scope::normal(path)).collect(),
            criteria: criteria.into_iter().map(|text| Criterion { text, commands: Vec::new() }).collect(),
            gates: tests,
            text: task,
            lane,
            ..Spec::default()
        }
    };
    let line = |text: &String| show::clip(&show::one_line(text), 300);
    Ok(Round {
        title: line(&title),
        risks: risks.iter().take(10).map(line).collect(),
        specs: contracts.into_iter().chain(lanes).map(spec).collect(),
    })
}
