//! Undoing a merge. Later code may rest on the win, so the base is gated without it before it moves.

use conclave_protocol::*;

use crate::rulings::MAX_REASON_CHARS;
use crate::state::checked_line;
use crate::{Job, Refusal, State};

impl State {
    pub(crate) fn ask_revert(&mut self, stored: Win, reason: &str) -> Result<(), Refusal> {
        let reason = checked_line(reason, "reason", MAX_REASON_CHARS)?;
        let mut win = self.wins.get(&stored.id).cloned().unwrap_or(stored);
        let id = win.id;
        let Some(commit) = &win.merged_as else {
            return Err(Refusal::Conflict(format!("Win #{id} is {}, so there is no merge to undo.", win.state.word())));
        };
        if win.run != self.run.id {
            let text = format!("Win #{id} belongs to an earlier run. `git revert {}` undoes it.", commit.short());
            return Err(Refusal::Conflict(text));
        }
        win.revert.get_or_insert(Revert { reason, gated: None });
        win.merge_error = None;
        self.wins.insert(id, win);
        Ok(())
    }

    pub fn reverting(&self) -> impl Iterator<Item = &Win> {
        self.wins.values().filter(|win| win.revert.is_some())
    }

    /// The next step of the latest win's revert, since earlier ones may come out only after it.
    pub(crate) fn revert_job(&self) -> Option<Job> {
        let (win, base) = (self.reverting().last()?, &self.run.base);
        Some(match win.revert.as_ref()?.gated.as_ref().filter(|trees| trees.before == base.tree) {
            Some(trees) => Job::Revert { win: win.id, base: base.commit.clone(), tree: trees.after.clone() },
            None => Job::GateRevert { win: win.id, base: base.tree.clone() },
        })
    }

    pub(crate) fn revert_gated(&mut self, id: WinId, trees: Trees) {
        if let Some(revert) = self.wins.get_mut(&id).and_then(|win| win.revert.as_mut()) {
            revert.gated = Some(trees);
        }
    }

    pub(crate) fn revert_failed(&mut self, id: WinId, cause: &str) {
        self.wins.entry(id).and_modify(|win| (win.revert, win.merge_error) = (None, Some(cause.into())));
        self.post(ENGINE, Section::Pings, &format!("#{id} is not reverted: {cause}"), Some(id));
    }

    pub(crate) fn mark_reverted(&mut self, id: WinId, commit: &Oid) {
        let Some(win) = self.wins.get_mut(&id) else { return };
        let Some(Revert { reason, .. }) = win.revert.take() else { return };
        win.merged_as = None;
        self.turn_down(id, WinState::Rejected, &format!("Its merge was reverted by {}: {reason}", commit.short()));
    }
}
