//! The Pope's word on a win. An approval only marks the win: the merge follows once the stack is green.

use conclave_protocol::*;

use crate::state::checked_line;
use crate::{Job, Refusal, State};

pub(crate) const MAX_REASON_CHARS: usize = 2000;

impl State {
    pub(crate) fn approve(
        &mut self,
        id: WinId,
        seen: Option<&Oid>,
        all_seen: Option<&[Oid]>,
        only: bool,
    ) -> Result<(), Refusal> {
        let win = self.open_win(id)?;
        let conflict = |text: String| Err(Refusal::Conflict(text));
        if win.is_approved() {
            return Ok(());
        }
        let Some(change) = win.change().filter(|_| win.awaits_ruling()) else {
            return conflict(format!("Win #{id} is still being checked. It can be approved once it is proved."));
        };
        let held = win.hold.is_some();
        let under: Vec<_> =
            self.stack().take_while(|it| it.id != id).filter(|it| !it.is_approved()).map(|it| it.id).collect();
        let alone = only && !under.is_empty();
        let has_changed = |merged: &WinId| {
            let Some(patch) = self.wins[merged].change().map(|change| &change.patch) else { return false };
            all_seen.is_some_and(|seen| !seen.contains(patch))
                || *merged == id && seen.is_some_and(|seen| seen != patch)
        };
        if let Some(changed) = [id].into_iter().chain(under.iter().copied().filter(|_| !alone)).find(has_changed) {
            return conflict(format!("The patch of win #{changed} has changed since you saw it. Look at it again."));
        }
        if alone && held {
            return conflict(format!("Win #{id} was checked on top of the stack, and cannot merge without it."));
        }
        if alone && (self.run.only.is_some() || self.merge_job().is_some()) {
            return conflict("Another merge is under way. Try again when it is done.".into());
        }
        let evidence_stands = self.best_tree() == Some(&change.trees.before);

        let taken = if alone { Vec::new() } else { under };
        for approved in taken.into_iter().chain([id]) {
            self.mark_approved(approved, POPE, "");
        }
        if alone {
            self.run.only = Some(id);
        }
        // A held win that was checked on another tree goes through its proof again.
        if held && evidence_stands {
            self.join_stack(id);
        }
        self.run.blocked = None;
        Ok(())
    }

    /// Only a measured win or a reviewed delivery with nothing flagged merges unasked, and only once all under it are approved.
    pub(crate) fn merge_by_policy(&mut self, id: WinId) {
        let Some(win) = self.wins.get(&id).filter(|win| self.config.pope.auto_merge && !win.is_approved()) else {
            return;
        };
        let was_reviewed = win.reviews.last().is_none_or(|review| review.verdict == Some(ReviewVerdict::Approve));
        let is_clean = (win.proof.comparison.is_some() || self.run.work.is_some() && !win.reviews.is_empty())
            && win.proof.checks.iter().all(|check| check.result != CheckResult::Flagged);
        if is_clean && was_reviewed && self.stack().all(|under| under.id == id || under.is_approved()) {
            self.mark_approved(id, ENGINE, " by your auto-merge policy");
        }
    }

    fn mark_approved(&mut self, id: WinId, by: &str, how: &str) {
        let Some(win) = self.wins.get_mut(&id) else { return };
        win.approval = win.change().map(|change| Approval { patch: change.patch.clone(), at: self.now });
        (win.hold, win.merge_error) = (None, None);
        let text = format!("Approved #{id} from {}, commit {}{how}.", win.lane, win.commit.short());
        self.post(by, Section::Decisions, &text, Some(id));
    }

    pub(crate) fn reject(&mut self, id: WinId, reason: &str) -> Result<(), Refusal> {
        let reason = checked_line(reason, "reason", MAX_REASON_CHARS)?;
        let was_proved = self.open_win(id)?.state == WinState::Proved;
        if matches!(self.merge_job(), Some(Job::Merge { wins, .. }) if wins.contains(&id)) {
            return Err(Refusal::Conflict(format!("Win #{id} is being merged, and can no longer be rejected.")));
        }
        if !was_proved {
            self.take_from_lane(id);
        }
        self.turn_down(id, WinState::Rejected, &reason);
        Ok(())
    }

    pub(crate) fn finish(&mut self, top: Option<WinId>, seen: Option<&[Oid]>) -> Result<(), Refusal> {
        self.require_run()?;
        if let Some(top) = top {
            self.approve(top, None, seen, false)?;
        }
        self.end(true)
    }

    fn open_win(&self, id: WinId) -> Result<&Win, Refusal> {
        self.open_wins().find(|win| win.id == id).ok_or_else(|| {
            Refusal::NotFound(format!("There is no open win #{id}. `conclave status` lists those that wait for you."))
        })
    }
}
