//! What well-formed TOML can still get wrong.

use std::path::{Component, Path};

use conclave_protocol::{Cap, DEAN, DEVILS, ENGINE, POPE};

use super::parse::nearest;
use super::{Backend, Config, HERE, HostKind, Login, Measure, Member, Profile, ProviderKind, is_amount};
use crate::{reading, scope};

pub const RUNNERS: [&str; 8] = ["claude", "codex", "gemini", "opencode", "aider", "grok", "custom", "api"];
const MAX_CARDINALS: usize = 500;

pub(super) struct Fault {
    pub path: Vec<String>,
    pub cause: String,
    pub suggestion: String,
}

fn require(holds: bool, path: &[&str], cause: impl Into<String>, suggestion: impl Into<String>) -> Result<(), Fault> {
    if holds {
        return Ok(());
    }
    let path = path.iter().map(|step| step.to_string()).collect();
    Err(Fault { path, cause: cause.into(), suggestion: suggestion.into() })
}

pub(super) fn check(config: &Config) -> Result<(), Fault> {
    for (name, measure) in config.all_measures() {
        let table = if name.is_empty() { vec!["measure"] } else { vec!["measures", name] };
        check_measure(measure, &table)?;
        check_host_name(config, measure.host.as_deref().unwrap_or_default(), &[&table[..], &["host"]].concat())?;
    }
    require(!config.measures.contains_key(""), &["measures"], "a measure has no name", "Give it one.")?;
    if let Some(judge) = &config.judge {
        judge.pattern.as_ref().map_or(Ok(()), |pattern| check_pattern(pattern, &["judge", "pattern"]))?;
        let passed = |name: &String| {
            config.sandbox.env.contains(name)
                || config.members().flat_map(|it| it.env.values()).any(|value| value.contains(name.as_str()))
        };
        let cause = "the judge's token is passed to agents too";
        require(
            !judge.token_env.as_ref().is_some_and(passed),
            &["judge", "token_env"],
            cause,
            "Take it out of `env`: only the engine holds it.",
        )?;
    }
    let can_be_cut = config.sandbox.network || config.sandbox.kind != super::SandboxKind::None;
    require(
        can_be_cut,
        &["sandbox", "network"],
        "with no sandbox, the network cannot be cut",
        "Remove this, or `kind`.",
    )?;
    check_numbers(config)?;
    check_hosts(config)?;
    require(config.commission.is_none(), &["commission"], "unknown key `commission`", "Remove it.")?;
    let Profile { author, ratchet, ratchet_skip, .. } = &config.profile;
    let is_named = author.is_none() || config.profile.identity().is_some();
    require(
        is_named,
        &["profile", "author"],
        "this is not a name and an address",
        "Write it as \"Name <name@example.com>\".",
    )?;
    for (key, text) in [("ratchet", ratchet), ("ratchet_skip", ratchet_skip)] {
        let is_pattern = text.as_ref().is_none_or(|text| reading::pattern(text).is_ok());
        require(
            is_pattern,
            &["profile", key],
            "this is not a regular expression",
            "Write one such as 'simply|seamless'.",
        )?;
    }
    check_globs(&config.verify.protected, &["verify", "protected"])?;
    check_globs(&config.verify.security_critical, &["verify", "security_critical"])?;
    let no_empty_gate = config.verify.gates.iter().all(|gate| !gate.trim().is_empty());
    require(no_empty_gate, &["verify", "gates"], "a gate is empty", "Give it a command, or remove it.")?;
    for path in &config.verify.copy {
        let mut parts = Path::new(path).components().filter(|part| *part != Component::CurDir).peekable();
        let inside =
            parts.peek().is_some() && parts.all(|part| matches!(part, Component::Normal(name) if name != ".git"));
        let suggestion = "Name it from the repository's root. For data elsewhere, use `read` under [sandbox].";
        require(inside, &["verify", "copy"], format!("`{path}` is not a file in the repository"), suggestion)?;
    }
    for (name, provider) in &config.providers {
        let is_url =
            provider.base_url.as_ref().is_none_or(|url| url.starts_with("http://") || url.starts_with("https://"));
        require(is_url, &["providers", name, "base_url"], "this is not a URL", "Start it with https:// or http://.")?;
        let is_name = |text: &String| text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let suggestion = "Give the name of the variable that holds the key, such as ANTHROPIC_API_KEY.";
        let path = ["providers", name, "api_key_env"];
        require(provider.api_key_env.as_ref().is_none_or(is_name), &path, "this is not a variable's name", suggestion)?;
    }
    let few = config.cardinals.len() <= MAX_CARDINALS;
    require(few, &["cardinals"], "there are too many Cardinals", format!("The limit is {MAX_CARDINALS}."))?;
    let mut taken = vec![POPE, ENGINE, DEVILS];
    if let Some(dean) = &config.dean {
        check_member(config, dean, DEAN, "", &taken)?;
        check_seat(config, dean, DEAN, "")?;
        taken.push(&dean.name);
    }
    taken.push(DEAN);
    let Config { cardinals, devils, reviewers, spares, .. } = config;
    for (table, members) in [("cardinals", cardinals), ("devils", devils), ("reviewers", reviewers), ("spares", spares)]
    {
        for (index, member) in members.iter().enumerate() {
            check_member(config, member, table, &index.to_string(), &taken)?;
            check_seat(config, member, table, &index.to_string())?;
            taken.push(&member.name);
        }
    }
    Ok(())
}

fn check_measure(measure: &Measure, table: &[&str]) -> Result<(), Fault> {
    let at = |key| [table, &[key]].concat();
    require(
        measure.ready.is_none() || measure.serve.is_some(),
        &at("ready"),
        "`ready` waits for a service",
        "Add the `serve` that starts it.",
    )?;
    require(
        !measure.command.trim().is_empty(),
        &at("command"),
        "the command is empty",
        "Give the command that measures the goal.",
    )?;
    require(
        measure.target.is_none_or(f64::is_finite),
        &at("target"),
        "the target is not a number",
        "Give the value to reach.",
    )?;
    let sound_pairs = measure.max_pairs.is_none_or(|pairs| (2..=1000).contains(&pairs));
    require(sound_pairs, &at("max_pairs"), "`max_pairs` is out of range", "Give a number from 2 to 1000.")?;
    let Some(pattern) = &measure.pattern else {
        let suggestion = "Use ms, s or min, or add a `pattern` that finds the number in its output.";
        return require(
            measure.units_per_second().is_some(),
            &at("unit"),
            "with no `pattern` the command is timed, and this is not a unit of time",
            suggestion,
        );
    };
    check_pattern(pattern, &at("pattern"))
}

fn check_pattern(pattern: &str, at: &[&str]) -> Result<(), Fault> {
    let example = "Put one group around the number, such as 'p95=([0-9.]+)'.";
    match reading::pattern(pattern) {
        Ok(pattern) => require(pattern.captures_len() <= 2, at, "the pattern has several groups", example),
        Err(error) => {
            let cause = error.to_string().lines().last().unwrap_or_default().replace("error: ", "");
            require(false, at, format!("the pattern is not a regular expression: {cause}"), example)
        }
    }
}

fn check_host_name(config: &Config, name: &str, at: &[&str]) -> Result<(), Fault> {
    let known: Vec<_> = config.hosts.keys().map(String::as_str).chain([HERE]).collect();
    require(name.is_empty() || known.contains(&name), at, format!("there is no [hosts.{name}]"), nearest(name, &known))
}

fn check_hosts(config: &Config) -> Result<(), Fault> {
    let compute = &config.compute;
    let has_a_way =
        compute.backend == Backend::Local || !compute.exec_prefix.is_empty() && !compute.remote_dir.is_empty();
    require(has_a_way, &["compute", "backend"], "it does not say where", "Add `exec_prefix` and `remote_dir`.")?;
    check_host_name(config, &config.verify.host, &["verify", "host"])?;
    for (name, host) in &config.hosts {
        let at = |key| ["hosts", name, key];
        require(
            is_name(name) && name != HERE,
            &at(""),
            format!("`{name}` cannot name a host"),
            "Use up to 31 small letters, digits and dashes.",
        )?;
        require(
            host.address.is_none() || host.exec_prefix.is_empty(),
            &at("address"),
            "it has an `exec_prefix` too",
            "Remove one of the two.",
        )?;
        require(
            host.kind == HostKind::Slurm || !host.has_slurm_settings(),
            &at("kind"),
            "it has settings that only Slurm takes",
            "Add kind = \"slurm\".",
        )?;
        let is_price = host.usd_per_hour == 0.0 || is_amount(host.usd_per_hour);
        require(is_price, &at("usd_per_hour"), "the price is out of range", "Give a number from 0 to a million.")?;
    }
    config.hosts_of_checks().try_for_each(|(name, host)| {
        let has_the_data = config.verify.hidden.is_none() || host.hidden.is_some();
        require(
            has_the_data,
            &["hosts", name],
            "its checks need the hidden data",
            "Put a copy there, and add `hidden` with its path.",
        )
    })
}

fn check_numbers(config: &Config) -> Result<(), Fault> {
    let pace = &config.pace;
    let amounts = [
        ("verify", "timeout_min", Some(config.verify.timeout_min)),
        ("loop", "session_timeout_min", Some(pace.session_timeout_min)),
        ("loop", "stall_min", Some(pace.stall_min)),
        ("delivery", "poll_s", Some(config.delivery.poll_s)),
        ("loop", "lock_min", Some(pace.lock_min)),
        ("loop", "fetch_s", Some(pace.fetch_s)),
        ("loop", "keep_gb", Some(pace.keep_gb)),
    ];
    for (table, key, value) in
        Cap::ALL.map(|cap| ("budget", cap.key(), config.budget.get(cap))).into_iter().chain(amounts)
    {
        let suggestion = "Give a number above 0 and up to a million.";
        require(value.is_none_or(is_amount), &[table, key], format!("`{key}` is out of range"), suggestion)?;
    }
    let zero_or_more = |value: f64| value == 0.0 || is_amount(value);
    let suggestion = "Give a number from 0 to a million.";
    for (key, value) in [
        ("pause_between_s", pace.pause_between_s),
        ("backoff_s", pace.backoff_s),
        ("fast_exit_s", pace.fast_exit_s),
        ("dean_rest_s", pace.dean_rest_s),
    ] {
        require(zero_or_more(value), &["loop", key], format!("`{key}` is out of range"), suggestion)?;
    }
    for (model, price) in &config.prices {
        let mut all = [price.input, price.output].into_iter().chain(price.cache_read).chain(price.cache_write);
        require(all.all(zero_or_more), &["prices", model], "a price is out of range", suggestion)?;
    }
    Ok(())
}

pub fn is_name(name: &str) -> bool {
    name.len() <= 31
        && name.starts_with(|c: char| c.is_ascii_lowercase())
        && name.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-'))
}

fn check_member(config: &Config, member: &Member, table: &str, index: &str, taken: &[&str]) -> Result<(), Fault> {
    let at = |key| [table, index, key];
    let Member { name, runner, .. } = member;
    let suggestion = "Use up to 31 small letters, digits and dashes, starting with a letter.";
    require(is_name(name), &at("name"), format!("`{name}` cannot name a branch and a seat"), suggestion)?;
    require(!taken.contains(&name.as_str()), &at("name"), format!("the name `{name}` is taken"), "Choose another.")?;
    require(
        RUNNERS.contains(&runner.as_str()),
        &at("runner"),
        format!("unknown runner `{runner}`"),
        nearest(runner, &RUNNERS),
    )?;
    let has_command = runner != "custom" || !member.command.is_empty();
    require(
        has_command,
        &at("runner"),
        "a custom runner needs a `command`",
        "Add one, such as command = [\"my-agent\", \"{prompt}\"].",
    )?;
    let uses_command = runner == "custom" || member.command.is_empty();
    require(
        uses_command,
        &at("command"),
        format!("the runner `{runner}` takes no `command`"),
        "Add runner = \"custom\", or use `args`.",
    )?;
    if let Some(provider) = &member.provider {
        let declared: Vec<_> = config.providers.keys().map(String::as_str).collect();
        let suggestion = if declared.is_empty() {
            format!("Add a table [providers.{provider}].")
        } else {
            nearest(provider, &declared)
        };
        require(
            declared.contains(&provider.as_str()),
            &at("provider"),
            format!("there is no provider `{provider}`"),
            suggestion,
        )?;
    }
    let has_measure = member.measure.is_empty() || config.measures.contains_key(&member.measure);
    require(
        has_measure,
        &at("measure"),
        format!("there is no measure `{}`", member.measure),
        format!("Add a table [measures.{}].", member.measure),
    )?;
    check_host_name(config, &member.host, &at("host"))?;
    check_globs(&member.paths, &at("paths"))
}

/// Whether its runner can talk to its provider, and its fallbacks can do its work.
fn check_seat(config: &Config, member: &Member, table: &str, index: &str) -> Result<(), Fault> {
    let at = |key| [table, index, key];
    let (runner, route) = (member.runner.as_str(), config.route(member));
    let names: Vec<_> = config.members().map(|other| other.name.as_str()).collect();
    for name in &member.fallback {
        let other = config.members().find(|other| other.name == *name);
        require(other.is_some(), &at("fallback"), format!("there is no member `{name}`"), nearest(name, &names))?;
        let has_tools = table != "cardinals" || other.is_some_and(|other| other.runner != "api");
        require(
            has_tools,
            &at("fallback"),
            format!("`{name}` has no tools, so it cannot work a lane"),
            "Name a member that runs a CLI.",
        )?;
    }
    let is_consistent = member.gateway != Some(false) || member.provider.is_none();
    require(
        is_consistent,
        &at("gateway"),
        "a `provider` is reached only through the gateway",
        "Remove one of the two.",
    )?;
    require(
        runner != "api" || route.provider.is_some(),
        &at("runner"),
        "the runner `api` needs a `provider`",
        "Add one.",
    )?;
    let Some(provider) = route.provider else { return Ok(()) };
    let speaks = match runner {
        "claude" => Some((ProviderKind::Anthropic, "anthropic")),
        "codex" | "grok" => Some((ProviderKind::Openai, "openai")),
        "gemini" => Some((ProviderKind::Gemini, "gemini")),
        _ => None,
    };
    if let Some((kind, word)) = speaks {
        let suggestion = format!("Use a provider with kind = \"{word}\", or the runner opencode or aider.");
        require(
            provider.kind == kind,
            &at("provider"),
            format!("`{runner}` cannot talk to `{}`", route.name),
            suggestion,
        )?;
    }
    let own_cli = provider.login.map(|login| if login == Login::Claude { "claude" } else { "codex" });
    let suggestion = format!("Use runner = \"{}\", or a provider with a key.", own_cli.unwrap_or_default());
    require(
        own_cli.is_none_or(|cli| cli == runner),
        &at("provider"),
        "a subscription works only through its own CLI",
        suggestion,
    )
}

fn check_globs(patterns: &[String], path: &[&str]) -> Result<(), Fault> {
    let cause = scope::matcher(patterns).err().map(|error| error.to_string());
    require(cause.is_none(), path, cause.unwrap_or_default(), "Name files, folders or globs, such as tests/ or *.lock.")
}
