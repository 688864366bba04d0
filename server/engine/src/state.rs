//! The live part of the present run. What is closed is stored and then forgotten, so memory does not grow
//! with history.

use std::collections::BTreeMap;
use std::sync::Arc;

use conclave_protocol::*;
use serde::{Deserialize, Serialize};

use crate::config::Config;
use crate::{Call, Refusal};

#[derive(Clone, Debug, Default, PartialEq)]
pub struct State {
    pub ids: Ids,
    /// The run's own copy of conclave.toml.
    pub config: Arc<Config>,
    pub run: Run,
    pub lanes: Vec<Lane>,
    pub wins: BTreeMap<WinId, Win>,
    pub calls: BTreeMap<CallId, Call>,
    /// The sessions that belong to no lane.
    pub advisers: BTreeMap<SessionId, Session>,
    pub rounds: BTreeMap<RoundId, Round>,
    /// The ideas that lanes have in hand.
    pub ideas: BTreeMap<IdeaId, Idea>,
    /// Those that wait for the Dean or for the Pope.
    pub counsels: BTreeMap<CounselId, Counsel>,
    /// The latest deliberation.
    pub drive: Option<Drive>,
    pub shutting_down: bool,
    /// The time of the command that is being applied.
    pub now: Time,
    /// Records to store that the state does not keep: posts, lanes' ended sessions and new ideas.
    pub history: Vec<Event>,
}

/// The last id given out of each kind.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Ids {
    pub run: RunId,
    pub lane: LaneId,
    pub session: SessionId,
    pub win: WinId,
    pub post: PostId,
    /// The latest post that is a ping.
    pub ping: PostId,
    pub call: CallId,
    pub round: RoundId,
    pub idea: IdeaId,
    pub counsel: CounselId,
    pub drive: DriveId,
}

/// What one transaction must store.
#[derive(Debug, Default)]
pub struct Changes {
    pub events: Vec<Event>,
    pub calls: Vec<Call>,
    pub ids: Option<Ids>,
    pub config: Option<(RunId, Arc<Config>)>,
}

impl Changes {
    pub fn is_empty(&self) -> bool {
        self.events.is_empty() && self.calls.is_empty() && self.ids.is_none() && self.config.is_none()
    }
}

impl State {
    /// Returns what differs from `saved`, and forgets what is closed.
    pub fn take_changes(&mut self, saved: &Self) -> Changes {
        let mut events = Vec::new();
        if self.run != saved.run {
            events.push(Event::Run(Box::new(self.run.clone())));
        }
        let lanes = self.lanes.iter().enumerate().filter(|(index, lane)| saved.lanes.get(*index) != Some(lane));
        events.extend(lanes.map(|(_, lane)| Event::Lane(Box::new(lane.clone()))));
        events.append(&mut self.history);
        events.extend(changed(&mut self.wins, &saved.wins, Win::is_in_play).map(Box::new).map(Event::Win));
        events.extend(
            changed(&mut self.advisers, &saved.advisers, |it| it.end.is_none()).map(Box::new).map(Event::Session),
        );
        events.extend(
            changed(&mut self.rounds, &saved.rounds, |round| round.file.is_none()).map(Box::new).map(Event::Round),
        );
        events
            .extend(changed(&mut self.ideas, &saved.ideas, |idea| idea.state.is_open()).map(Box::new).map(Event::Idea));
        events.extend(changed(&mut self.counsels, &saved.counsels, Counsel::is_open).map(Box::new).map(Event::Counsel));
        events.extend(
            self.drive.iter().filter(|_| self.drive != saved.drive).map(|it| Event::Drive(Box::new(it.clone()))),
        );
        let calls = changed(&mut self.calls, &saved.calls, |call| call.charged.is_none()).collect();
        let reconfigured = !Arc::ptr_eq(&self.config, &saved.config);
        Changes {
            events,
            calls,
            ids: (self.ids != saved.ids).then_some(self.ids),
            config: reconfigured.then(|| (self.run.id, self.config.clone())),
        }
    }

    pub fn lane(&self, name: &str) -> Option<&Lane> {
        self.lanes.iter().find(|lane| lane.name == name)
    }

    pub(crate) fn lane_mut(&mut self, name: &str) -> Option<&mut Lane> {
        self.lanes.iter_mut().find(|lane| lane.name == name)
    }

    pub(crate) fn open_wins(&self) -> impl Iterator<Item = &Win> {
        self.wins.values().filter(|win| win.state.is_open())
    }

    pub(crate) fn notice(&mut self, topic: Topic, text: Option<String>) {
        match text {
            Some(text) => self.run.notices.insert(topic, text),
            None => self.run.notices.remove(&topic),
        };
    }
}

/// The records that differ from those saved. Only the open ones stay in the map.
fn changed<K: Ord, V: Clone + PartialEq>(
    records: &mut BTreeMap<K, V>,
    saved: &BTreeMap<K, V>,
    is_open: fn(&V) -> bool,
) -> std::vec::IntoIter<V> {
    let differing: Vec<_> =
        records.iter().filter(|(id, it)| saved.get(id) != Some(it)).map(|(_, it)| it.clone()).collect();
    records.retain(|_, record| is_open(record));
    differing.into_iter()
}

/// A caller's text as one line, or a refusal where it is empty or too long.
pub(crate) fn checked_line(text: &str, what: &str, limit: usize) -> Result<String, Refusal> {
    let line = show::one_line(text);
    match line.chars().count() {
        0 => Err(Refusal::Invalid(format!("The {what} is empty. Say it in a few words."))),
        length if length > limit => {
            Err(Refusal::Invalid(format!("The {what} has {length} characters. The limit is {limit}.")))
        }
        _ => Ok(line),
    }
}
