//! Carries out what a caller asks for, whichever interface it came through.

use anyhow::{Result, bail};
use conclave_engine::answers::is_same_idea;
use conclave_engine::{Actor, Command, Intent, Refusal, Reply};
use conclave_protocol::{Action, Done, Idea, IdeaId, Section, WinState};

use crate::configure::configure;
use crate::hub::Hub;
use crate::{agents, dean, drive, secrets, work};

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
        Action::Check => configure(hub, Intent::Check, false).await,
        Action::Start { lanes, new_providers } => configure(hub, Intent::Start(lanes), new_providers).await,
        Action::Pause { lanes, now } => send(Command::Pause { lanes, now }).await,
        Action::End { now } => {
            send(Command::StopDrive).await.ok();
            send(Command::End { now }).await
        }
        Action::Drive(request) => drive::begin(hub, request).await,
        Action::ResumeDrive => drive::resume(hub).await,
        Action::HoldDrive => send(Command::HoldDrive).await,
        Action::StopDrive => send(Command::StopDrive).await,
        Action::AnswerGate { text } => drive::answer_gate(hub, secrets::hide(&text)).await,
        Action::Approve { win, patch, patches, only } => send(Command::Approve { win, patch, patches, only }).await,
        Action::Reject { win, reason } => send(Command::Reject { win, reason }).await,
        Action::Revert { win, reason } => send(Command::Revert { win: hub.store.win(win).await?.into(), reason }).await,
        Action::Recheck { win } => send(Command::Recheck(hub.store.win(win).await?.into())).await,
        Action::Finish { top, patches } => send(Command::Finish { top, patches }).await,
        Action::Ping { text, from } => return ping(hub, actor, actor.sender(from), secrets::hide(&text)).await,
        Action::Tell { lane, text, about, now } => {
            let text = if about.is_empty() || text.trim().is_empty() { text } else { format!("On {about}: {text}") };
            send(Command::Tell { from: actor.name().into(), lane, text: secrets::hide(&text), now }).await
        }
        Action::Batch { paths, approved } => work::batch::begin(hub, &paths, approved).await,
        Action::Rounds { plan, mode, rounds, local } => {
            work::rounds::begin(hub, work::rounds::Flags { plan, mode, rounds, local }).await
        }
        Action::AskDean { text } => dean::ask(hub, secrets::hide(&text)).await,
        Action::Accept { counsel, proposal, to_edit } => dean::accept(hub, counsel, proposal, to_edit).await,
        Action::Dismiss { counsel, proposal } => {
            send(Command::RuleOnProposal { counsel, proposal, accepts: false, ideas: Vec::new() }).await
        }
        Action::Handoff { lane, path, text } => agents::hand_off(hub, actor, lane, &path, &secrets::hide(&text)).await,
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
        Action::Post { section, text, from } => {
            send(Command::Post {
                sender: actor.sender(from),
                section,
                text: secrets::hide(&text),
                is_a_seats: *actor != Actor::Pope,
            })
            .await
        }
        Action::Release { words, from } => match release(hub, &actor.sender(from), &words).await? {
            0 => bail!(Refusal::NotFound("There is no such claim. `conclave board Claims` lists them.".into())),
            _ => Ok(Reply::Done),
        },
        Action::Offer { summary } => agents::offer(hub, actor, secrets::hide(&summary)).await,
    }?;
    Ok(match reply {
        Reply::Offered(win) => Done { win: Some(win), ..Done::default() },
        Reply::Called(round) => Done { round: Some(round), ..Done::default() },
        Reply::Asked(counsel) => Done { counsel: Some(counsel), ..Done::default() },
        Reply::Done | Reply::Pinging(_) | Reply::Admitted(_) | Reply::Wait => Done::default(),
    })
}

/// A seat's goes out with the engine's own. The Pope's goes at once, so that it can say why it failed.
async fn ping(hub: &Hub, actor: &Actor, sender: String, text: String) -> Result<Done> {
    let is_a_seats = *actor != Actor::Pope;
    hub.engine.send(Command::Post { sender, section: Section::Pings, text: text.clone(), is_a_seats }).await?;
    if is_a_seats {
        return Ok(Done::default());
    }
    let note =
        crate::watchers::pings::send_now(hub, &text).await.map_err(|error| Refusal::Conflict(format!("{error:#}")))?;
    Ok(Done { note, ..Done::default() })
}

/// Returns how many claims had these words.
pub async fn release(hub: &Hub, sender: &str, words: &str) -> Result<usize> {
    let mut withdrawn = hub.store.claims_of(hub.engine.state().run.board(), sender).await?;
    withdrawn.retain(|claim| claim.text.to_lowercase().contains(&words.trim().to_lowercase()));
    let count = withdrawn.len();
    if count > 0 {
        hub.engine.send(Command::EditBoard { added: Vec::new(), withdrawn }).await?;
    }
    Ok(count)
}

/// Refuses an idea that has been tried in this run under another number.
pub async fn untried_idea(hub: &Hub, id: IdeaId) -> Result<Idea> {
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
