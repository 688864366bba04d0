//! Shows the stack as branches or as stacked pull requests, and brings back what is said on those. Each pass starts
//! from what the remote has, so one that is cut off is simply made again.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use conclave_engine::config::{Config, Via};
use conclave_engine::{Command, Remark, State};
use conclave_protocol::{Check, Oid, Pull, Stage, Topic, Win, WinState, show};
use serde_json::json;

use super::base::stack_commits;
use super::github::GitHub;
use crate::hub::Hub;
use crate::report::{block, text};

const MAX_BODY_CHARS: usize = 60_000;

pub fn describe(config: &Config) -> &'static str {
    match (config.delivery.via, config.pace.push) {
        (None | Some(Via::Merge), _) => "a merge here, when you approve it",
        (Some(Via::Pr), true) => "pull requests; approving one pushes it to the base branch",
        (Some(Via::Branch | Via::Pr), _) => "a branch for each",
    }
}

pub async fn run(hub: Arc<Hub>) {
    let facts = |state: &State| {
        let due = state.run.pulls.iter().filter(|pull| state.is_due(pull)).count();
        (state.run.base.commit.clone(), state.best_tree().cloned(), due)
    };
    let has_work = |state: &State| state.delivers_branches() && state.run.pulls.iter().any(|pull| !pull.is_closed);
    loop {
        let seen = hub.engine.until(|state| has_work(state).then(|| facts(state))).await;
        hub.notice(Topic::Pulls, deliver(&hub).await).await;
        let poll = Duration::from_secs_f64(hub.engine.state().config.delivery.poll_s);
        tokio::time::timeout(poll, hub.engine.until(|state| (facts(state) != seen).then_some(()))).await.ok();
    }
}

struct Delivery {
    pull: Pull,
    /// Those that are proved or merged.
    wins: Vec<Win>,
    /// That of its top in the stack, until all of it has left.
    place: Option<usize>,
    top: Option<Oid>,
}

/// Those that are due, lowest in the stack first.
async fn deliveries(hub: &Hub, state: &State) -> Result<Vec<Delivery>> {
    let (commits, mut all) = (stack_commits(hub, state).await?, Vec::new());
    for pull in state.run.pulls.iter().filter(|pull| !pull.is_closed).cloned() {
        let mut wins = Vec::new();
        for id in &pull.wins {
            wins.extend(
                Some(hub.store.win(*id).await?).filter(|win| matches!(win.state, WinState::Proved | WinState::Merged)),
            );
        }
        let place = state.run.stack.iter().rposition(|id| pull.wins.contains(id));
        let top = place.map(|place| commits[place].clone()).or(wins.last().and_then(|win| win.merged_as.clone()));
        all.push(Delivery { pull, wins, place, top });
    }
    all.sort_by_key(|delivery| delivery.place);
    Ok(all.into_iter().take_while(|delivery| state.is_due(&delivery.pull)).collect())
}

pub async fn deliver(hub: &Hub) -> Result<()> {
    let _pushing = hub.push_lock.lock().await;
    let state = hub.engine.state();
    if state.best_tree().is_none() || !state.delivers_branches() {
        return Ok(());
    }
    let (deliveries, mut under) = (deliveries(hub, &state).await?, state.run.base_branch.clone());
    let remote = hub.user.remote_for(&under).await.filter(|_| state.config.pace.push);
    for (branch, top) in
        deliveries.iter().filter_map(|it| Some((&it.pull.branch, it.top.as_ref()?))).collect::<Vec<_>>()
    {
        hub.user.publish(&hub.mirror, branch, top, remote.as_deref()).await?;
    }
    let wants_pulls = state.config.delivery.via == Some(Via::Pr) && state.config.pace.push;
    for mut delivery in deliveries {
        let (known, mut remarks) = (delivery.pull.clone(), Ok(Vec::new()));
        if let Some(remote) = remote.as_deref().filter(|_| wants_pulls) {
            remarks = show_on_github(hub, &state, remote, &under, &mut delivery).await;
        }
        let pull = Pull { is_closed: delivery.place.is_none() && remarks.is_ok(), ..delivery.pull };
        under = if pull.is_closed { under } else { pull.branch.clone() };
        let news: Vec<_> =
            remarks.iter().flatten().filter(|remark| !pull.heard.contains(&remark.id)).cloned().collect();
        if pull != known || !news.is_empty() {
            hub.engine.report(Command::PullSeen { pull, remarks: news }).await;
        }
        remarks.with_context(|| format!("{} is delivered as a branch, but not as a pull request", known.branch))?;
    }
    anyhow::ensure!(
        !wants_pulls || remote.is_some(),
        "There is no remote, so the work is delivered as branches and not as pull requests."
    );
    Ok(())
}

async fn show_on_github(
    hub: &Hub,
    state: &State,
    remote: &str,
    under: &str,
    Delivery { pull, wins, place, top }: &mut Delivery,
) -> Result<Vec<Remark>> {
    let (github, base) =
        (GitHub { checkout: &hub.project.root, url: &hub.user.push_url(remote).await? }, &state.run.base_branch);
    // GitHub refuses to open or retarget a pull request that would have no commits.
    let top = match top {
        Some(top) if place.is_none() && hub.user.remote_has(remote, base, top).await? => None,
        top => top.as_ref(),
    };
    let fields = json!({"base": under, "title": title(state.round_of(pull), wins), "body": body(state, state.round_of(pull), wins)});
    let found = match (github.pull_of(&pull.branch).await?, top) {
        (None, None) => return Ok(Vec::new()),
        (None, Some(_)) => github.open(&pull.branch, fields.clone()).await?,
        (Some(found), _) => found,
    };
    pull.url = found["html_url"].as_str().filter(|url| url.starts_with("http")).map(String::from);
    match top.zip(wins.last()) {
        _ if found["state"] != "open" => {}
        None => drop(github.change(&found, json!({"state": "closed"})).await?),
        Some((top, last)) => {
            if found["base"]["ref"] != fields["base"] || found["body"] != fields["body"] {
                github.change(&found, fields).await?;
            }
            if place.is_some() {
                return github.remarks(&found, &top.0, last.id).await;
            }
            // Its commits on the base are what marks it as merged.
            hub.user.advance(remote, base, top).await?;
        }
    }
    Ok(Vec::new())
}

fn title(round: Option<&Stage>, wins: &[Win]) -> String {
    let of_round = round.map(|stage| format!("Round {}: {}", stage.number, stage.title));
    show::clip(&of_round.or(wins.first().map(|win| win.summary.clone())).unwrap_or_default(), 200)
}

fn body(state: &State, round: Option<&Stage>, wins: &[Win]) -> String {
    // Or an agent's words could call people to it.
    let text = |words: &str| text(words).replace('@', "@\u{200b}");
    let check = |check: &Check| {
        let shows_output = !check.output.is_empty() && !state.run.has_hidden_data;
        let output = shows_output
            .then(|| format!("\n<details><summary>Output</summary>\n\n{}\n\n</details>\n\n", block(&check.output)));
        format!(
            "- {} {}: {}\n{}",
            check.result.mark(),
            text(&check.name),
            text(&check.detail),
            output.unwrap_or_default()
        )
    };
    let mut body = String::from("Conclave ran each of these checks itself, on a clean checkout.\n\n");
    if let Some(stage) = round {
        body.extend(
            stage.checks.iter().map(check).chain(stage.risks.iter().map(|risk| format!("- Risk: {}\n", text(risk)))),
        );
    }
    for win in wins {
        let result =
            win.proof.comparison.as_ref().map(|it| format!("**{}**\n\n", text(&it.show()))).unwrap_or_default();
        body += &format!("\n## {}\n\n{result}", text(&win.summary));
        body.extend(
            win.proof
                .checks
                .iter()
                .map(check)
                .chain(win.findings().map(|it| format!("- Finding: {}\n", text(&it.to_string())))),
        );
    }
    show::clip(body.trim_end(), MAX_BODY_CHARS)
}
