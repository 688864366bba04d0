//! First answers for a goal, from what a repository and this machine hold.

use conclave_engine::config::Login;
use conclave_protocol::{Agent, Answers};
use serde_json::Value;

use crate::git::UserRepo;
use crate::project::Project;

/// Commands that suit a repository, the likeliest first.
#[derive(Default)]
pub struct Commands {
    pub setups: Vec<String>,
    pub gates: Vec<String>,
    pub benchmarks: Vec<String>,
}

impl Commands {
    pub fn answers(&self) -> Answers {
        let each =
            [("verify.setup", &self.setups), ("verify.gates", &self.gates), ("measure.command", &self.benchmarks)];
        each.into_iter().filter_map(|(key, commands)| Some((key.into(), commands.first()?.clone()))).collect()
    }
}

/// Only committed files count, since checks see no others.
pub async fn commands(project: &Project) -> Commands {
    let list = UserRepo::new(project).git().args(["ls-tree", "-r", "-z", "--name-only", "HEAD"]).text().await;
    let list = list.unwrap_or_default();
    let mut files: Vec<_> = list.split('\0').filter(|path| path.matches('/').count() <= 2).collect();
    files.sort_by_key(|path| path.matches('/').count());
    let has = |name: &str| files.contains(&name);
    let text = |name: &str| {
        has(name).then(|| std::fs::read_to_string(project.root.join(name)).ok()).flatten().unwrap_or_default()
    };
    let mut found = Commands::default();

    for (path, name) in files.iter().map(|path| (*path, path.rsplit('/').next().unwrap_or(path))) {
        let interpreters = [(".py", "python3"), (".sh", "bash"), (".js", "node"), (".mjs", "node"), (".rb", "ruby")];
        let Some((_, program)) = interpreters.iter().find(|(end, _)| name.ends_with(end)) else { continue };
        let command = shlex::try_join([*program, path]).unwrap_or_default();
        if name.contains("bench") && !name.starts_with("test") || name.starts_with("perf") {
            found.benchmarks.push(command);
        } else if name == path && (name.starts_with("check") || ["test.sh", "run_tests.sh"].contains(&name)) {
            found.gates.push(command);
        }
    }
    let mut own = Commands::default();
    if has("Cargo.toml") {
        own.setups.push("cargo build --release --all-targets".into());
        own.gates.push("cargo test --release".into());
        found.benchmarks.extend(files.iter().any(|path| path.contains("benches/")).then(|| "cargo bench".into()));
    }
    if has("go.mod") {
        own.setups.push("go build ./...".into());
        own.gates.push("go test ./...".into());
        let has_benchmark =
            files.iter().any(|path| path.ends_with("_test.go") && text(path).contains("func Benchmark"));
        found.benchmarks.extend(has_benchmark.then(|| "go test -run '^$' -bench . ./...".into()));
    }
    if let Ok(package) = serde_json::from_str::<Value>(text("package.json").trim_start_matches('\u{feff}')) {
        let managers = [
            ("pnpm-lock.yaml", "pnpm", "install --frozen-lockfile"),
            ("yarn.lock", "yarn", "install --frozen-lockfile"),
            ("package-lock.json", "npm", "ci"),
        ];
        let (_, manager, install) = managers.into_iter().find(|it| has(it.0)).unwrap_or(("", "npm", "install"));
        own.setups.push(format!("{manager} {install}"));
        for (name, script) in package["scripts"].as_object().into_iter().flatten() {
            let command = shlex::try_join([manager, "run", name]).unwrap_or_default();
            if name.starts_with("bench") || name.starts_with("perf") {
                own.benchmarks.push(command);
            } else if name == "test" && !script.to_string().contains("no test specified") {
                own.gates.push(command);
            }
        }
    }
    let is_python_test =
        |path: &&&str| path.ends_with("_test.py") || path.ends_with(".py") && format!("/{path}").contains("/test_");
    if let Some(test) = files.iter().find(is_python_test) {
        let folder = test.rsplit_once('/').map(|(folder, _)| format!(" discover -s {folder}")).unwrap_or_default();
        let is_unittest = text(test).contains("unittest") && !files.iter().any(|path| path.ends_with("conftest.py"));
        own.gates.push(if is_unittest {
            format!("python3 -m unittest{folder}")
        } else {
            "python3 -m pytest -q".into()
        });
    }
    let makefile = text("Makefile");
    for target in makefile.lines().filter_map(|line| Some(line.split_once(':')?.0)) {
        match target {
            "all" => own.setups.push("make".into()),
            "test" | "check" => own.gates.push(format!("make {target}")),
            "bench" | "benchmark" | "perf" => own.benchmarks.push(format!("make {target}")),
            _ => {}
        }
    }
    own.gates.extend(found.gates);
    own.benchmarks.extend(found.benchmarks.into_iter().take(8));
    own
}

/// Those that are ready come first, and a subscription before a key.
pub fn agents() -> Vec<Agent> {
    let login = |login, command: &str| match crate::gateway::stored_login(login) {
        Ok(_) => Ok("logged in".to_owned()),
        Err(_) => Err(format!("not logged in: run `{command}`")),
    };
    let key = |name: &str| match std::env::var_os(name).is_some_and(|value| !value.is_empty()) {
        true => Ok(format!("{name} is set")),
        false => Err(format!("{name} is not set")),
    };
    let any_key = || {
        let names = conclave_engine::config::Provider::well_known().filter_map(|(_, provider)| provider.api_key_env);
        names.map(|name| key(&name)).find(Result::is_ok).unwrap_or(Err("no provider's key is set".into()))
    };
    let known = [
        ("claude", "", "Claude Code, on your subscription", login(Login::Claude, "claude")),
        ("claude", "anthropic", "Claude Code, with an API key", key("ANTHROPIC_API_KEY")),
        ("codex", "", "Codex, on your ChatGPT subscription", login(Login::Chatgpt, "codex login")),
        ("codex", "openai", "Codex, with an API key", key("OPENAI_API_KEY")),
        ("gemini", "", "Gemini CLI", key("GEMINI_API_KEY")),
        ("opencode", "", "opencode, with a model named as provider/model", any_key()),
        ("aider", "", "Aider, with a model named as provider/model", any_key()),
    ];
    let agent = |(runner, provider, label, payment)| Agent {
        runner,
        provider,
        label,
        payment,
        is_installed: which::which(runner).is_ok(),
    };
    let mut agents = Vec::from(known.map(agent));
    agents.sort_by_key(|agent| (!agent.is_installed, agent.payment.is_err()));
    agents
}
