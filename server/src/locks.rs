//! Named locks, which measurements and `conclave lock` share. Each is granted in the order of asking, and lasts
//! only as long as its holder does.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError, Weak};

use tokio::sync::OwnedMutexGuard;

/// The one that every measurement holds.
pub const BENCH: &str = "bench";

/// Held by whoever uses a lane's clone. No command line can name it.
pub fn of_clone(lane: &str) -> String {
    format!("\0{lane}")
}

#[derive(Default)]
pub struct Locks(Mutex<HashMap<String, Weak<tokio::sync::Mutex<()>>>>);

impl Locks {
    pub async fn take(&self, name: &str) -> OwnedMutexGuard<()> {
        let lock = {
            let mut locks = self.0.lock().unwrap_or_else(PoisonError::into_inner);
            locks.retain(|_, lock| lock.strong_count() > 0);
            let lock = locks.get(name).and_then(Weak::upgrade).unwrap_or_default();
            locks.insert(name.into(), Arc::downgrade(&lock));
            lock
        };
        lock.lock_owned().await
    }
}
