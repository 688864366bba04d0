//! The way of a deliberation: who is asked next, when it waits for the Pope, and when a stage is over.

use conclave_protocol::*;

use crate::state::checked_line;
use crate::{Job, Refusal, State, debate};

const CONVERGED: f64 = 0.95;
const EXCERPT_CHARS: usize = 300;
const MAX_NOTES: usize = 50;

/// A call whose file is written, and how the focus's folder stood then.
#[derive(Clone, Debug, Default)]
pub struct Said {
    pub text: String,
    pub likeness: Option<f64>,
    pub commit: Option<Oid>,
    pub gate: Option<Gate>,
    pub rules: Option<GateRules>,
}

fn conflict<T>(text: &str) -> Result<T, Refusal> {
    Err(Refusal::Conflict(text.into()))
}

fn debate_of(drive: &mut Drive) -> Option<&mut Debate> {
    drive.debates.iter_mut().find(|debate| !debate.is_sealed)
}

impl State {
    pub fn open_drive(&self) -> Option<&Drive> {
        self.drive.as_ref().filter(|drive| drive.end.is_none())
    }

    fn open_drive_mut(&mut self) -> Result<&mut Drive, Refusal> {
        self.drive.as_mut().filter(|drive| drive.end.is_none()).map_or(conflict("No deliberation is under way."), Ok)
    }

    pub fn require_no_drive(&self) -> Result<(), Refusal> {
        match self.open_drive() {
            Some(_) => conflict(
                "A deliberation is under way. `conclave drive` follows it, and `conclave drive --stop` ends it.",
            ),
            None => Ok(()),
        }
    }

    pub(crate) fn begin_drive(&mut self, drive: Drive) -> Result<(), Refusal> {
        self.require_run().and(self.require_no_drive())?;
        let (id, run, at, base) = (self.ids.drive.take_next(), self.run.id, self.now, self.run.base.clone());
        self.history.extend(self.drive.replace(Drive { id, run, at, base, ..drive }).map(Box::new).map(Event::Drive));
        Ok(())
    }

    pub(crate) fn resume_drive(&mut self) -> Result<(), Refusal> {
        let Some(drive) = self.drive.as_mut().filter(|drive| matches!(drive.end, Some(Err(_)))) else {
            return conflict("No deliberation has failed. Give a topic for a new one.");
        };
        drive.end = None;
        for answer in debate_of(drive).and_then(|it| it.exchanges.last_mut()).into_iter().flat_map(|it| &mut it.answers)
        {
            answer.result.take_if(|result| result.is_err());
        }
        self.retry_logins();
        Ok(())
    }

    pub(crate) fn hold_drive(&mut self) -> Result<(), Refusal> {
        self.open_drive_mut()?.gate.get_or_insert(Gate { why: "You have asked it to wait.".into(), ..Gate::default() });
        Ok(())
    }

    pub(crate) fn stop_drive(&mut self) -> Result<(), Refusal> {
        let drive = self.open_drive_mut()?;
        (drive.gate, drive.end) = (None, Some(Err("you stopped it".into())));
        self.stop_sessions(Stop::Pope, |session| matches!(session.task, Task::Deliberate | Task::Draft));
        Ok(())
    }

    /// What its files say goes to alpha too.
    pub(crate) fn answer_gate(&mut self, answer: &str) -> Result<(), Refusal> {
        let answer = (!answer.trim().is_empty()).then(|| checked_line(answer, "answer", 4000)).transpose()?;
        let drive = self.open_drive_mut()?;
        let Some(Gate { text, .. }) = drive.gate.clone() else { return conflict("No gate is open.") };
        let note =
            [Some(text).filter(|text| !text.is_empty()), answer].into_iter().flatten().collect::<Vec<_>>().join("\n");
        if drive.notes.len() >= MAX_NOTES && !note.is_empty() {
            return conflict(
                "This deliberation has had as many answers as its briefs can hold. Let it go on without one.",
            );
        }
        drive.notes.extend(Some(note).filter(|note| !note.is_empty()));
        drive.gate = None;
        Ok(())
    }

    pub(crate) fn spoke(&mut self, session: SessionId, said: Result<Said, String>) {
        let Some(drive) = self.drive.as_mut() else { return };
        let Some(Debate { exchanges, objections, drafts, .. }) = debate_of(drive) else { return };
        let Some(Exchange { version, is_review, answers, likeness }) = exchanges.last_mut() else { return };
        let Some(answer) = answers.iter_mut().find(|it| it.session == Some(session) && it.result.is_none()) else {
            return;
        };
        answer.result =
            Some(said.as_ref().map(|said| show::clip(&said.text, EXCERPT_CHARS)).map_err(|why| show::clip(why, 1000)));
        let (Ok(said), name) = (said, answer.seat.name.clone()) else { return };
        if let Some(commit) = said.commit {
            drafts.retain(|(seat, _)| *seat != name);
            drafts.push((name.clone(), commit));
        }
        *likeness = said.likeness.or(*likeness);
        for (index, fate, reply) in debate::replies(&said.text) {
            // Only a peer opens a finding again, and a version that is the same has fixed nothing.
            let counts = if *is_review {
                fate == Fate::Open
            } else {
                name == ALPHA && (fate != Fate::Fixed || said.likeness != Some(1.0))
            };
            if let Some(objection) = objections.get_mut(index).filter(|it| counts && (*is_review || !it.is_settled)) {
                (objection.fate, objection.reply, objection.is_settled) = (fate, format!("{name}: {reply}"), false);
            }
        }
        if *is_review {
            objections.iter_mut().filter(|it| it.peer == name).for_each(|it| it.is_settled = it.fate != Fate::Open);
            let new = |(severity, text)| Objection {
                peer: name.clone(),
                version: *version,
                severity,
                text,
                fate: Fate::Open,
                reply: String::new(),
                is_settled: false,
            };
            objections.extend(debate::findings(&said.text).into_iter().map(new));
        }
        drive.rules = said.rules.unwrap_or(drive.rules);
        if let Some(gate) = said.gate.filter(|_| drive.end.is_none())
            && drive.gate.replace(gate.clone()).is_none()
        {
            self.post_and_ping(ENGINE, Section::Requests, &format!("A deliberation waits for you. {}", gate.why), None);
        }
    }

    pub(crate) fn advance_drive(&mut self) {
        let Some(mut drive) =
            self.drive.take_if(|drive| drive.end.is_none() && drive.gate.is_none() && !self.shutting_down)
        else {
            return;
        };
        while drive.end.is_none() && drive.gate.is_none() && self.step(&mut drive) {}
        match (&drive.end, &drive.gate) {
            (Some(Ok(how)), _) => {
                self.post(ENGINE, Section::Pings, &format!("Deliberated \"{}\": {how}", drive.topic), None)
            }
            (Some(Err(why)), _) => {
                self.post(ENGINE, Section::Pings, &format!("The deliberation has failed: {why}"), None)
            }
            (None, Some(gate)) => self.post_and_ping(
                ENGINE,
                Section::Requests,
                &format!("A deliberation waits for you. {}", gate.why),
                None,
            ),
            (None, None) => {}
        }
        self.drive = Some(drive);
    }

    /// Whether there may be another step to take at once.
    fn step(&mut self, drive: &mut Drive) -> bool {
        let Some(index) = drive.debates.iter().position(|debate| !debate.is_sealed) else {
            let last = drive.debates.last().map(|debate| debate.matter).unwrap_or_default();
            let how = if last == Matter::Execute {
                "its code has gone to the proof.".into()
            } else {
                format!("its {} is sealed.", last.word())
            };
            drive.end = Some(Ok(how));
            return false;
        };
        let mut debate = drive.debates[index].clone();
        let goes_on = debate.ending.is_none() && self.hear_out(drive, &mut debate) && next(drive, &mut debate, index);
        drive.debates[index] = debate;
        goes_on
    }

    /// Whether the last exchange is over, and went well enough.
    fn hear_out(&mut self, drive: &mut Drive, debate: &mut Debate) -> bool {
        let Some(exchange) = debate.exchanges.last_mut() else { return true };
        let writes_code = debate.matter == Matter::Execute && !exchange.is_review;
        self.fan_out(&mut exchange.answers, |seat| {
            let (own, mode) = drive
                .peers
                .iter()
                .find(|(peer, _)| peer.name == seat.name)
                .cloned()
                .unwrap_or((drive.alpha.clone(), PeerMode::FullFork));
            (own, if writes_code && mode != PeerMode::OpinionOnly { Task::Draft } else { Task::Deliberate })
        });
        if !exchange.is_complete() {
            return false;
        }
        let (alpha, peers): (Vec<_>, Vec<_>) = exchange.answers.iter().partition(|answer| answer.seat.name == ALPHA);
        for (side, what) in [(alpha, ""), (peers, "every peer failed. ")] {
            let cause = |answer: &&Answer| Some(format!("{}: {}", answer.seat.name, answer.result.clone()?.err()?));
            if let Some(causes) = side.iter().map(cause).collect::<Option<Vec<_>>>().filter(|causes| !causes.is_empty())
            {
                drive.end.get_or_insert(Err(format!("in {}, {what}{}", debate.matter.word(), causes.join("; "))));
            }
        }
        drive.end.is_none()
    }

    pub(crate) fn seal_job(&self) -> Option<Job> {
        let (drive, debate) = self.open_drive().and_then(|drive| Some((drive, drive.debate()?)))?;
        // Its code may need a new run, which waits for the sessions of this one.
        let is_early = debate.matter == Matter::Execute
            && self.sessions().any(|it| matches!(it.task, Task::Deliberate | Task::Draft));
        (debate.ending.is_some() && !is_early).then_some(Job::Seal(drive.id, debate.matter as usize))
    }

    pub(crate) fn sealed(&mut self, result: Result<(), String>) {
        let Ok(drive) = self.open_drive_mut() else { return };
        match result {
            Ok(()) => debate_of(drive).into_iter().for_each(|debate| debate.is_sealed = true),
            Err(cause) => {
                (drive.gate, drive.end) = (None, Some(Err(cause.clone())));
                self.post(ENGINE, Section::Pings, &format!("The deliberation has failed: {cause}"), None);
            }
        }
    }
}

/// Adds the next exchange, opens a gate or ends the debate. Whether it added one.
fn next(drive: &mut Drive, debate: &mut Debate, index: usize) -> bool {
    let (version, was_review) = debate.exchanges.last().map_or((0, true), |last| (last.version, last.is_review));
    let peers = drive.peers.iter().map(|(seat, _)| seat);
    let (version, is_review, seats): (_, _, Vec<_>) = if version == 0 {
        (1, false, [&drive.alpha].into_iter().chain(peers).collect())
    } else if !was_review && !drive.peers.is_empty() {
        (version, true, peers.collect())
    } else {
        let (rules, ending) =
            (drive.rules, ending(drive, debate, version).filter(|_| drive.notes_given == drive.notes.len()));
        let is_between = ending.is_some() && rules.between_stages && index + 1 < drive.debates.len();
        if (is_between || version.is_multiple_of(rules.every_rounds)) && debate.gated_at < version {
            let how = ending.map_or("has been reviewed".into(), |why| format!("is the last, as {why}"));
            let why = format!("Version {version} of its {} {how}.", debate.matter.word());
            (debate.gated_at, drive.gate) = (version, Some(Gate { why, ..Gate::default() }));
            return false;
        }
        if ending.is_some() {
            debate.ending = ending;
            return false;
        }
        (version + 1, false, vec![&drive.alpha])
    };
    let answers = seats.into_iter().map(|seat| Answer { seat: seat.clone(), ..Answer::default() }).collect();
    debate.exchanges.push(Exchange { version, is_review, answers, likeness: None });
    if !is_review {
        drive.notes_given = drive.notes.len();
    }
    true
}

/// Why a version that has been reviewed is the last, if it is.
fn ending(drive: &Drive, debate: &Debate, version: u32) -> Option<String> {
    let (GateRules { max_rounds, quiet_rounds, .. }, open) = (drive.rules, debate.open_high_findings());
    let likeness = debate.exchanges.iter().rfind(|exchange| !exchange.is_review)?.likeness.unwrap_or(0.0);
    let last_finding = debate.objections.iter().map(|objection| objection.version).max().unwrap_or(0);
    // A peer's patch is of use only if alpha gets to see it.
    let has_patches = debate.drafts.iter().any(|(seat, _)| drive.mode_of(seat) == Some(PeerMode::PairCode));
    let limit = debate.rounds.min(if max_rounds == 0 { u32::MAX } else { max_rounds }).max(1 + u32::from(has_patches));
    if drive.peers.is_empty() {
        Some("there is no peer to review it".into())
    } else if open == 0 && likeness >= CONVERGED {
        Some(format!(
            "it has converged: two versions are {}% alike, and no HIGH finding is open",
            (likeness * 100.0) as u32
        ))
    } else if open == 0 && quiet_rounds > 0 && version - last_finding >= quiet_rounds {
        Some(format!("it has converged: {} brought no new finding", show::count(quiet_rounds as usize, "round")))
    } else {
        let (rounds, open) = (show::count(limit as usize, "round"), show::count(open, "HIGH finding"));
        (version >= limit).then(|| format!("it reached its limit of {rounds}, with {open} open"))
    }
}
