//! Checks each seat as its session would meet it, and says how to mend what is wrong.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use conclave_engine::config::Config;
use conclave_engine::{Command, Reply, prices};
use conclave_protocol::{Check, CheckResult, Outcome, Seat, Stop, Task, show};
use futures_util::future::join_all;

use crate::agents;
use crate::bench::Builds;
use crate::hosts::{self, Errand, Visit};
use crate::hub::Hub;
use crate::sandbox::{Ending, Launch};

const VERSION_LIMIT: Duration = Duration::from_secs(60);

/// With `ping`, each different seat is also asked for one word, which costs a little.
pub async fn check_seats(hub: &Hub, ping: bool) -> Vec<Check> {
    let state = hub.engine.state();
    let config = &state.config;
    let working = config.cardinals.iter().map(|member| (config.seat(member), Task::Work));
    let declared = config.reviewers.iter().chain(&config.spares).chain(&config.dean).map(|member| config.seat(member));
    let chosen = state.run.reviewer.clone().filter(|_| config.reviewers.is_empty());
    let advising = config.devil_seats().into_iter().chain(declared).chain(chosen).map(|seat| (seat, Task::Ping));

    // Members that are alike but for their names are tried once.
    let mut groups: Vec<(Vec<String>, Seat, Task)> = Vec::new();
    for (seat, task) in working.chain(advising) {
        let how = |seat: &Seat| {
            config.member_in(seat).map(|it| (it.runner, it.model, it.provider, it.command, it.args, it.env, it.host))
        };
        match groups.iter_mut().find(|(_, known, known_task)| how(known) == how(&seat) && *known_task == task) {
            Some((names, ..)) => names.push(seat.name),
            None => groups.push((vec![seat.name.clone()], seat, task)),
        }
    }
    let each = groups.into_iter().map(async |(names, seat, task)| {
        let (result, detail) =
            check_seat(hub, config, &seat, task, ping).await.unwrap_or_else(|it| (failure_of(&it), format!("{it:#}")));
        Check::new(&format!("{} ({})", show::some(&names), seat.label()), result, detail)
    });
    let hosts = config.hosts.keys().map(async |name| {
        let described = visit(hub, config, name).await.map(|visit| {
            visit.map(|it| {
                format!(
                    "{}, {}; Conclave {}; {}",
                    it.machine.name,
                    it.machine.hardware,
                    hosts::VERSION,
                    it.machine.confinement.name()
                )
            })
        });
        let (result, detail) = described
            .map_or_else(|it| (failure_of(&it), format!("{it:#}")), |it| (CheckResult::Passed, it.unwrap_or_default()));
        Check::new(&format!("Host {name}"), result, detail)
    });
    [join_all(hosts).await, join_all(each).await].concat()
}

#[derive(Debug, thiserror::Error)]
#[error("its job is still queued after a minute, so it was not checked")]
struct StillQueued;

fn failure_of(error: &anyhow::Error) -> CheckResult {
    if error.is::<StillQueued>() { CheckResult::NotRun } else { CheckResult::Failed }
}

pub async fn visit(hub: &Hub, config: &Config, host: &str) -> Result<Option<Arc<Visit>>> {
    let errand = Errand { host, slot: "doctor", session: None, is_exclusive: false };
    tokio::time::timeout(VERSION_LIMIT, hosts::visit(hub, config, errand, |_| async {}))
        .await
        .map_err(|_| StillQueued)?
}

async fn check_seat(hub: &Hub, config: &Config, seat: &Seat, task: Task, ping: bool) -> Result<(CheckResult, String)> {
    let member = config.member_in(seat).context("it is not in conclave.toml")?;
    let program = agents::require_launchable(hub, config, &member, task)?;
    let mut facts = vec![seat.billing.clone()];
    if !matches!(seat.runner.as_str(), "custom" | "api") {
        facts.insert(0, version(hub, config, &member.host, program).await?);
    }
    // A custom Cardinal may know no other way to run than to work.
    if ping && (seat.runner != "custom" || task != Task::Work) {
        facts.push(answer(hub, seat).await?);
    }
    let route = config.route(&member);
    let unpriced = route.model.filter(|model| route.provider.is_some() && !prices::of(model, &config.prices).1);
    let warnings = [
        unpriced.map(|model| {
            let prices::Price { input, output, .. } = prices::UNKNOWN;
            format!("its price is unknown, and counts as ${input} and ${output} a million tokens until you add [prices.\"{model}\"]")
        }),
        (seat.runner == "grok").then(|| "this runner has never been tried against the real CLI".into()),
    ];
    let result = if warnings.iter().any(Option::is_some) { CheckResult::Flagged } else { CheckResult::Passed };
    facts.extend(warnings.into_iter().flatten());
    Ok((result, facts.join("; ")))
}

async fn version(hub: &Hub, config: &Config, host: &str, program: String) -> Result<String> {
    let scratch = visit(hub, config, host).await?.map_or(hub.builds.clone(), Builds::on).scratch();
    let launch = Launch::configured(config, vec![program.clone(), "--version".into()]);
    let ran = hub.sandbox.run(&scratch.place, launch, VERSION_LIMIT, 4096).await?;
    if ran.ending != Ending::Exited(0) {
        let said = show::clip(&show::one_line(&ran.stderr), 300);
        bail!(
            "in the sandbox, `{program} --version` {}: {said} List the folders that it needs in `read` under [sandbox]",
            ran.ending
        );
    }
    Ok(show::clip(&show::one_line(&String::from_utf8_lossy(&ran.stdout)), 60))
}

async fn answer(hub: &Hub, seat: &Seat) -> Result<String> {
    let Reply::Pinging(id) = hub.engine.send(Command::Ping(Box::new(seat.clone()))).await? else {
        bail!("it was not pinged")
    };
    let state = hub.engine.until(|state| state.session(id).is_none().then(|| state.run.clone())).await;
    let session = hub.store.session(id).await?.context("its session was not stored")?;
    let end = session.end.context("its session has not ended")?;
    match (&end.outcome, state.limits.get(&seat.provider)) {
        (Outcome::Finished, _) => {
            Ok(format!("answered in {:.1} s, for {}", end.at.seconds_since(session.started_at), session.spent))
        }
        (Outcome::Stopped(Stop::Limit(kind)), Some(limit)) => {
            let fix = if kind.needs_the_pope() {
                "Check its key, login and credit"
            } else {
                "Check its `base_url`, or try later"
            };
            bail!("{}: {} {fix}", kind.words(), limit.cause)
        }
        (outcome, _) => bail!("the ping {}", outcome.describe()),
    }
}
