//! `backend = "remote"`: the engine is on another machine, and commands are passed on to it.

use std::io::IsTerminal;
use std::net::Ipv4Addr;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use conclave_engine::config::{Backend, Compute};
use tokio::net::TcpListener;

use super::terminal::say;
use crate::hosts::{Link, Request, guest_script, path_word};
use crate::project::Project;

/// The way to the box, where this repository's commands run on one.
pub fn backend() -> Option<Compute> {
    let text = std::fs::read_to_string(Project::find_root().ok()??.join(conclave_engine::config::CONFIG_FILE)).ok()?;
    // Most files do not have the word, and need not be parsed for this.
    let text = Some(text).filter(|text| text.contains("remote") && std::env::var_os("CONCLAVE_LOCAL").is_none())?;
    Some(conclave_engine::config::parse(&text).ok()?.compute).filter(|compute| compute.backend == Backend::Remote)
}

fn command(Compute { exec_prefix, remote_dir, .. }: &Compute, args: &[String]) -> Result<Command> {
    let through_prefix = || {
        let mut command = Command::new(&exec_prefix[0]);
        command.args(&exec_prefix[1..]);
        command
    };
    let args = shlex::try_join(args.iter().map(String::as_str))?;
    let script = format!("cd {} && PATH=$PATH:~/.local/bin CONCLAVE_LOCAL=1 conclave {args}", path_word(remote_dir)?);
    // ssh joins its arguments for a shell to split again. Any other prefix is asked whether it does.
    let is_ssh = exec_prefix[0].rsplit('/').next() == Some("ssh");
    let probe = || through_prefix().args(["printf", "%s", "split again"]).stdin(Stdio::null()).output();
    let splits = is_ssh || probe().is_ok_and(|output| String::from_utf8_lossy(&output.stdout).contains("splitagain"));
    let mut command = through_prefix();
    command.args(["bash", "-lc", &if splits { shlex::try_quote(&script)?.into() } else { script }]);
    Ok(command)
}

/// Becomes the prefix, so that the input, the output and the exit status are the box's.
pub fn pass_on(compute: &Compute) -> Result<()> {
    let args: Vec<_> = std::env::args().skip(1).collect();
    Err(command(compute, &args)?.exec()).with_context(|| format!("cannot run {}", compute.exec_prefix[0]))
}

/// Carries the box's dashboard to a port of this machine, until Ctrl-C.
pub async fn open(compute: &Compute, print: bool) -> Result<()> {
    let output =
        command(compute, &["open".into(), "--print".into()])?.stdin(Stdio::null()).stderr(Stdio::inherit()).output()?;
    ensure!(output.status.success(), "The box gave no login link.");
    let mut url: reqwest::Url = String::from_utf8_lossy(&output.stdout).lines().last().unwrap_or_default().parse()?;
    let port = url.port().context("its link has no port")?;
    let link = Arc::new(Link::open(&compute.exec_prefix, &guest_script(None)?, None).await?);
    // The same port where it is free, so that a bookmark works again.
    let listener = match TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await {
        Ok(listener) => listener,
        Err(_) => TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?,
    };
    url.set_port(Some(listener.local_addr()?.port())).ok();
    if print {
        say(&url)
    } else {
        super::server::browse(url.as_str())
    }
    if std::io::stderr().is_terminal() {
        eprintln!("The tunnel stays open until Ctrl-C.");
    }
    loop {
        let (mut browser, link) = tokio::select! {
            accepted = listener.accept() => (accepted?.0, link.clone()),
            lost = link.gone() => return Err(lost).context("The tunnel has closed"),
        };
        tokio::spawn(async move {
            browser.set_nodelay(true)?;
            anyhow::Ok(
                tokio::io::copy_bidirectional(&mut browser, &mut link.request(&Request::Connect(port)).await?).await?,
            )
        });
    }
}
