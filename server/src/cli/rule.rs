//! Offering a win, and ruling on one.

use anyhow::{Context, Result, bail, ensure};
use conclave_protocol::*;

use super::server::{connect, seat_address};
use super::status::way_on;
use super::terminal::{say, wait};
use crate::client::Client;
use crate::git::Git;

pub async fn offer(summary: String) -> Result<()> {
    let address = seat_address().context("Only a Cardinal can offer a win, from inside its session.")?;
    let done = Client::new(address)?.act(&Action::Offer { summary }).await?;
    say(format!(
        "Offered HEAD as win #{}. Go on: the verdict will be in your next brief, and in `conclave status`.",
        done.win.unwrap_or_default()
    ));
    let uncommitted = Git::at(".".as_ref()).args(["diff", "--name-only", "HEAD"]).text().await.unwrap_or_default();
    if !uncommitted.is_empty() {
        say(format!("Your uncommitted changes are not part of it: {}", uncommitted.replace('\n', ", ")));
    }
    Ok(())
}

pub async fn hand_off(lane: String, path: &std::path::Path, text: String) -> Result<()> {
    let address = seat_address().context("Only a Cardinal can hand off its work, from inside its session.")?;
    let git = |args: &[&str]| Git::at(".".as_ref()).arg("--literal-pathspecs").args(args).arg("--").arg(path).text();
    let changed = git(&["status", "--porcelain"]).await?;
    ensure!(changed.is_empty(), "{} has changes that are not committed. Commit them first.", path.display());
    let top = std::path::PathBuf::from(Git::at(".".as_ref()).args(["rev-parse", "--show-toplevel"]).text().await?);
    let whole = path.canonicalize().with_context(|| format!("There is no {}", path.display()))?;
    let path = whole.strip_prefix(top)?.to_string_lossy().into_owned();
    Client::new(address)?.act(&Action::Handoff { lane: lane.clone(), path, text }).await?;
    say(format!("It is in the next brief of {lane}."));
    Ok(())
}

pub async fn tell(action: Action, done: &str) -> Result<()> {
    say(connect().await?.act(&action).await?.note.as_deref().unwrap_or(done));
    Ok(())
}

pub async fn answer(id: &str, text: String) -> Result<()> {
    if id == "gate" {
        return tell(Action::AnswerGate { text }, "The deliberation goes on.").await;
    }
    let number =
        id.trim_start_matches("question:").parse().with_context(|| format!("`{id}` is not a question's id"))?;
    tell(Action::Answer { question: PostId(number), text }, "Answered. Every lane reads it in its next brief.").await
}

fn win_id(id: &str) -> Result<WinId> {
    if id == "budget" {
        bail!("{}", way_on(Halt::Cap(Cap::Usd)));
    }
    let number = id.trim_start_matches('#').parse().ok();
    number
        .map(WinId)
        .with_context(|| format!("`{id}` is not a win's number. `conclave status` lists what waits for you."))
}

pub async fn approve(id: &str, only: bool) -> Result<()> {
    let client = connect().await?;
    match id.split_once(':') {
        Some(("login", provider)) => return client.act(&Action::Retry { provider: provider.into() }).await.map(drop),
        Some(("question", _)) => return answer(id, "Yes.".into()).await,
        Some(("dean", proposal)) => return super::dean::accept(&client, proposal).await,
        Some(("lane", lane)) => return super::run::resume(vec![lane.into()]).await,
        _ if id == "gate" => return answer(id, String::new()).await,
        _ => {}
    }
    let before: Snapshot = client.get("snapshot").await?;
    if id == "plan" {
        require_plan(&before)?;
        return super::run::start(Vec::new(), false).await;
    }
    ensure!(
        id != "finish" || matches!(before.run.halt, Some(Halt::FinishLine | Halt::Settled)),
        "The team is not at the finish line. `conclave end` ends the run."
    );
    if let Some(commit) = win_id(id).ok().and_then(|id| before.win(id)?.merged_as.as_ref()) {
        say(format!(
            "Win #{id} was merged earlier, as {}. If you have taken it out since, `conclave recheck {id}` offers it again.",
            commit.short()
        ));
        return Ok(());
    }
    let (action, top) = match id {
        "finish" => {
            (Action::Finish { top: before.run.stack.last().copied(), patches: None }, before.run.stack.last().copied())
        }
        _ => (Action::Approve { win: win_id(id)?, patch: None, patches: None, only }, Some(win_id(id)?)),
    };
    client.act(&action).await?;
    if id == "finish" {
        say("The run has ended.");
    }
    match top {
        Some(top) => report_merge(&client, &before, top).await,
        None => Ok(()),
    }
}

fn require_plan(snapshot: &Snapshot) -> Result<()> {
    ensure!(snapshot.rulings().iter().any(|ruling| ruling.kind == "plan"), "No plan waits for you.");
    Ok(())
}

pub async fn revert(id: &str, reason: String) -> Result<()> {
    let (client, id) = (connect().await?, win_id(id)?);
    client.act(&Action::Revert { win: id, reason }).await?;
    wait(&client, "Gating the base without it", |it| it.win(id).is_none_or(|win| win.revert.is_none())).await?;
    let win: Win = client.get(&format!("wins/{id}")).await?;
    ensure!(win.state != WinState::Merged, "{}", win.setback().unwrap_or_default());
    say(format!("#{id}: {}", win.reason.unwrap_or_default()));
    Ok(())
}

pub async fn recheck(id: &str) -> Result<()> {
    let client = connect().await?;
    let new = client.act(&Action::Recheck { win: win_id(id)? }).await?.win.unwrap_or_default();
    let is_judged = |it: &Snapshot| {
        it.run.blocked.is_some() || it.win(new).is_some_and(|win| win.state != WinState::Checking || win.hold.is_some())
    };
    let snapshot = wait(&client, "Checking it again", is_judged).await?;
    let win = snapshot.win(new).context("the new win is gone")?;
    say(format!("#{new} is {}: {}", win.state.word(), snapshot.verdict(win)));
    Ok(())
}

/// Waits until the base holds the win, or says why it does not.
async fn report_merge(client: &Client, before: &Snapshot, id: WinId) -> Result<()> {
    let is_decided = |snapshot: &Snapshot| {
        let waits_for_another =
            snapshot.run.stack.contains(&id) && snapshot.run.only.is_none() && !snapshot.taken_along(id).is_empty();
        snapshot.run.blocked.is_some()
            || waits_for_another
            || snapshot.win(id).is_none_or(|win| !win.state.is_open() || win.approval.is_none())
    };
    let after = wait(client, "Merging when the stack is green", is_decided).await?;
    let win: Win = client.get(&format!("wins/{id}")).await?;
    let along = before.stack().filter(|it| it.id != id).filter_map(|it| after.win(it.id));
    for merged in along.chain([&win]) {
        if let Some(commit) = &merged.merged_as {
            say(format!(
                "Merged #{} into {} as {}: {}",
                merged.id,
                after.run.base_branch,
                commit.short(),
                merged.summary
            ));
        }
    }
    if win.state == WinState::Merged {
        return Ok(());
    }
    match (win.merge_error.or(win.reason), after.run.blocked) {
        (Some(cause), _) => bail!("Win #{id} is not merged: {cause}"),
        (None, Some(check)) => {
            bail!("Win #{id} is approved, and merges once the stack can be checked: {}", check.detail)
        }
        (None, None) => bail!("Win #{id} is approved, and merges once you have ruled on the wins under it."),
    }
}

pub async fn reject(id: &str, reason: String) -> Result<()> {
    if id.starts_with("question:") || id == "gate" {
        return answer(id, format!("No. {reason}")).await;
    }
    if let Some(proposal) = id.strip_prefix("dean:") {
        let (counsel, proposal) = super::dean::proposal_id(proposal)?;
        return tell(Action::Dismiss { counsel, proposal }, "Dismissed.").await;
    }
    let client = connect().await?;
    if id == "plan" {
        require_plan(&client.get("snapshot").await?)?;
        client.act(&Action::End { now: false }).await?;
        say("Nothing of it will be built.");
    } else if id == "finish" {
        client.act(&Action::KeepGoing).await?;
        client.act(&Action::Post { section: Section::Decisions, text: reason, from: None }).await?;
        say("The team goes on beyond the finish line.");
    } else {
        client.act(&Action::Reject { win: win_id(id)?, reason }).await?;
        say(format!("Rejected #{}. Its lane reads your reason in its next brief.", win_id(id)?));
    }
    Ok(())
}
