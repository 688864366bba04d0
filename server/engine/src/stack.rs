//! The stack of proved wins on top of the base. A win counts as merged only when the base is seen to hold it.

use conclave_protocol::*;

use crate::{Placement, Restacked, State};

/// The name of the check that a win gets when the code under it changes.
pub const STACK: &str = "Stack";
const RETRY_S: f64 = 300.0;

impl State {
    pub fn stack(&self) -> impl Iterator<Item = &Win> {
        self.run.stack.iter().filter_map(|id| self.wins.get(id))
    }

    /// Absent while the stack has to be rebuilt.
    pub fn best_tree(&self) -> Option<&Oid> {
        best_tree(&self.run, self.stack())
    }

    /// Whether a commit to the base branch would matter.
    pub fn follows_base(&self) -> bool {
        self.run.phase == Phase::Running || self.open_wins().chain(self.reverting()).next().is_some()
    }

    pub(crate) fn see_base(&mut self, branch: &str, base: Base, landed: Vec<(WinId, Oid)>) {
        if !self.follows_base() || branch != self.run.base_branch {
            return;
        }
        if base.tree != self.run.base.tree {
            self.run.blocked = None;
        }
        // A squash of the stack may have lost the lines that name its wins.
        let squashed = self.stack().position(|win| win.change().is_some_and(|change| change.trees.after == base.tree));
        let squashed =
            squashed.filter(|_| self.best_tree().is_some()).map_or(Vec::new(), |top| self.run.stack[..=top].to_vec());
        let commit = base.commit.clone();
        self.run.base = base;
        for (id, commit) in landed.into_iter().chain(squashed.into_iter().map(|id| (id, commit.clone()))) {
            self.mark_reverted(id, &commit);
            self.mark_merged(id, commit);
        }
    }

    fn mark_merged(&mut self, id: WinId, commit: Oid) {
        let Some(win) = self.wins.get_mut(&id).filter(|win| win.state == WinState::Proved) else { return };
        let text = format!("Merged #{id} into {} as {}: {}", self.run.base_branch, commit.short(), win.summary);
        (win.state, win.merge_error, win.merged_as) = (WinState::Merged, None, Some(commit));
        self.leave_stack(id);
        self.post(ENGINE, Section::Results, &text, Some(id));
    }

    pub(crate) fn leave_stack(&mut self, id: WinId) {
        if self.run.stack.contains(&id) {
            self.run.stack.retain(|standing| *standing != id);
            self.run.only.take_if(|only| *only == id);
            self.run.regate &= !self.run.stack.is_empty();
            self.run.blocked = None;
        }
    }

    pub(crate) fn restacked(&mut self, restacked: Restacked) {
        if let Some((id, why)) = self.run.only.take().zip(restacked.not_alone) {
            self.merge_failed(&[id], &why);
        }
        self.run.regate = false;
        self.run.stack = restacked.placements.iter().map(|(id, _)| *id).collect();
        self.run.readings.extend(restacked.readings.into_iter().map(|(tree, value)| (tree, Some(value))));
        for (id, placement) in restacked.placements {
            let Some(win) = self.wins.get_mut(&id) else { continue };
            match placement {
                Placement::Stands(change) => {
                    if win.reviews.last().is_some_and(|review| review.patch != change.patch) {
                        let is_review =
                            |name: &str| [Focus::Correctness, Focus::Security].iter().any(|it| it.check() == name);
                        for check in win.proof.checks.iter_mut().filter(|check| is_review(&check.name)) {
                            *check =
                                Check::new(&check.name, CheckResult::NotRun, "not reviewed since its patch changed");
                        }
                    }
                    if win.change().is_some_and(|old| old.trees != change.trees) {
                        win.moved = self.config.all_measures().next().is_some();
                        win.proof.checks.retain(|check| check.name != STACK);
                        win.proof.checks.push(Check::new(STACK, CheckResult::Passed, "gated again on newer code"));
                    }
                    win.moved &= !restacked.confirmed.contains(&id);
                    win.proof.change = Some(change);
                    if win.approval.is_some() && !win.is_approved() {
                        self.merge_failed(&[id], "its patch changed when it was applied again, so look at it anew");
                    }
                }
                Placement::AlreadyInBase => self.mark_merged(id, self.run.base.commit.clone()),
                Placement::Dropped(check) => {
                    let reason = format!("It left the stack, and is back in its lane: {}.", check.detail);
                    win.proof.checks.push(check);
                    self.give_back(id, WinState::Refuted, &reason);
                }
            }
        }
    }

    /// Closes an open win, whose change is then its lane's to offer again.
    pub(crate) fn give_back(&mut self, id: WinId, state: WinState, reason: &str) {
        let Some(win) = self.wins.get(&id) else { return };
        let won = win.change().filter(|_| win.state == WinState::Proved);
        let undone = won.map(|it| Trees { before: it.trees.after.clone(), after: it.trees.before.clone() });
        // Taken off the anchor, it is the lane's own change again, and no sync removes it.
        if let Some(lane) = self.lane_mut(&win.lane.clone()) {
            lane.anchor.get_or_insert_default().won.extend(undone);
            lane.last_offer = None;
        }
        self.turn_down(id, state, reason);
    }

    pub(crate) fn block_stack(&mut self, check: Check) {
        if self.run.blocked.is_none() {
            let text = format!("Nothing can be proved on {} for now: {}", self.run.base_branch, check.detail);
            self.post(ENGINE, Section::Pings, &text, None);
        }
        (self.run.blocked, self.run.retry_at) = (Some(check), self.now.plus_seconds(RETRY_S));
    }

    pub(crate) fn lift_a_needless_block(&mut self) {
        let has_checks = self.next_to_prove().is_some() || self.integration_job().is_some();
        if self.best_tree().is_some() && !has_checks && !self.stack().any(Win::is_approved) {
            self.run.blocked = None;
        }
    }

    /// What passed the old checks has yet to pass the new ones.
    pub(crate) fn check_again(&mut self) {
        self.run.regate = !self.run.stack.is_empty();
        for win in self.wins.values_mut().filter(|win| win.state == WinState::Checking) {
            (win.measured, win.hold, win.reason) = (None, None, None);
        }
    }

    /// The approvals lapse, so that nothing merges later, behind the Pope's back.
    pub(crate) fn merge_failed(&mut self, ids: &[WinId], cause: &str) {
        let from_first = self.run.stack.iter().skip_while(|id| !ids.contains(id));
        for id in from_first {
            if let Some(win) = self.wins.get_mut(id).filter(|win| win.approval.is_some()) {
                (win.approval, win.merge_error) = (None, Some(cause.into()));
            }
        }
        self.post(ENGINE, Section::Pings, &format!("Not merged: {cause}"), ids.last().copied());
    }

    pub(crate) fn forget_old_readings(&mut self) {
        let mut readings = std::mem::take(&mut self.run.readings);
        let stands = |tree: &Oid| self.stack().filter_map(Win::change).any(|change| change.trees.after == *tree);
        readings.retain(|tree, _| *tree == self.run.base.tree || stands(tree));
        self.run.readings = readings;
    }
}
