//! A lane's clone. Its commits come out only as a pack, through the sandbox, and are checked on the way in.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use conclave_engine::{Actor, Command, Offered, Refusal, Reply, State, Sync, scope};
use conclave_protocol::{Anchor, Head, Lane, Oid, SessionId, Trees, lane_branch, notes_file, state_file};

use super::Occupant;
use crate::clock;
use crate::git::{Objects, SYNC_MESSAGE};
use crate::hub::Hub;
use crate::sandbox::{Chore, Place};
use crate::watchers::base::best_commit;

/// Which uncommitted files to commit when a session ends.
#[derive(Clone, Copy)]
pub enum Leftovers {
    /// The session was cut short, and anything may be work.
    All,
    /// The agent ended by itself, so other untracked files are its scratch. They stay in the clone.
    TrackedAndNotes,
}

pub struct LaneClone<'a> {
    hub: &'a Hub,
    name: String,
    pub place: Place,
}

/// A lane's head, and its tree without STATE and NOTES.
#[derive(Clone)]
pub struct Tip {
    pub head: Head,
    pub code: Oid,
}

impl<'a> LaneClone<'a> {
    pub fn of(hub: &'a Hub, seat: &Occupant) -> Result<Self> {
        let visit = seat.visit.get().map(|visit| visit.upgrade().context("This session has ended.")).transpose()?;
        let places = visit.as_ref().map_or(hub.sandbox.places(), |visit| visit.machine.places.clone());
        Ok(Self { hub, name: seat.name.clone(), place: Place { path: places.join("lanes").join(&seat.name), visit } })
    }

    fn lane(&self, state: &State) -> Result<Lane> {
        state.lane(&self.name).cloned().context("the lane is gone")
    }

    /// Commits what is uncommitted and takes in the clone's HEAD. There is nothing to take from a clone that
    /// is missing or stale, or that no agent has touched since its last sync.
    pub async fn save(&self, leftovers: Leftovers) -> Result<Option<Tip>> {
        let state = self.hub.engine.state();
        let stamp = self.place.perform(Chore::ReadStamp(self.place.path.clone())).await?;
        if self.lane(&state)?.checked_out_in.is_none_or(|session| session.to_string() != stamp) {
            return Ok(None);
        }
        let notes = notes_of(&self.name);
        let files = match leftovers {
            Leftovers::All => vec!["all"],
            Leftovers::TrackedAndNotes => notes.iter().map(String::as_str).collect(),
        };
        self.take(&state, "save", &files).await.map(Some)
    }

    async fn take(&self, state: &State, step: &str, files: &[&str]) -> Result<Tip> {
        let (lane, base, branch) = (self.lane(state)?, state.run.base.commit.clone(), lane_branch(&self.name));
        let known = lane.head.as_ref().map_or(&base, |head| &head.commit);
        let args = [&[step, &known.0, &branch], files].concat();
        let taken = receive(self.hub, &self.place, &args, step == "send").await?;
        self.hub
            .mirror
            .with(move |objects| tip(objects, &carried_forward(objects, &lane, taken, &base)?, &lane.name))
            .await
    }

    /// Takes in its commits now and then, since another machine may vanish with them. It never returns.
    pub async fn keep_fetching(&self, seat: &Occupant) {
        while self.place.visit.is_some() {
            tokio::time::sleep(Duration::from_secs_f64(self.hub.engine.state().config.pace.fetch_s)).await;
            let _in_order = seat.reading_head.lock().await;
            if let Ok(Tip { head, .. }) = head_of(self).await {
                self.hub.engine.report(Command::Fetched { session: seat.session, head }).await;
            }
        }
        std::future::pending().await
    }

    /// A tip as a change to the lane's anchor.
    pub async fn offered(&self, Tip { head, code }: Tip) -> Result<Offered> {
        let anchor = self.lane(&self.hub.engine.state())?.anchor.context("the lane has not been synced")?;
        let known_wins = anchor.won.len();
        let before = self.hub.mirror.with(move |objects| objects.resolve(&anchor)).await?;
        Ok(Offered { head, change: Trees { before, after: code }, known_wins })
    }

    /// Brings the clone up to the best tree, making it first if need be.
    pub async fn sync(&self, session: SessionId) -> Result<Tip> {
        let hub = self.hub;
        let saved = self.save(Leftovers::TrackedAndNotes).await?.map(|tip| tip.head);
        let state = hub.engine.state();
        let lane = self.lane(&state)?;
        let base = state.run.base.commit.clone();
        let best = best_commit(hub, &state).await?;
        let head = match saved.or(lane.head.clone()) {
            Some(head) => Some(head.commit),
            None => hub.mirror.fetch_branch(&hub.user, &lane_branch(&self.name)).await?,
        };
        let head = head.or(best.clone()).unwrap_or(base.clone());
        let (sync, synced) = hub.mirror.with(move |objects| take_in_best(objects, &lane, &head, best, &base)).await?;

        // Stored first: after a crash the checkout is simply done again.
        hub.engine.send(Command::Synced { session, sync }).await?;
        hub.sandbox.git(&self.place, &["checkout", &synced.head.commit.0, &lane_branch(&self.name)], false).await?;
        hub.sandbox.copy_in(&self.place, &state.config.verify.copy).await?;
        if let Some(visit) = &self.place.visit {
            // What another lane has handed off is under its head.
            let has_written = |other: &&Lane| {
                state.lane(&self.name).is_some_and(|own| own.messages.iter().any(|it| it.from == other.name))
            };
            for head in
                state.lanes.iter().filter(has_written).filter_map(|other| other.head.as_ref()).collect::<Vec<_>>()
            {
                visit.bring(&hub.mirror, &head.commit).await?;
            }
        }
        self.place.perform(Chore::Stamp(self.place.path.clone(), session.to_string())).await?;
        hub.engine.send(Command::CheckedOut { session }).await?;
        Ok(synced)
    }
}

/// Runs a step of clone.sh that sends commits, and returns the one at their top.
pub async fn receive(hub: &Hub, place: &Place, args: &[&str], read_only: bool) -> Result<Oid> {
    let mut output = hub.sandbox.git(place, args, read_only).await?;
    let pack = output.split_off(output.iter().position(|byte| *byte == b'\n').context("git named no commit")? + 1);
    hub.mirror.receive(pack).await.context("the commits are damaged")?;
    Ok(Oid(String::from_utf8_lossy(&output).trim().to_owned()))
}

/// All that is in a throwaway checkout, as a tree of the mirror. `known` is a commit under it.
pub async fn tree_in(hub: &Hub, place: &Place, known: &Oid) -> Result<Oid> {
    let commit = receive(hub, place, &["save", &known.0, "scratch", "all"], false).await?;
    hub.mirror.with(move |objects| objects.tree_of(&commit)).await
}

fn notes_of(lane: &str) -> [String; 2] {
    [state_file(lane), notes_file(lane)]
}

fn tip(objects: &Objects, commit: &Oid, lane: &str) -> Result<Tip> {
    Ok(Tip { head: objects.head(commit, lane)?, code: objects.without(commit, &notes_of(lane))? })
}

/// A lane's branch only gains commits, even where its agent rewrote history. If the agent went back to before
/// its last sync, what that sync brought is put in again: its absence is no change of the lane's.
fn carried_forward(objects: &Objects, lane: &Lane, taken: Oid, base: &Oid) -> Result<Oid> {
    let Some(stored) = lane.head.as_ref().map(|head| &head.commit) else { return Ok(taken) };
    if objects.contains(&taken, stored)? {
        return Ok(taken);
    }
    let notes = notes_of(&lane.name);
    let tree = match lane.synced.as_ref().zip(lane.anchor.as_ref()) {
        Some((synced, anchor)) if !objects.contains(&taken, synced)? => {
            let before = objects.without(&objects.last_taken_in(&taken, base)?, &notes)?;
            let own = Trees { before, after: objects.without(&taken, &notes)? };
            objects.with_files_of(&objects.apply(&own, &anchor.tree)?.tree, &taken, &notes)?
        }
        _ => taken.clone(),
    };
    objects.commit(&tree, &[stored, &taken], &objects.head(&taken, &lane.name)?.subject, clock::now())
}

/// Puts the lane's own changes since its anchor on top of `best`, which is absent while the stack is rebuilt.
fn take_in_best(objects: &Objects, lane: &Lane, head: &Oid, best: Option<Oid>, base: &Oid) -> Result<(Sync, Tip)> {
    let notes = notes_of(&lane.name);
    let first_anchor = || -> Result<Anchor> {
        let fork = objects
            .merge_base(head, best.as_ref().unwrap_or(base))
            .context("the lane's branch has no history in common with the base")?;
        Ok(Anchor { tree: objects.without(&fork, &notes)?, won: Vec::new() })
    };
    let anchor = lane.anchor.clone().map_or_else(first_anchor, Ok)?;
    let known_wins = anchor.won.len();
    let own = tip(objects, head, &lane.name)?;
    let Some(best) = best else {
        let took = lane.anchor.is_none().then_some(anchor.tree);
        return Ok((Sync { head: own.head.clone(), took, known_wins, conflicts: Vec::new() }, own));
    };
    let best_code = objects.without(&best, &notes)?;
    let before = if lane.starts_clean { own.code.clone() } else { objects.resolve(&anchor)? };
    let applied = objects.apply(&Trees { before, after: own.code.clone() }, &best_code)?;
    let synced = if applied.tree == own.code && !lane.starts_clean && objects.contains(head, &best)? {
        own
    } else if objects.contains(&best, head)? && applied.tree == best_code {
        tip(objects, &best, &lane.name)?
    } else {
        let tree = objects.with_files_of(&applied.tree, if lane.starts_clean { &best_code } else { head }, &notes)?;
        tip(objects, &objects.commit(&tree, &[head, &best], SYNC_MESSAGE, clock::now())?, &lane.name)?
    };
    Ok((Sync { head: synced.head.clone(), took: Some(best_code), known_wins, conflicts: applied.conflicts }, synced))
}

fn occupant(hub: &Hub, actor: &Actor) -> Result<Arc<Occupant>> {
    let seat = if let Actor::Seat { session, .. } = actor { hub.seats.in_session(*session) } else { None };
    Ok(seat.ok_or_else(|| Refusal::Conflict("This session has ended.".into()))?)
}

async fn head_of(clone: &LaneClone<'_>) -> Result<Tip> {
    let taken = clone.take(&clone.hub.engine.state(), "send", &[]).await;
    Ok(taken.map_err(|error| Refusal::Invalid(format!("Your HEAD cannot be read: {error:#}")))?)
}

/// Takes a Cardinal's HEAD as it is at this moment, and queues it for proof.
pub async fn offer(hub: &Hub, actor: &Actor, summary: String) -> Result<Reply> {
    let seat = occupant(hub, actor)?;
    let (_in_order, clone) = (seat.reading_head.lock().await, LaneClone::of(hub, &seat)?);
    let offered = clone.offered(head_of(&clone).await?).await?;
    hub.engine.send(Command::Offer { session: seat.session, summary, offered }).await
}

/// Every clone can read a commit that the mirror has. It is not applied, since it could overwrite the other's work.
pub async fn hand_off(hub: &Hub, actor: &Actor, lane: String, path: &str, words: &str) -> Result<Reply> {
    let (seat, path) = (occupant(hub, actor)?, scope::normal(path));
    if lane == seat.name {
        bail!(Refusal::Invalid("That is your own lane.".into()));
    }
    let _in_order = seat.reading_head.lock().await;
    let head = head_of(&LaneClone::of(hub, &seat)?).await?.head;
    let commit = head.commit.clone();
    hub.engine.send(Command::Fetched { session: seat.session, head }).await?;
    let (tree, wanted) = (commit.clone(), path.clone());
    if !hub.mirror.with(move |objects| Ok(objects.has_path(&tree, &wanted))).await? {
        bail!(Refusal::Invalid(format!("Your HEAD has no {path}. Commit it first.")));
    }
    let text = format!(
        "Unproved work, {path}@{commit}. `git checkout {commit} -- {}` takes it. {words}",
        shlex::try_quote(&path)?
    );
    hub.engine.send(Command::Tell { from: seat.name.clone(), lane, text, now: false }).await
}
