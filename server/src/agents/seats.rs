//! The tokens of running sessions. A token is a session's only way to the engine and to its provider, and is
//! worth nothing once the session ends.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError, Weak};

use conclave_protocol::{Session, SessionId, Task};

use crate::gateway::Upstream;
use crate::hosts::Visit;
use crate::token;

/// Who holds a token.
pub struct Occupant {
    pub name: String,
    pub task: Task,
    pub session: SessionId,
    pub upstream: Option<Upstream>,
    /// Held from reading the clone's HEAD until the engine has been told, so that heads arrive in order.
    pub reading_head: tokio::sync::Mutex<()>,
    /// Its host, where that is another machine. The session keeps it.
    pub visit: OnceLock<Weak<Visit>>,
}

#[derive(Default)]
pub struct Seats(Mutex<HashMap<String, Arc<Occupant>>>);

/// A seat's token, valid until this is dropped.
pub struct Pass<'a> {
    seats: &'a Seats,
    pub occupant: Arc<Occupant>,
    pub token: String,
}

impl Seats {
    fn by_hash(&self) -> MutexGuard<'_, HashMap<String, Arc<Occupant>>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn admit(&self, session: &Session, upstream: Option<Upstream>) -> Pass<'_> {
        let (name, task, reading_head) = (session.seat.name.clone(), session.task, tokio::sync::Mutex::default());
        let occupant =
            Arc::new(Occupant { name, task, session: session.id, upstream, reading_head, visit: OnceLock::new() });
        let token = format!("conclave-seat-{}", token::new_token());
        self.by_hash().insert(token::hash(&token), occupant.clone());
        Pass { seats: self, occupant, token }
    }

    pub fn with_token(&self, token: &str) -> Option<Arc<Occupant>> {
        self.by_hash().get(&token::hash(token)).cloned()
    }

    pub fn in_session(&self, session: SessionId) -> Option<Arc<Occupant>> {
        self.by_hash().values().find(|occupant| occupant.session == session).cloned()
    }
}

impl Drop for Pass<'_> {
    fn drop(&mut self) {
        self.seats.by_hash().remove(&token::hash(&self.token));
    }
}
