//! `conclave init`: asks for a goal, and writes conclave.toml.

use std::path::Path;

use anyhow::{Result, ensure};
use conclave_engine::config::CONFIG_FILE;
use conclave_protocol::{Answers, DEAN};

use super::terminal::{ask, confirm, say};
use crate::git::{Git, UserRepo};
use crate::project::Project;
use crate::{agents, coord, goal};

/// Each provider whose key is looked for, with the model that it is given as a Devil.
const DEVILS: [(&str, &str); 6] = [
    ("openrouter", "deepseek/deepseek-r1"),
    ("anthropic", "claude-opus-5-5"),
    ("openai", "gpt-5"),
    ("gemini", "gemini-3.1-pro-preview"),
    ("deepseek", "deepseek-reasoner"),
    ("groq", "moonshotai/kimi-k2-instruct"),
];

#[derive(clap::Args)]
pub struct Args {
    /// Ask nothing, and take the defaults for what the flags leave out
    #[arg(short, long)]
    yes: bool,
    /// Replace an existing conclave.toml
    #[arg(long)]
    force: bool,
    /// A label for titles [default: the folder's name]
    #[arg(long)]
    name: Option<String>,
    /// What to achieve, in words
    #[arg(long)]
    goal: Option<String>,
    /// When it is done, in words
    #[arg(long)]
    done_when: Option<String>,
    /// The command that measures the goal
    #[arg(long, value_name = "COMMAND")]
    measure: Option<String>,
    /// Finds the number in its output, such as 'p95=([0-9.]+)' [default: time the command]
    #[arg(long, value_name = "REGEX")]
    pattern: Option<String>,
    /// Which way is better [default: lower]
    #[arg(long, value_parser = ["lower", "higher"])]
    better: Option<String>,
    /// The number's unit
    #[arg(long)]
    unit: Option<String>,
    /// The finish line: the number at which to stop
    #[arg(long, allow_negative_numbers = true)]
    target: Option<String>,
    /// A command that must pass; may be given several times
    #[arg(long, value_name = "COMMAND")]
    gate: Vec<String>,
    /// A command that prepares a fresh checkout
    #[arg(long, value_name = "COMMAND")]
    setup: Option<String>,
    /// The budget in words, such as "2 days, $40"
    #[arg(long)]
    budget: Option<String>,
    /// The budget in dollars [default: 25]
    #[arg(long)]
    usd: Option<String>,
    /// The budget in hours [default: 24]
    #[arg(long)]
    hours: Option<String>,
    /// How many Cardinals [default: 2]
    #[arg(long, value_name = "N")]
    cardinals: Option<String>,
    /// The Cardinals' model
    #[arg(long)]
    model: Option<String>,
    /// Run this instead of an installed agent CLI; it gets its brief on standard input
    #[arg(long, value_name = "COMMAND")]
    agent: Option<String>,
}

pub async fn init(args: Args) -> Result<()> {
    let project = repository(&std::env::current_dir()?, args.yes).await?;
    ensure!(
        args.force || !project.config_path().exists(),
        "{CONFIG_FILE} exists already. Edit it, or replace it with --force."
    );
    let mut document = goal::new_document(&project).await?;
    goal::fill(&mut document, &answers(&args, goal::suggest::commands(&project).await.answers())?)?;
    let cardinals = cardinals(&args)?;
    for seat in &cardinals {
        goal::seats::add(&mut document, "cardinals", seat)?;
    }
    if args.agent.is_none() {
        let mut dean = cardinals[0].clone();
        dean.remove("name");
        goal::seats::add(&mut document, DEAN, &dean)?;
        add_devils(&mut document, &dean["runner"])?;
    }
    goal::write(&project, &document)?;
    let config = project.config()?;
    agents::write_playbooks(&project, &config)?;
    coord::write_missing(&project, &config.conclave.name)?;
    say(format!("Wrote {}", project.config_path().display()));
    say(
        "`conclave check` tries it and shows the baseline, spending nothing. `conclave start` also sets the team to work.",
    );
    Ok(())
}

async fn repository(here: &Path, yes: bool) -> Result<Project> {
    if let Err(error) = Project::containing(here).await {
        ensure!(yes || confirm("This folder is not a git repository. Make it one?", true)?, error);
        Git::at(here).args(["init", "--quiet", "--initial-branch=main"]).run().await?;
    }
    let project = Project::containing(here).await?;
    let user = UserRepo::new(&project);
    if user.git().args(["rev-parse", "--verify", "HEAD"]).run().await.is_err() {
        let identity = user.identity().await;
        let identity = [
            "-c".into(),
            format!("user.name={}", identity.name),
            "-c".into(),
            format!("user.email={}", identity.email),
        ];
        // `--only` leaves what the user has staged as it is.
        user.git()
            .args(identity)
            .args(["commit", "--quiet", "--allow-empty", "--only", "--message=Start"])
            .run()
            .await?;
        say("Made an empty first commit. Commit your files: agents and checks see only what is committed.");
    }
    Ok(project)
}

impl Args {
    fn answer(&self, flag: &Option<String>, question: &str, default: &str) -> Result<String> {
        match flag {
            Some(given) => Ok(given.clone()),
            None if self.yes => Ok(default.to_owned()),
            None => ask(question, default),
        }
    }

    /// A slip in one answer should not cost all the others.
    fn number(&self, flag: &Option<String>, question: &str) -> Result<String> {
        loop {
            let text = self.answer(flag, question, "")?;
            let digits = text.trim_start_matches('$').trim_end_matches(|c: char| c.is_alphabetic() || c == ' ');
            if flag.is_some() || text.is_empty() || digits.parse::<f64>().is_ok() {
                return Ok(text);
            }
            say("Write a plain number, such as 1250.5.");
        }
    }
}

fn answers(args: &Args, suggested: Answers) -> Result<Answers> {
    let usual = |key: &str| suggested.get(key).map_or("", String::as_str);
    let mut answers = Answers::new();
    let mut set = |key: &str, text: &str| answers.insert(key.into(), text.into());
    set("conclave.goal", &args.answer(&args.goal, "The goal, in words", "")?);
    for (key, flag) in
        [("conclave.name", &args.name), ("conclave.done_when", &args.done_when), ("conclave.budget", &args.budget)]
    {
        flag.as_ref().map(|text| set(key, text));
    }
    // Nobody has seen that a benchmark which was only guessed at measures this goal.
    let benchmark = if args.yes { "" } else { usual("measure.command") };
    let command =
        args.answer(&args.measure, "The command that measures it (none: wins are not measured)", benchmark)?;
    if !command.is_empty() || args.pattern.is_some() || args.target.is_some() {
        let question = "A pattern that finds the number, such as p95=([0-9.]+) (none: time the command)";
        let pattern = args.answer(&args.pattern, question, "")?;
        set("measure.command", &command);
        set("measure.pattern", &pattern);
        set("measure.better", &args.answer(&args.better, "Is lower or higher better", "lower")?.to_lowercase());
        set("measure.unit", &args.answer(&args.unit, "Its unit", if pattern.is_empty() { "s" } else { "" })?);
        set(
            "measure.target",
            &args.number(&args.target, "The finish line, as a number (none: go on until the budget ends)")?,
        );
    }
    set("verify.setup", &args.answer(&args.setup, "A command that prepares a fresh checkout", usual("verify.setup"))?);
    let gates = Some(args.gate.join("\n")).filter(|gates| !gates.is_empty());
    set("verify.gates", &args.answer(&gates, "A gate: a command that must pass", usual("verify.gates"))?);
    // A budget in words stands in for the numbers that are not given.
    let unless_in_words = |flag: &Option<String>| flag.clone().or(args.budget.as_ref().map(|_| String::new()));
    set("budget.usd", &args.number(&unless_in_words(&args.usd), "The budget in dollars (none: $25 of billed money)")?);
    set("budget.hours", &args.number(&unless_in_words(&args.hours), "The budget in hours (none: 24)")?);
    Ok(answers)
}

fn cardinals(args: &Args) -> Result<Vec<Answers>> {
    let count = args.answer(&args.cardinals, "How many Cardinals, the agents that work in parallel", "2")?;
    let count = count.parse::<u16>().ok().filter(|count| *count > 0);
    let count = count.ok_or_else(|| anyhow::anyhow!("The number of Cardinals must be a whole number from 1."))?;
    let agent = goal::suggest::agents().remove(0);
    let mut seat = goal::seats::run_by(&agent);
    if let Some(command) = &args.agent {
        seat = goal::answers([("runner", "custom"), ("command", command)]);
    } else if !agent.provider.is_empty() {
        say(format!("The Cardinals run `{}`, and are billed by {}.", agent.runner, agent.provider));
    }
    seat.extend(args.model.clone().map(|model| ("model".into(), model)));
    let named = |number| seat.clone().into_iter().chain([("name".into(), format!("cardinal-{number}"))]).collect();
    Ok((1..=count).map(named).collect())
}

/// A provider for each key that is set, Devils on the first two, and one on another installed CLI.
fn add_devils(document: &mut toml_edit::DocumentMut, own_runner: &str) -> Result<()> {
    let variable = |name: &str| std::env::var(name).ok().filter(|value| !value.is_empty());
    let mut devils = Vec::new();
    for (provider, model) in
        DEVILS.into_iter().filter(|(name, _)| variable(&format!("{}_API_KEY", name.to_uppercase())).is_some())
    {
        let model = variable("OPENAI_MODEL").filter(|_| provider == "openai").unwrap_or(model.into());
        let devil = goal::answers([("name", &format!("{provider}-devil")), ("provider", provider), ("model", &model)]);
        goal::seats::declare_provider(document, &devil)?;
        if let Some(url) = variable("OPENAI_BASE_URL").filter(|_| provider == "openai") {
            document["providers"]["openai"]["base_url"] = toml_edit::value(url);
        }
        devils.extend((devils.len() < 2).then_some(devil));
    }
    for agent in goal::suggest::agents()
        .iter()
        .filter(|it| it.is_ready() && it.runner != own_runner && ["codex", "gemini"].contains(&it.runner))
    {
        let mut devil = goal::seats::run_by(agent);
        devil.insert("name".into(), format!("{}-devil", agent.runner));
        devils.extend(devils.iter().all(|other| other["name"] != devil["name"]).then_some(devil));
    }
    for devil in devils.iter().take(3) {
        goal::seats::add(document, "devils", devil)?;
        say(format!("{} will see the team's notes and review its changes.", devil["name"]));
    }
    Ok(())
}
