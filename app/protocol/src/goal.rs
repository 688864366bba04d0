//! Setting a goal: the answers that make a conclave.toml, and the trial of its commands.

use std::collections::BTreeMap;

/// What a person types into a page or the terminal, by its key in conclave.toml, such as `measure.unit`.
pub type Answers = BTreeMap<String, String>;

#[derive(Clone, Debug, Default)]
pub struct Form {
    pub typed: Answers,
    /// What the file had when the form was filled. Only what differs from it is written.
    pub shown: Answers,
    pub error: Option<String>,
}

impl Form {
    pub fn of(answers: Answers) -> Self {
        Self { typed: answers.clone(), shown: answers, error: None }
    }

    pub fn get(&self, key: &str) -> &str {
        self.typed.get(key).map_or("", String::as_str)
    }
}

/// An agent CLI and a way to pay for it, as this machine has them.
#[derive(Clone, Debug, PartialEq)]
pub struct Agent {
    pub runner: &'static str,
    /// Empty for its own login.
    pub provider: &'static str,
    pub label: &'static str,
    pub is_installed: bool,
    /// The login or key that was found, or else how to get one.
    pub payment: Result<String, String>,
}

impl Agent {
    pub fn is_ready(&self) -> bool {
        self.is_installed && self.payment.is_ok()
    }
}

/// A goal's commands, run once on a clean checkout for the Pope to watch. It is no evidence.
#[derive(Clone, Debug, Default)]
pub struct Trial {
    pub steps: Vec<TrialStep>,
    /// The numbers in the output of the last step, if that is the benchmark.
    pub choices: Vec<Choice>,
    /// What the measure makes of that output.
    pub value: Option<Result<f64, String>>,
    pub is_over: bool,
}

#[derive(Clone, Debug, Default)]
pub struct TrialStep {
    pub name: &'static str,
    pub command: String,
    /// The end of it.
    pub output: String,
    /// Its seconds, or how it failed.
    pub result: Option<Result<f64, String>>,
}

/// A number in some output, and a pattern that finds it and no other.
#[derive(Clone, Debug, PartialEq)]
pub struct Choice {
    pub range: std::ops::Range<usize>,
    pub value: f64,
    pub pattern: String,
    pub unit: String,
    pub better: crate::Better,
}
