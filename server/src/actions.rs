//! Carries out what a caller asks for, whichever interface it came through.

use anyhow::{Result, bail};
use conclave_engine::answers::is_same_idea;
use conclave_engine::{Actor, Command, Refusal, Reply};
use conclave_protocol::{Action, Done, Idea, IdeaId, WinState};

use crate::configure::configure;
use crate::hub::Hub;
use crate::{agents, secrets};

pub async fn perform(hub: &Hub, actor: &Actor, action: Action) -> Result<Done> {
    actor.may(&action)?;
    if let Action::Approve { win, .. } | Action::Reject { win, .. } | Action::Finish { top: Some(win), .. } = &action
        && let closed = hub.store.win(*win).await?
        && !closed.state.is_open()
    {
        match (&action, closed.state) {
            // The second half of a double click.
            (Action::Approve { .. }, WinState::Merged) | (Action::Reject { .. }, WinState::Rejected) => {
                return Ok(Done::default());
            }
            (Action::Finish { .. }, WinState::Merged) => {
                return hub.engine.send(Command::Finish { top: None, patches: None }).await.map(|_| Done::default());
            }
            (_, state) => {
                bail!(Refusal::Conflict(format!(
                    "Win #{win} is {}, and takes no ruling. `conclave recheck {win}` offers it again.",
                    state.word()
                )))
            }
        }
    }
    let send = |command| hub.engine.send(command);
    let reply = match action {
        Action::Check => configure(hub, None, false).await,
        Action::Start { lanes, new_providers } => configure(hub, Some(lanes), new_providers).await,
        Action::Pause { lanes, now } => send(Command::Pause { lanes, now }).await,
        Action::End { now } => send(Command::End { now }).await,
        Action::Approve { win, patch, patches, only } => send(Command::Approve { win, patch, patches, only }).await,
        Action::Reject { win, reason } => send(Command::Reject { win, reason }).await,
        Action::Revert { win, reason } => send(Command::Revert { win: hub.store.win(win).await?.into(), reason }).await,
        Action::Recheck { win } => send(Command::Recheck(hub.store.win(win).await?.into())).await,
        Action::Finish { top, patches } => send(Command::Finish { top, patches }).await,
        Action::Ping { text } => {
            let sent = crate::watchers::pings::send_now(hub, &conclave_protocol::show::clip(&text, 2000)).await;
            sent.map(|()| Reply::Done).map_err(|error| Refusal::Conflict(format!("{error:#}")).into())
        }
        Action::Tell { lane, text, about, now } => {
            send(Command::Tell { lane, text: secrets::hide(&text), about, now }).await
        }
        Action::KeepGoing => send(Command::KeepGoing).await,
        Action::SetBudget(caps) => send(Command::SetBudget(caps)).await,
        Action::Judge { win: None, grant } => send(Command::Judge { win: None, grant }).await,
        Action::Judge { win: Some(win), grant } => {
            send(Command::Judge { win: Some(hub.store.win(win).await?.into()), grant }).await
        }
        Action::Answer { question, text } => send(Command::Answer { question, text: secrets::hide(&text) }).await,
        Action::Ask { text, options } => {
            let options = options.iter().map(|option| secrets::hide(option)).collect();
            send(Command::Ask { lane: actor.name().into(), text: secrets::hide(&text), options }).await
        }
        Action::Retry { provider } => send(Command::Retry(provider)).await,
        Action::Devils { brief, only } => send(Command::Devils { brief: secrets::hide(&brief), only }).await,
        Action::SendIdea { idea, lane } => {
            send(Command::SendIdea { idea: untried_idea(hub, idea).await?.into(), lane }).await
        }
        Action::Post { section, text } => {
            send(Command::Post { sender: actor.name().into(), section, text: secrets::hide(&text) }).await
        }
        Action::Offer { summary } => agents::offer(hub, actor, secrets::hide(&summary)).await,
    }?;
    Ok(match reply {
        Reply::Offered(win) => Done { win: Some(win), ..Done::default() },
        Reply::Called(round) => Done { round: Some(round), ..Done::default() },
        Reply::Done | Reply::Pinging(_) | Reply::Admitted(_) | Reply::Wait => Done::default(),
    })
}

/// Refuses an idea that has been tried in this run under another number.
async fn untried_idea(hub: &Hub, id: IdeaId) -> Result<Idea> {
    let idea = hub.store.idea(id).await?.ok_or_else(|| Refusal::NotFound(format!("There is no idea #{id}.")))?;
    let is_twin = |other: &Idea| {
        other.id != id && other.run == idea.run && other.lane.is_some() && is_same_idea(&other.title, &idea.title)
    };
    if let Some(twin) = hub.store.search(is_twin).await?.pop() {
        let outcome = twin.outcome.unwrap_or_default();
        bail!(Refusal::Conflict(format!("This repeats idea #{} ({}). {outcome}", twin.id, twin.state.word())));
    }
    Ok(idea)
}
