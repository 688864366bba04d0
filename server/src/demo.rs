//! Makes the demo's repository. From there on it is an ordinary run, and every figure in it is measured.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use conclave_engine::reading;

use crate::git::Git;
use crate::project::{self, Project};
use crate::{goal, token};

const FILES: [(&str, &str); 3] = [
    ("words.py", include_str!("../demo/words.py")),
    ("bench.py", include_str!("../demo/bench.py")),
    ("test_words.py", include_str!("../demo/test_words.py")),
];
const SCRIPT: (&str, &str) = ("scripted_cardinal.py", include_str!("../demo/scripted_cardinal.py"));
const PATTERN: &str = "time=([0-9.]+)";
const SCRIPTED_LANES: &[(&str, &str)] = &[
    ("polish", "Claims a gain, and adds only a comment"),
    ("shortcut", "Gets faster by breaking a test"),
    ("dedupe", "Speeds up vocabulary()"),
    ("count", "Speeds up frequencies()"),
];
const REAL_LANES: &[(&str, &str)] =
    &[("dedupe", "Speed up vocabulary() in words.py"), ("count", "Speed up frequencies() in words.py")];

#[derive(Clone, Copy, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Cardinals {
    Scripted,
    /// The agent CLI that is installed.
    Agent,
}

/// The name of an installed CLI that needs no more than its default model.
pub fn installed_agent() -> Option<&'static str> {
    let agent = goal::suggest::agents().remove(0);
    (agent.is_installed && !matches!(agent.runner, "opencode" | "aider")).then_some(agent.runner)
}

pub async fn create(folder: Option<PathBuf>, cardinals: Cardinals) -> Result<Project> {
    let folder = match folder {
        Some(folder) => folder,
        None => project::user_folder()?.join("demos").join(format!("demo-{}", &token::new_token()[..6])),
    };
    which::which("python3").context("The demo is a Python program, and python3 is not installed")?;
    fs::create_dir_all(&folder)?;
    ensure!(folder.read_dir()?.next().is_none(), "{} is not empty. Name a new folder, or none.", folder.display());
    let is_scripted = cardinals == Cardinals::Scripted;
    for (name, content) in FILES.into_iter().chain(is_scripted.then_some(SCRIPT)) {
        fs::write(folder.join(name), content)?;
    }
    Git::at(&folder).args(["init", "--quiet", "--initial-branch=main"]).run().await?;
    let project = Project::containing(&folder).await?;

    let mut document = goal::new_document(&project).await?;
    let answers = goal::answers([
        ("conclave.goal", "Make the word report ten times as fast"),
        ("measure.command", "python3 bench.py"),
        ("measure.pattern", PATTERN),
        ("measure.unit", "ms"),
        ("measure.target", &format!("{:.1}", measure_once(&folder).await? / 10.0)),
        ("verify.gates", "python3 -m unittest --quiet test_words.py"),
        ("budget.usd", "2"),
        ("budget.hours", "1"),
    ]);
    goal::fill(&mut document, &answers)?;
    let agent = goal::suggest::agents().remove(0);
    for (name, lane) in if is_scripted { SCRIPTED_LANES } else { REAL_LANES } {
        let mut seat = goal::seats::run_by(&agent);
        if is_scripted {
            seat = goal::answers([
                ("runner", "custom"),
                ("model", "scripted"),
                ("command", &format!("python3 {}", SCRIPT.0)),
            ]);
        } else if agent.runner == "claude" {
            seat.insert("model".into(), "sonnet".into());
        }
        seat.extend(goal::answers([("name", name), ("lane", lane)]));
        goal::seats::add(&mut document, "cardinals", &seat)?;
    }
    goal::write(&project, &document)?;
    Git::at(&folder).args(["add", "--all"]).run().await?;
    let own = ["-c", "user.name=Conclave", "-c", "user.email=conclave@localhost", "-c", "core.hooksPath=/dev/null"];
    Git::at(&folder)
        .args(own)
        .args(["commit", "--quiet", "--no-gpg-sign", "--message=Add a slow word report"])
        .run()
        .await?;
    Ok(project)
}

/// Sets the finish line for this machine's speed.
async fn measure_once(folder: &Path) -> Result<f64> {
    let output = tokio::process::Command::new("python3").args(["-B", "bench.py"]).current_dir(folder).output().await?;
    ensure!(output.status.success(), "The demo needs Python 3.9 or later: {}", String::from_utf8_lossy(&output.stderr));
    reading::number(&reading::pattern(PATTERN)?, &String::from_utf8_lossy(&output.stdout)).map_err(anyhow::Error::msg)
}
