//! The hidden command `conclave warden`, in three processes. The server kills the *handle* outright. The *keeper*
//! outlives it just long enough to end all that is left. The *inmate* confines itself, and becomes the command.

use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use conclave_protocol::Confinement;
use rustix::process::{self, Pid, Signal};

use super::Policy;

const WATCH: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Stage {
    Handle,
    Keeper,
    Inmate,
}

#[derive(clap::Args)]
pub struct Args {
    stage: Stage,
    #[arg(long)]
    parent: i32,
    #[arg(long)]
    policy: String,
    /// The command's home and temporary files, which go when it does
    #[arg(long)]
    own: PathBuf,
    #[arg(last = true, required = true)]
    argv: Vec<OsString>,
}

pub async fn run(Args { stage, parent, policy, own, argv }: Args) -> Result<()> {
    let next = match stage {
        Stage::Handle => "keeper",
        Stage::Keeper => "inmate",
        Stage::Inmate => return become_command(&serde_json::from_str(&policy)?, argv),
    };
    if stage == Stage::Keeper {
        adopt_orphans()?;
    }
    let mut command = tokio::process::Command::new(std::env::current_exe()?);
    command.args(["warden", next, "--parent", &std::process::id().to_string(), "--policy", &policy, "--own"]).arg(&own);
    let mut child = command.arg("--").args(argv).spawn()?;
    let group = child.id().and_then(|id| Pid::from_raw(id as i32));
    let orphaned = async {
        while Pid::as_raw(process::getppid()) == parent {
            tokio::time::sleep(WATCH).await;
        }
    };
    let code = tokio::select! {
        status = child.wait() => super::super::process::exit_code(status?),
        () = orphaned => 1,
    };
    if stage == Stage::Keeper {
        group.map(|group| process::kill_process_group(group, Signal::KILL));
        end_children();
        std::fs::remove_dir_all(own).ok();
    }
    std::process::exit(code)
}

pub fn adopt_orphans() -> Result<()> {
    #[cfg(target_os = "linux")]
    process::set_child_subreaper(Some(process::getpid()))?;
    Ok(())
}

/// On Linux every orphan of the command becomes the keeper's child, so ending its children until there are none
/// ends them all. A child's id cannot be reused before it has been waited for.
pub fn end_children() {
    let list = format!("/proc/self/task/{}/children", std::process::id());
    while let Some(children) = std::fs::read_to_string(&list).ok().filter(|list| !list.trim().is_empty()) {
        let children: Vec<_> = children.split_whitespace().filter_map(|id| Pid::from_raw(id.parse().ok()?)).collect();
        for child in &children {
            process::kill_process(*child, Signal::KILL).ok();
        }
        for child in children {
            process::waitpid(Some(child), process::WaitOptions::empty()).ok();
        }
    }
}

fn become_command(policy: &Policy, mut argv: Vec<OsString>) -> Result<()> {
    // With no terminal, it cannot type into the user's.
    process::setsid()?;
    match policy.confinement {
        #[cfg(target_os = "linux")]
        Confinement::Landlock => super::landlock::restrict(policy)?,
        Confinement::Seatbelt => drop(
            argv.splice(0..0, ["/usr/bin/sandbox-exec".into(), "-p".into(), super::seatbelt::profile(policy).into()]),
        ),
        Confinement::None => {}
        other => anyhow::bail!("{} is not available here", other.name()),
    }
    Err(std::process::Command::new(&argv[0]).args(&argv[1..]).exec()).with_context(|| argv[0].display().to_string())
}
