//! The one writer. It applies commands in order, stores each batch in one transaction, and only then
//! answers and publishes.

use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use axum::extract::ws::Utf8Bytes;
use conclave_engine::{Command, Refusal, Reply, State};
use conclave_protocol::{Time, Update};
use tokio::sync::{broadcast, mpsc, oneshot, watch};

use crate::clock;
use crate::store::{self, Store};

const BATCH: usize = 256;
/// A timer does not run while a laptop sleeps, so the wall clock is looked at this often at least.
const LONGEST_WAIT_S: f64 = 30.0;
const LEAST_JUMP_S: f64 = 60.0;
/// Longer than SQLite waits for a lock, so that it lasts from one try to the next.
const UNWELL_FOR_S: f64 = 15.0;
const RETRY: Duration = Duration::from_secs(1);

type Request = (Command, oneshot::Sender<Result<Reply>>);

/// An [`Update`], serialised once for all clients.
#[derive(Clone)]
pub struct Published {
    pub seq: i64,
    pub json: Utf8Bytes,
}

#[derive(Clone)]
pub struct Engine {
    requests: mpsc::Sender<Request>,
    state: watch::Receiver<Arc<State>>,
    updates: broadcast::Sender<Published>,
    failed_at: Arc<AtomicI64>,
}

impl Engine {
    pub async fn start(store: Store) -> Result<Self> {
        let (saved, seq) = store.load().await.map_err(store::explain)?;
        let (requests, inbox) = mpsc::channel(4 * BATCH);
        let (saved, state) = watch::channel(Arc::new(saved));
        let updates = broadcast::Sender::new(BATCH);
        let mut writer = Writer { store, seq, saved, updates: updates.clone(), clocks: (Instant::now(), clock::now()) };
        writer.write(vec![Command::Restarted]).await?;
        let failed_at = Arc::<AtomicI64>::default();
        tokio::spawn(writer.run(inbox, failed_at.clone()));
        Ok(Self { requests, state, updates, failed_at })
    }

    /// The error is a [`Refusal`], or says why nothing was stored.
    pub async fn send(&self, command: Command) -> Result<Reply> {
        let (answer, answered) = oneshot::channel();
        self.requests.send((command, answer)).await.map_err(|_| anyhow!("the engine has stopped"))?;
        answered.await?
    }

    /// Reports a fact, and keeps trying while it cannot be stored.
    pub async fn report(&self, command: Command) {
        while self.send(command.clone()).await.is_err_and(|error| !error.is::<Refusal>()) {
            tokio::time::sleep(RETRY).await;
        }
    }

    /// Whether it runs, and no write is failing.
    pub fn is_well(&self) -> bool {
        !self.requests.is_closed()
            && clock::now().seconds_since(Time(self.failed_at.load(Ordering::Relaxed))) > UNWELL_FOR_S
    }

    /// The last stored state.
    pub fn state(&self) -> Arc<State> {
        self.state.borrow().clone()
    }

    pub fn watch(&self) -> watch::Receiver<Arc<State>> {
        self.state.clone()
    }

    /// Waits until `find` gives something.
    pub async fn until<T>(&self, find: impl Fn(&State) -> Option<T>) -> T {
        let mut states = self.watch();
        loop {
            let state = states.borrow_and_update().clone();
            if let Some(found) = find(&state) {
                return found;
            }
            if states.changed().await.is_err() {
                std::future::pending::<()>().await;
            }
        }
    }

    pub fn subscribe(&self) -> broadcast::Receiver<Published> {
        self.updates.subscribe()
    }
}

struct Writer {
    store: Store,
    seq: i64,
    saved: watch::Sender<Arc<State>>,
    updates: broadcast::Sender<Published>,
    /// At the last write. The first stands still while the machine sleeps.
    clocks: (Instant, Time),
}

impl Writer {
    async fn run(mut self, mut inbox: mpsc::Receiver<Request>, failed_at: Arc<AtomicI64>) {
        loop {
            let wakeup = self.saved.borrow().next_wakeup();
            let wait = wakeup.map_or(0.0, |at| at.seconds_since(clock::now()).clamp(0.001, LONGEST_WAIT_S));
            let mut batch = Vec::new();
            tokio::select! {
                received = inbox.recv_many(&mut batch, BATCH) => if received == 0 { return },
                () = tokio::time::sleep(Duration::from_secs_f64(wait)), if wakeup.is_some() => {
                    batch.push((Command::Tick, oneshot::channel().0));
                }
            }
            let (commands, answers): (Vec<_>, Vec<_>) = batch.into_iter().unzip();
            let written = self.write(commands).await.map_err(store::explain);
            failed_at.store(if written.is_err() { clock::now().0 } else { 0 }, Ordering::Relaxed);
            match written {
                Ok(decisions) => {
                    for (answer, decision) in answers.into_iter().zip(decisions) {
                        answer.send(decision.map_err(Into::into)).ok();
                    }
                }
                Err(error) => {
                    tracing::error!("cannot store the state: {error:#}");
                    for answer in answers {
                        answer
                            .send(Err(anyhow!("Nothing was changed: the database cannot be written. {error:#}")))
                            .ok();
                    }
                    tokio::time::sleep(RETRY).await;
                }
            }
        }
    }

    /// Works on a copy, so that a failed commit leaves the state as it is stored.
    async fn write(&mut self, commands: Vec<Command>) -> Result<Vec<Result<Reply, Refusal>>> {
        let saved = self.saved.borrow().clone();
        let mut state = State::clone(&saved);
        let (instant, now) = (Instant::now(), clock::now());
        let jump = now.seconds_since(self.clocks.1) - (instant - self.clocks.0).as_secs_f64();
        if jump.abs() > LEAST_JUMP_S {
            state.apply(Command::ClockJumped(jump), now)?;
        }
        let decisions = commands.into_iter().map(|command| state.apply(command, now)).collect();
        let changes = state.take_changes(&saved);
        if !changes.is_empty() {
            self.store.commit(&changes, self.seq).await?;
        }
        self.clocks = (instant, now);
        self.saved.send_replace(Arc::new(state));
        if !changes.events.is_empty() {
            self.seq += changes.events.len() as i64;
            let json = serde_json::to_string(&Update { seq: self.seq, events: changes.events })?;
            self.updates.send(Published { seq: self.seq, json: json.into() }).ok();
        }
        Ok(decisions)
    }
}
