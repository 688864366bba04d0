//! What a client knows of the present run, and the events that keep it current.

use serde::{Deserialize, Serialize};

use crate::{
    Counsel, Drive, Halt, Hold, Idea, Lane, Oid, Pause, Phase, Post, Round, Run, Session, Usd, Win, WinId, WinState,
};

/// How many of the latest posts and of the latest closed wins a snapshot holds.
pub const RECENT: usize = 100;

/// The new value of one record.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Event {
    Run(Box<Run>),
    Lane(Box<Lane>),
    Win(Box<Win>),
    Session(Box<Session>),
    Post(Box<Post>),
    Round(Box<Round>),
    Idea(Box<Idea>),
    Counsel(Box<Counsel>),
    Drive(Box<Drive>),
}

/// One message of the live feed: the events up to number `seq`. With none, it shows that the link is alive.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Update {
    pub seq: i64,
    pub events: Vec<Event>,
}

/// Lanes, wins and posts are in the order of their ids.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Snapshot {
    pub seq: i64,
    pub run: Run,
    pub lanes: Vec<Lane>,
    pub wins: Vec<Win>,
    pub posts: Vec<Post>,
    /// The latest Devils round.
    pub round: Option<Round>,
    pub ideas: Vec<Idea>,
    /// The open ones, and the latest few.
    pub counsels: Vec<Counsel>,
    /// The latest deliberation, of any run.
    pub drive: Option<Drive>,
}

/// A question that only the Pope can answer.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[cfg_attr(feature = "schema", derive(utoipa::ToSchema))]
pub struct Ruling {
    /// What `conclave approve` and `conclave reject` take.
    pub id: String,
    pub kind: &'static str,
    pub win: Option<WinId>,
}

impl Snapshot {
    pub fn apply(&mut self, update: Update) {
        self.seq = update.seq;
        for event in update.events {
            match event {
                Event::Run(run) => self.run = *run,
                Event::Lane(lane) => upsert(&mut self.lanes, *lane, |lane| lane.id),
                Event::Win(win) => upsert(&mut self.wins, *win, |win| win.id),
                Event::Post(post) => upsert(&mut self.posts, *post, |post| post.id),
                Event::Idea(idea) => upsert(&mut self.ideas, *idea, |idea| idea.id),
                Event::Counsel(counsel) => upsert(&mut self.counsels, *counsel, |counsel| counsel.id),
                Event::Round(round) if self.round.as_ref().is_none_or(|known| known.id <= round.id) => {
                    self.round = Some(*round)
                }
                Event::Drive(drive) if self.drive.as_ref().is_none_or(|known| known.id <= drive.id) => {
                    self.drive = Some(*drive)
                }
                Event::Round(_) | Event::Drive(_) | Event::Session(_) => {}
            }
        }
        let run = self.run.id;
        self.lanes.retain(|lane| lane.run >= run);
        self.wins.retain(|win| win.run >= run);
        self.posts.retain(|post| post.run >= run);
        self.ideas.retain(|idea| idea.run >= run);
        self.counsels.retain(|counsel| counsel.run >= run);
        self.round.take_if(|round| round.run < run);
        self.posts.drain(..self.posts.len().saturating_sub(10 * RECENT));
    }

    /// What a seat may see. The output of a run that saw hidden data could hold that data.
    pub fn for_a_seat(mut self) -> Self {
        self.counsels.clear();
        self.drive = None;
        if self.run.has_hidden_data {
            let of_wins = self.wins.iter_mut().flat_map(|win| &mut win.proof.checks);
            let of_run =
                self.run.baseline.iter_mut().flat_map(|baseline| &mut baseline.checks).chain(&mut self.run.blocked);
            let of_stages =
                self.run.work.iter_mut().flat_map(|work| &mut work.stages).flat_map(|stage| &mut stage.checks);
            of_wins.chain(of_run).chain(of_stages).for_each(|check| check.output.clear());
        }
        self
    }

    pub fn win(&self, id: WinId) -> Option<&Win> {
        self.wins.iter().find(|win| win.id == id)
    }

    pub fn lane(&self, name: &str) -> Option<&Lane> {
        self.lanes.iter().find(|lane| lane.name == name)
    }

    pub fn stack(&self) -> impl Iterator<Item = &Win> {
        self.run.stack.iter().filter_map(|id| self.win(*id))
    }

    /// The number on `conclave-best`, unless that is being rebuilt.
    pub fn best_value(&self) -> Option<f64> {
        self.run.reading(best_tree(&self.run, self.stack())?)
    }

    /// The percent that has been proved since the baseline, and what each has cost.
    pub fn price_of_a_percent(&self) -> Option<(f64, Usd)> {
        let baseline = self.run.baseline_value()?;
        let percent = 100.0 * self.run.metric.as_ref()?.better.gain(baseline, self.best_value()?) / baseline.abs();
        let has_wins = self.lanes.iter().any(|lane| lane.wins > 0);
        (has_wins && percent > 0.0 && percent.is_finite())
            .then(|| (percent, Usd::from_dollars(self.run.spent.total.dollars() / percent)))
    }

    /// Whether every win in the stack has been checked where it now stands.
    pub fn is_green(&self) -> bool {
        best_tree(&self.run, self.stack()).is_some()
    }

    /// How far the proof of a win that is being checked has come.
    pub fn progress_of(&self, win: WinId) -> &str {
        let activity = self.run.activity.as_ref().filter(|activity| activity.win == Some(win));
        let is_measured = self.win(win).is_some_and(|win| win.measured.is_some());
        activity.map_or(if is_measured { "in review" } else { "waiting for its turn" }, |activity| &activity.text)
    }

    /// What the engine found, in one line.
    pub fn verdict(&self, win: &Win) -> String {
        match (&win.reason, win.setback()) {
            (Some(reason), _) => reason.clone(),
            (None, Some(setback)) => setback,
            (None, None) if win.state == WinState::Checking => self.progress_of(win.id).into(),
            (None, None) if win.state == WinState::Proved && win.is_approved() => {
                format!("{}, approved and due to merge", win.result())
            }
            (None, None) => win.result(),
        }
    }

    /// The wins that approving `win` would merge as well.
    pub fn taken_along(&self, win: WinId) -> Vec<WinId> {
        self.stack().take_while(|under| under.id != win).filter(|under| !under.is_approved()).map(|it| it.id).collect()
    }

    pub fn gate(&self) -> Option<&crate::Gate> {
        self.drive.as_ref()?.gate.as_ref()
    }

    /// Wins come first, in the order in which they would merge.
    pub fn rulings(&self) -> Vec<Ruling> {
        let held = self.wins.iter().filter(|win| win.hold.is_some());
        let wins = self.stack().chain(held).filter(|win| win.awaits_ruling()).map(|win| Ruling {
            id: win.id.to_string(),
            kind: match win.hold {
                None => "merge",
                Some(Hold::ProtectedFiles) => "protected_files",
                Some(Hold::WeakEvidence) => "weak_evidence",
                Some(Hold::Suspect) => "suspect",
                Some(Hold::NotReviewed) => "not_reviewed",
                Some(Hold::Rival) => "rival",
            },
            win: Some(win.id),
        });
        let halt = self.run.halt.map(|halt| {
            let kind = match halt {
                Halt::FinishLine | Halt::Settled => "finish",
                Halt::Cap(_) => "budget",
            };
            Ruling { id: kind.into(), kind, win: None }
        });
        let logins = self.run.limits.iter().filter(|(_, limit)| limit.until.is_none());
        let logins = logins.map(|(provider, _)| Ruling { id: format!("login:{provider}"), kind: "login", win: None });
        let lanes = self.lanes.iter().filter_map(|lane| {
            let kind = match lane.pause? {
                Pause::Cap(_) => "lane_budget",
                Pause::Blocked => "blocked",
                Pause::Pope | Pause::Idle | Pause::Failing | Pause::SessionLimit | Pause::Removed | Pause::Retired => {
                    return None;
                }
            };
            Some(Ruling { id: format!("lane:{}", lane.name), kind, win: None })
        });
        let questions = self.run.questions.iter().map(|it| Ruling {
            id: format!("question:{}", it.id),
            kind: "question",
            win: None,
        });
        let while_running = logins.chain(lanes).chain(questions).filter(|_| self.run.ended_at.is_none());
        let proposals = self.counsels.iter().flat_map(|counsel| {
            counsel.open_proposals().map(|(index, _)| Ruling {
                id: format!("dean:{}.{index}", counsel.id),
                kind: "proposal",
                win: None,
            })
        });
        let awaits_approval = self.run.work.is_some() && self.run.phase == Phase::Ready;
        let plan = awaits_approval.then(|| Ruling { id: "plan".into(), kind: "plan", win: None });
        let gate = self.gate().map(|_| Ruling { id: "gate".into(), kind: "gate", win: None });
        wins.chain(gate).chain(plan).chain(halt).chain(while_running).chain(proposals).collect()
    }
}

/// The tree of `conclave-best`, if each win of the stack was checked on the very tree that is now under it.
pub fn best_tree<'a>(run: &'a Run, mut stack: impl Iterator<Item = &'a Win>) -> Option<&'a Oid> {
    if run.only.is_some() || run.regate {
        return None;
    }
    stack.try_fold(&run.base.tree, |under, win| {
        let trees = &win.change()?.trees;
        (trees.before == *under).then_some(&trees.after)
    })
}

fn upsert<T, K: Ord>(sorted: &mut Vec<T>, item: T, key: impl Fn(&T) -> K) {
    match sorted.binary_search_by_key(&key(&item), key) {
        Ok(index) => sorted[index] = item,
        Err(index) => sorted.insert(index, item),
    }
}
