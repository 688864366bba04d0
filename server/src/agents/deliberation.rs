//! One call of a deliberation: its brief from the focus's files, and its answer into one.

use std::time::Instant;

use anyhow::{Context, Result};
use askama::Template;
use conclave_engine::config::Config;
use conclave_engine::{Command, Said, State, debate};
use conclave_protocol::*;

use super::launch::Agent;
use super::watch::Ended;
use crate::bench::Scratch;
use crate::clock;
use crate::drive::focus::Focus;
use crate::hub::Hub;

#[derive(Template)]
#[template(path = "deliberation.md", escape = "none")]
struct Brief<'a> {
    config: &'a Config,
    drive: &'a Drive,
    debate: &'a Debate,
    exchange: &'a Exchange,
    name: &'a str,
    has_checkout: bool,
    writes_code: bool,
    topic: String,
    /// Each after its heading.
    texts: Vec<(String, String)>,
}

/// What a seat is shown: the earlier stages, and in this one nothing until it has answered cold.
fn texts(focus: &Focus, debate: &Debate, exchange: &Exchange) -> Result<Vec<(String, String)>> {
    let mut texts = Vec::new();
    for matter in Matter::ALL.into_iter().filter(|matter| *matter < debate.matter) {
        texts.extend(focus.outcome(matter)?.map(|text| (format!("The {} that was agreed", matter.word()), text)));
    }
    let shown = exchange.version - u32::from(!exchange.is_review);
    for earlier in &debate.exchanges[..debate.exchanges.len() - 1] {
        for Answer { seat, .. } in earlier.answers.iter().filter(|answer| matches!(answer.result, Some(Ok(_)))) {
            let heading = match (seat.name.as_str(), earlier.is_review, earlier.version == shown, exchange.is_review) {
                (ALPHA, _, true, _) => format!("Alpha's version {shown}"),
                (ALPHA, _, false, true) if earlier.version + 1 == shown => "Alpha's version before that".into(),
                (ALPHA, ..) | (_, _, _, true) | (_, true, false, _) => continue,
                (peer, true, true, false) => format!("The review by {peer}"),
                (peer, false, _, false) => format!("What {peer} answered cold"),
            };
            texts.push((heading, focus.body(debate.matter, &earlier.file(&seat.name))?));
        }
    }
    Ok(texts)
}

pub async fn call(agent: &Agent<'_>, state: &State) -> Result<Ended> {
    let (hub, session, name) = (agent.hub, agent.session, &agent.session.seat.name);
    let drive = state.drive.as_ref().context("there is no deliberation")?;
    let (debate, exchange) = drive.call(session.id).context("it is no longer asked")?;
    let (focus, writes_code) = (Focus::of(&hub.project, drive), session.task == Task::Draft);
    let (config, has_checkout) = (agent.config, session.seat.has_tools());
    let (topic, texts) = (focus.text()?, texts(&focus, debate, exchange)?);
    let brief = Brief { config, drive, debate, exchange, name, has_checkout, writes_code, topic, texts }.render()?;
    let draft = debate.draft_of(ALPHA).filter(|_| exchange.is_review || exchange.version > 1).cloned();
    let desk = if writes_code {
        workshop(agent, draft.as_ref().unwrap_or(&drive.base.commit)).await?
    } else {
        let (before, shown) = (drive.base.tree.clone(), draft.unwrap_or(drive.base.commit.clone()));
        let after = hub.mirror.with(move |objects| objects.tree_of(&shown)).await?;
        super::advice::desk(agent, &drive.base.commit, Trees { before, after }).await?
    };
    let started = Instant::now();
    let mut ended = agent.run(&desk.place, brief).await?;
    let (seconds, file) = (started.elapsed().as_secs_f64(), exchange.file(name));
    let (mut text, mut commit) = (ended.answer.trim().to_owned(), None);
    if writes_code && let Some((made, patch)) = take_draft(hub, drive, &desk).await? {
        (text, commit) = (format!("{text}\n\n{}", crate::report::fenced("diff", &patch)), Some(made));
    }
    let must_write = writes_code && drive.mode_of(name) != Some(PeerMode::PairCode);
    if ended.outcome == Outcome::Finished && must_write && commit.is_none() {
        ended.outcome = Outcome::Failed("it changed no file".into());
    } else if ended.outcome == Outcome::Finished
        && if exchange.is_review { text.is_empty() } else { debate::substance(&text).is_empty() }
    {
        ended.outcome = Outcome::Failed("it gave no answer".into());
    }
    if ended.outcome != Outcome::Finished || ended.trouble.is_some() {
        let text = format!("# Peer run FAILED\n\n{}\n\n{text}", crate::report::block(&ended.outcome.describe()));
        focus.write(
            debate.matter,
            &format!("failed/session-{}-{name}.md", session.id),
            (&session.seat, seconds, false),
            &text,
        )?;
        return Ok(ended);
    }
    let last = (!exchange.is_review && exchange.version > 1)
        .then(|| Exchange { version: exchange.version - 1, ..Exchange::default() });
    let last = last.map(|last| focus.body(debate.matter, &last.file(ALPHA))).transpose()?;
    let likeness = last.map(|last| debate::likeness(&debate::substance(&last), &debate::substance(&text)));
    focus.write(debate.matter, &file, (&session.seat, seconds, true), &text)?;
    let (gate, rules) = (focus.gate(debate.matter), focus.settings().ok().map(|settings| settings.rules));
    ended.answer.clone_from(&text);
    hub.engine
        .report(Command::Spoke { session: session.id, said: Box::new(Said { text, likeness, commit, gate, rules }) })
        .await;
    Ok(ended)
}

async fn workshop(Agent { hub, config, builds, .. }: &Agent<'_>, commit: &Oid) -> Result<Scratch> {
    let scratch = builds.scratch();
    hub.sandbox.git(&scratch.place, &["checkout", &commit.0, "scratch"], false).await?;
    hub.sandbox.copy_in(&scratch.place, &config.verify.copy).await?;
    Ok(scratch)
}

/// All that differs from the base, as one commit and as a patch.
async fn take_draft(hub: &Hub, drive: &Drive, desk: &Scratch) -> Result<Option<(Oid, String)>> {
    let trees =
        Trees { before: drive.base.tree.clone(), after: super::tree_in(hub, &desk.place, &drive.base.commit).await? };
    let (base, message) = (drive.base.commit.clone(), drive.topic.clone());
    let take = move |objects: &crate::git::Objects| {
        Ok(Some((objects.commit(&trees.after, &[&base], &message, clock::now())?, objects.patch_text(&trees)?))
            .filter(|_| trees.before != trees.after))
    };
    hub.mirror.with(take).await
}
