//! Slurm: a job for each visit, and one look at the queue for all of them.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use conclave_engine::config::{Config, Host, HostKind};
use tokio::io::AsyncWriteExt;
use tokio::sync::{Notify, watch};

use super::link;
use crate::hub::Hub;
use crate::token;

const POLL: Duration = Duration::from_secs(5);
const ANSWER_LIMIT: Duration = Duration::from_secs(60);
const LEAST_MINUTES: f64 = 240.0;
/// Or a server that runs in a job would make steps of that job, and ask for no node.
const FORGET_OUTER_JOB: &str = "for name in ${!SLURM_@}; do [[ $name = SLURM_CONF* ]] || unset $name; done";

/// The jobs that this server wants, by the mark in their comment, each with why it has yet to start.
#[derive(Default)]
pub struct Queue {
    wanted: Mutex<HashMap<String, watch::Sender<String>>>,
    joined: Notify,
}

impl Queue {
    fn wanted(&self) -> MutexGuard<'_, HashMap<String, watch::Sender<String>>> {
        let mut wanted = self.wanted.lock().unwrap_or_else(PoisonError::into_inner);
        wanted.retain(|_, reason| !reason.is_closed());
        wanted
    }

    /// The job is wanted for as long as the receiver is kept.
    pub fn join(&self) -> (String, watch::Receiver<String>) {
        let (mark, (sender, reason)) = (token::new_token()[..12].to_owned(), watch::channel("submitted".into()));
        self.wanted().insert(mark.clone(), sender);
        self.joined.notify_one();
        (mark, reason)
    }
}

/// The line that turns a shell on the login node into one in a job. Slurm itself runs only one job of a name at a time.
pub fn script(host: &Host, config: &Config, name: &str, mark: &str, is_exclusive: bool) -> Result<String> {
    let minutes = host.time_min.unwrap_or(LEAST_MINUTES.max(config.pace.session_timeout_min + 30.0) as u32);
    let count = |count: u32| (count > 0).then(|| count.to_string());
    let settings = [
        ("partition", host.partition.clone()),
        ("account", host.account.clone()),
        ("gpus", count(host.gpus)),
        ("cpus-per-task", count(host.cpus)),
    ];
    let mut flags: Vec<_> =
        settings.into_iter().filter_map(|(flag, value)| Some(format!("--{flag}={}", value?))).collect();
    flags.extend(is_exclusive.then(|| "--exclusive".into()).into_iter().chain(host.slurm_args.clone()));
    let flags = shlex::try_join(flags.iter().map(String::as_str))?;
    Ok(format!(
        "{FORGET_OUTER_JOB}; exec srun --quiet --unbuffered --nodes=1 --ntasks=1 --export=HOME,PATH,USER,LANG --chdir=/ --time={minutes} \
         --job-name={name} --comment={mark} --dependency=singleton {flags} bash -l\n"
    ))
}

/// Begins with a look, for the jobs that an earlier server has left.
pub async fn watch_queue(hub: Arc<Hub>) {
    loop {
        let (config, mut has_jobs) = (hub.engine.state().config.clone(), false);
        for (name, host) in config.hosts.iter().filter(|(_, host)| host.kind == HostKind::Slurm) {
            let found = look(&hub, &host.prefix(name)).await;
            has_jobs |= found
                .inspect_err(|error| tracing::warn!("cannot read the queue of {name}: {error:#}"))
                .unwrap_or(false);
        }
        if !has_jobs && hub.hosts.queue.wanted().is_empty() {
            hub.hosts.queue.joined.notified().await;
        }
        tokio::time::sleep(POLL).await;
    }
}

/// Passes on each job's reason, and cancels those that nobody wants any more. Whether there are any.
async fn look(hub: &Hub, prefix: &[String]) -> Result<bool> {
    let (listing, own_name) =
        (run(prefix, "squeue --me --all --noheader --format='%i|%j|%k|%r'").await?, hub.hosts.job_name(""));
    let jobs = listing.lines().filter_map(|line| <[_; 4]>::try_from(line.splitn(4, '|').collect::<Vec<_>>()).ok());
    let jobs: Vec<_> = jobs.filter(|[id, name, ..]| name.starts_with(&own_name) && id.parse::<u64>().is_ok()).collect();
    let mut unwanted = Vec::new();
    for [id, _, mark, reason] in &jobs {
        match hub.hosts.queue.wanted().get(*mark) {
            Some(known) => {
                known.send_if_modified(|known| std::mem::replace(known, reason.to_string()) != *reason);
            }
            None => unwanted.push(*id),
        }
    }
    if !unwanted.is_empty() {
        run(prefix, &format!("scancel --quiet {}", unwanted.join(" "))).await?;
    }
    Ok(!jobs.is_empty())
}

async fn run(prefix: &[String], script: &str) -> Result<String> {
    let mut child = link::shell(prefix).kill_on_drop(true).spawn()?;
    child.stdin.take().context("it has no input")?.write_all(script.as_bytes()).await?;
    let output = tokio::time::timeout(ANSWER_LIMIT, child.wait_with_output()).await.context("it gave no answer")??;
    ensure!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr).trim());
    Ok(String::from_utf8_lossy(&output.stdout).into())
}
