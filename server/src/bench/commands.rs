//! Runs the Pope's commands on a build: its gates, and one run of a measure.

use std::net::Ipv4Addr;
use std::path::Path;
use std::sync::atomic::Ordering;

use anyhow::{Context, Result, bail};
use conclave_engine::config::Measure;
use conclave_engine::reading;
use conclave_protocol::{Check, CheckResult, show};

use super::{Bench, Build, Failed, GATES, MEASUREMENT, outcome};
use crate::sandbox::{Ending, GIVEN, Launch, Network, Place, Ran};
use crate::{clock, secrets};

const SERVE_SCRIPT: &str = include_str!("../../scripts/serve.sh");
pub(super) const MAX_OUTPUT_BYTES: usize = 8 << 20;
const SHOWN_OUTPUT_BYTES: usize = 3000;

/// One run of a measure.
#[derive(Clone, Copy)]
pub struct Sample {
    pub value: f64,
    /// By the engine's own clock.
    pub seconds: f64,
}

impl Bench<'_> {
    /// With standard error joined to the output, as a terminal would show them.
    pub(super) fn shell(self, command: &str) -> Launch {
        self.launch(&["bash", "-o", "pipefail", "-c", &format!("exec 2>&1; {command}")])
    }

    fn launch(self, argv: &[&str]) -> Launch {
        let mut launch = Launch::configured(&self.state.config, argv.iter().map(|arg| arg.to_string()).collect());
        // What one run wrote there, the next could read.
        launch.writable.clear();
        launch.env.insert(crate::cli::LOCKS_HELD.into(), "*".into());
        launch
    }

    /// A run that sees the hidden data has no network to tell of it.
    pub(super) fn with_hidden_data(self, mut launch: Launch) -> Launch {
        let config = &self.state.config;
        let there = config.hosts.get(self.host).and_then(|host| host.hidden.as_ref()).map(Into::into);
        if let Some(outside) = self.hub.project.hidden(config).map(|here| there.unwrap_or(here)) {
            let inside = Path::new(GIVEN).join("hidden");
            launch.env.insert("CONCLAVE_HIDDEN".into(), inside.display().to_string());
            launch.mounts.push((outside, inside));
            launch.network = Network::None;
        }
        launch
    }

    pub(super) async fn run_to_its_end(self, place: &Place, launch: Launch) -> Result<Ran> {
        let limit = clock::minutes(self.state.config.verify.timeout_min);
        let ran = self.hub.sandbox.run(place, launch, limit, MAX_OUTPUT_BYTES).await?;
        // The command's own standard error is in its output, so this is bubblewrap's.
        if ran.ending != Ending::Exited(0) && ran.stderr.starts_with("bwrap:") && ran.stdout.is_empty() {
            bail!("the sandbox did not start: {}", ran.stderr.trim());
        }
        Ok(ran)
    }

    pub(super) async fn run(self, name: &str, command: &str, place: &Place, launch: Launch) -> Result<Ran> {
        let ran = self.run_to_its_end(place, launch).await?;
        match ran.ending {
            Ending::Exited(0) => Ok(ran),
            ending => Err(failed(name, command, &ending.to_string(), &ran).into()),
        }
    }

    /// Gates run on a copy, so that nothing they leave behind reaches a measurement.
    pub(super) async fn gates(self, build: &Build) -> Result<Check> {
        let config = &self.state.config;
        let relayed = config.hosts.iter().map(|(name, host)| (name.as_str(), &host.gates));
        let groups: Vec<_> = [(&config.verify.host[..], &config.verify.gates)]
            .into_iter()
            .chain(relayed)
            .filter(|(_, gates)| !gates.is_empty())
            .collect();
        if groups.is_empty() {
            return Ok(Check::new(GATES, CheckResult::NotRun, "none are set"));
        }
        if !build.passed_gates.load(Ordering::Relaxed) {
            for (there, gates) in groups.iter().map(|(host, gates)| (self.on(host), *gates)).collect::<Vec<_>>() {
                let copy = there.rebuild_here(build).await?.as_deref().unwrap_or(build).copy().await?;
                for (index, gate) in gates.iter().enumerate() {
                    self.say(format!("running gate {} of {}", index + 1, gates.len())).await;
                    self.run(GATES, gate, &copy.place, there.with_hidden_data(self.shell(gate))).await?;
                }
                copy.put_away().await;
            }
            build.passed_gates.store(true, Ordering::Relaxed);
        }
        let passed = |(host, gates): &(&str, &Vec<String>)| match config.hosts.contains_key(*host) {
            true => format!("{} passed on {host}", gates.len()),
            false => format!("{} passed", gates.len()),
        };
        Ok(Check::new(GATES, CheckResult::Passed, groups.iter().map(passed).collect::<Vec<_>>().join(", ")))
    }

    pub(super) fn measuring(self, measure: &Measure, seed: u32) -> Result<Launch> {
        let mut launch = self.with_hidden_data(match &measure.serve {
            Some(serve) => self.launch(&[
                "bash",
                "-c",
                SERVE_SCRIPT,
                "serve.sh",
                serve,
                measure.ready.as_deref().unwrap_or_default(),
                &measure.command,
            ]),
            None => self.shell(&measure.command),
        });
        let free_port = std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?.port();
        launch
            .env
            .extend([("CONCLAVE_SEED".into(), seed.to_string()), ("CONCLAVE_PORT".into(), free_port.to_string())]);
        Ok(launch)
    }

    /// One run, on a copy that no other run has touched.
    pub(super) async fn measure(self, measure: &Measure, build: &Build, seed: u32) -> Result<Sample> {
        let (copy, launch) = (build.copy().await?, self.measuring(measure, seed)?);
        let ran =
            outcome(self.run(MEASUREMENT, &measure.command, &copy.place, launch).await)?.map_err(|mut check| {
                let is_the_services = check.output.lines().last().is_some_and(|line| line.starts_with("The service "));
                if let Some(serve) = measure.serve.as_ref().filter(|_| is_the_services) {
                    check.detail = secrets::hide(&format!("`{}` did not become ready", show::clip(serve, 200)));
                }
                Failed(check)
            })?;
        copy.put_away().await;

        let seconds = ran.seconds - measure.serve.as_ref().and(ran.first_stderr_s).unwrap_or(0.0);
        let number = match ran.stdout_was_cut && measure.pattern.is_some() {
            true => Err(format!("printed more than the limit of {} MB", MAX_OUTPUT_BYTES >> 20)),
            false => value_of(measure, &String::from_utf8_lossy(&ran.stdout), seconds)?,
        };
        // The cause quotes the output, and lanes read it.
        let number = number.map_err(|cause| {
            if self.state.config.verify.hidden.is_some() { "printed no usable number".into() } else { cause }
        });
        Ok(Sample { value: number.map_err(|cause| failed(MEASUREMENT, &measure.command, &cause, &ran))?, seconds })
    }
}

/// The number of one run, or what is wrong with its output.
pub(super) fn value_of(measure: &Measure, output: &str, seconds: f64) -> Result<Result<f64, String>> {
    Ok(match &measure.pattern {
        Some(pattern) => reading::number(&reading::pattern(pattern)?, output),
        None => Ok(seconds * measure.units_per_second().context("the unit is not one of time")?),
    })
}

pub(super) fn shown_output(ran: &Ran) -> String {
    let all = secrets::hide(&format!("{}{}", String::from_utf8_lossy(&ran.stdout), ran.stderr));
    show::inert(all[all.ceil_char_boundary(all.len().saturating_sub(SHOWN_OUTPUT_BYTES))..].trim_end())
}

fn failed(name: &str, command: &str, cause: &str, ran: &Ran) -> Failed {
    let output = shown_output(ran);
    let detail = secrets::hide(&format!("`{}` {cause}", show::clip(command, 200)));
    Failed(Check { output, ..Check::new(name, CheckResult::Failed, detail) })
}
