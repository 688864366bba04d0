//! Shows the stack as branches or as stacked pull requests, and brings back what is said on those. Each pass starts
//! from what the remote has, so one that is cut off is simply made again.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use conclave_engine::config::{Config, Via};
use conclave_engine::{Command, State, scope};
use conclave_protocol::{Check, Pull, Stage, Step, Topic, Win, WinState, show};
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
        (state.run.base.commit.clone(), state.best_tree().cloned(), state.stage().map(|it| (it.number, it.step)))
    };
    let has_work = |state: &State| {
        matches!(state.config.delivery.via, Some(Via::Branch | Via::Pr))
            && (!state.run.stack.is_empty() || state.run.pulls.iter().any(|it| !it.is_closed))
    };
    loop {
        let seen = hub.engine.until(|state| has_work(state).then(|| facts(state))).await;
        hub.notice(Topic::Pulls, deliver(&hub).await).await;
        let poll = Duration::from_secs_f64(hub.engine.state().config.delivery.poll_s);
        tokio::time::timeout(poll, hub.engine.until(|state| (facts(state) != seen).then_some(()))).await.ok();
    }
}

fn stage_of<'a>(state: &'a State, win: &Win) -> Option<&'a Stage> {
    let (work, piece) =
        (state.run.work.as_ref().filter(|work| work.rounds.is_some())?, state.lane(&win.lane)?.piece.as_ref()?);
    work.stages.iter().find(|stage| stage.number == piece.stage)
}

/// A round's wins go together once it is done, and so do a piece's. A later win joins them only if it lies on them.
fn gather(state: &State) -> Vec<Pull> {
    let (mut pulls, mut under) = (state.run.pulls.clone(), None::<(&Win, usize)>);
    let number = |win: &Win| stage_of(state, win).map(|stage| stage.number);
    for win in state.stack().take_while(|win| stage_of(state, win).is_none_or(|stage| stage.step == Step::Done)) {
        let belongs = |(under, _): &(&Win, usize)| {
            state.run.work.is_some()
                && (under.lane == win.lane || number(win).is_some() && number(win) == number(under))
        };
        let index = pulls.iter().position(|pull| pull.wins.contains(&win.id)).unwrap_or_else(|| {
            let index = under.filter(belongs).map_or(pulls.len(), |(_, index)| index);
            if index == pulls.len() {
                let name = number(win).map_or(format!("win-{}", win.id), |round| format!("round-{round}"));
                // The run's start tells its branches from those of another clone, or of a state that was deleted.
                let name = format!("conclave-{}/{name}", state.run.started_at.unwrap_or_default().0 / 1000);
                let is_taken = pulls.iter().any(|pull| pull.branch == name);
                pulls.push(Pull {
                    branch: if is_taken { format!("{name}-{}", win.id) } else { name },
                    ..Pull::default()
                });
            }
            pulls[index].wins.push(win.id);
            index
        });
        under = Some((win, index));
    }
    pulls
}

pub async fn deliver(hub: &Hub) -> Result<()> {
    let _pushing = hub.push_lock.lock().await;
    let state = hub.engine.state();
    if state.best_tree().is_none() || !matches!(state.config.delivery.via, Some(Via::Branch | Via::Pr)) {
        return Ok(());
    }
    let (mut pulls, mut feedback) = (gather(&state), Vec::new());
    let delivered = deliver_each(hub, &state, &mut pulls, &mut feedback).await;
    if pulls != state.run.pulls {
        hub.engine.report(Command::Pulls { run: state.run.id, pulls, feedback }).await;
    }
    delivered
}

async fn deliver_each(
    hub: &Hub,
    state: &State,
    pulls: &mut [Pull],
    feedback: &mut Vec<(String, String)>,
) -> Result<()> {
    let (commits, base) = (stack_commits(hub, state).await?, &state.run.base_branch);
    let remote = hub.user.remote_for(base).await.filter(|_| state.config.pace.push);
    let mut open = Vec::new();
    for pull in pulls.iter_mut().filter(|pull| !pull.is_closed) {
        let mut wins = Vec::new();
        for id in &pull.wins {
            wins.extend(
                Some(hub.store.win(*id).await?).filter(|win| matches!(win.state, WinState::Proved | WinState::Merged)),
            );
        }
        let place = state.run.stack.iter().rposition(|id| pull.wins.contains(id));
        let top = place.map(|place| commits[place].clone()).or(wins.last().and_then(|win| win.merged_as.clone()));
        if let Some(top) = &top {
            hub.user.publish(&hub.mirror, &pull.branch, top, remote.as_deref()).await?;
        }
        open.push((place, top, wins, pull));
    }
    open.sort_by_key(|(place, ..)| *place);

    let mut under = base.clone();
    let wants_pulls = state.config.delivery.via == Some(Via::Pr) && state.config.pace.push;
    for (place, top, wins, pull) in open {
        if let Some(remote) = remote.as_deref().filter(|_| wants_pulls) {
            let shown = async {
                let github = GitHub { checkout: &hub.project.root, url: &hub.user.push_url(remote).await? };
                // GitHub refuses to open or retarget a pull request that would have no commits.
                let top = match top {
                    Some(top) if place.is_none() && hub.user.remote_has(remote, base, &top).await? => None,
                    top => top,
                };
                let fields = json!({"base": under, "title": title(state, &wins), "body": body(state, &wins)});
                let found = match (github.pull_of(&pull.branch).await?, &top) {
                    (None, None) => return Ok(()),
                    (None, Some(_)) => github.open(&pull.branch, fields.clone()).await?,
                    (Some(found), _) => found,
                };
                pull.url = found["html_url"].as_str().filter(|url| url.starts_with("http")).map(String::from);
                let Some(top) = top.as_ref().filter(|_| found["state"] == "open") else {
                    return if found["state"] == "open" {
                        github.change(&found, json!({"state": "closed"})).await.map(drop)
                    } else {
                        Ok(())
                    };
                };
                if found["base"]["ref"] != fields["base"] || found["body"] != fields["body"] {
                    github.change(&found, fields).await?;
                }
                if place.is_none() {
                    // Its commits on the base are what marks it as merged.
                    return hub.user.advance(remote, base, top).await;
                }
                hear(state, &wins, pull, github.remarks(&found, &top.0).await?, feedback);
                anyhow::Ok(())
            };
            shown
                .await
                .with_context(|| format!("{} is delivered as a branch, but not as a pull request", pull.branch))?;
        }
        pull.is_closed = place.is_none();
        under = if pull.is_closed { under } else { pull.branch.clone() };
    }
    anyhow::ensure!(
        !wants_pulls || remote.is_some(),
        "There is no remote, so the work is delivered as branches and not as pull requests."
    );
    Ok(())
}

/// A remark on a file goes to the lane that owns it, and any other to the lane of the last win.
fn hear(
    state: &State,
    wins: &[Win],
    pull: &mut Pull,
    remarks: Vec<super::github::Remark>,
    feedback: &mut Vec<(String, String)>,
) {
    for remark in remarks {
        let owns = |win: &&Win| {
            state
                .config
                .spec(&win.lane)
                .zip(remark.path.as_ref())
                .is_some_and(|(spec, path)| spec.files.iter().any(|it| scope::Area::of(it).holds(path)))
        };
        if let Some(win) = wins.iter().rfind(owns).or(wins.last()).filter(|_| !pull.heard.contains(&remark.id)) {
            feedback.push((win.lane.clone(), crate::secrets::hide(&remark.text)));
            pull.heard.push(remark.id);
        }
    }
}

fn title(state: &State, wins: &[Win]) -> String {
    let title = |win: &Win| {
        stage_of(state, win).map_or(win.summary.clone(), |stage| format!("Round {}: {}", stage.number, stage.title))
    };
    show::clip(&wins.first().map(title).unwrap_or_default(), 200)
}

fn body(state: &State, wins: &[Win]) -> String {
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
    if let Some(stage) = wins.first().and_then(|win| stage_of(state, win)) {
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
