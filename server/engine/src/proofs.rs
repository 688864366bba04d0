//! From a lane's offer to its verdict.

use conclave_protocol::*;

use crate::state::checked_line;
use crate::{Decision, Job, Offered, Refusal, Reply, State, Verdict};

const MAX_SUMMARY_CHARS: usize = 300;

impl State {
    pub(crate) fn offer(&mut self, session: SessionId, summary: &str, offered: Offered) -> Decision {
        let Offered { head, change: Trees { before, after: tree }, known_wins } = offered;
        let summary = checked_line(summary, "summary", MAX_SUMMARY_CHARS)?;
        let in_proof = if let Some(Job::Prove { win, .. }) = self.bench_job() {
            Some(win)
        } else {
            self.in_review().or(self.next_to_prove().filter(|_| self.waits_for_faults())).map(|win| win.id)
        };
        let lane = self.working_lane(session)?;
        if lane.piece.as_ref().is_some_and(|piece| piece.state == PieceState::Delivered) {
            return Err(Refusal::Conflict("Your piece is delivered, so there is nothing more to offer.".into()));
        }
        if lane.last_offer.as_ref() == Some(&tree) {
            let text = "This code has been offered already. Commit a change before you offer again.";
            return Err(Refusal::Conflict(text.into()));
        }
        let commit = head.commit.clone();
        lane.last_offer = Some(tree.clone());
        lane.head = Some(head);
        let idea = lane.idea.take();
        let mut spent = lane.spent.total - std::mem::replace(&mut lane.spent_at_last_offer, lane.spent.total);
        let won = lane.anchor.iter().flat_map(|anchor| &anchor.won).skip(known_wins).cloned().collect();
        let (lane, anchor) = (lane.name.clone(), Anchor { tree: before, won });

        let id = self.ids.win.take_next();
        let waits = |win: &&Win| {
            win.lane == lane && win.state == WinState::Checking && win.approval.is_none() && Some(win.id) != in_proof
        };
        let replaced: Vec<_> = self.wins.values().filter(waits).map(|win| win.id).collect();
        // The newer offer holds the older one's work, and so takes over its idea.
        let goes_on = |it: &&mut Idea| Some(it.id) == idea || it.win.is_some_and(|win| replaced.contains(&win));
        self.ideas.values_mut().filter(goes_on).for_each(|idea| idea.win = Some(id));
        for replaced in replaced {
            spent += self.wins[&replaced].spent;
            self.close(replaced, WinState::Inconclusive, &format!("Replaced by the lane's newer offer, #{id}."));
        }
        self.add_offer(Win { id, lane, summary, commit, tree, anchor, spent, ..Win::default() });
        Ok(Reply::Offered(id))
    }

    pub(crate) fn add_offer(&mut self, win: Win) {
        self.wins.insert(
            win.id,
            Win { run: self.run.id, offered_at: self.now, author: self.config.profile.identity(), ..win },
        );
    }

    pub(crate) fn recheck(&mut self, closed: Win) -> Decision {
        let Win { id: old, run, lane, summary, commit, tree, anchor, state, .. } = closed;
        if state.is_open() || self.open_wins().any(|win| win.commit == commit) {
            return Err(Refusal::Conflict(format!("The change of win #{old} is open already.")));
        }
        if run != self.run.id {
            return Err(Refusal::Conflict(format!("Win #{old} belongs to an earlier run. It is in commit {commit}.")));
        }
        let id = self.ids.win.take_next();
        self.add_offer(Win { id, lane, summary, commit, tree, anchor, is_recheck: true, ..Win::default() });
        self.post(POPE, Section::Decisions, &format!("Check #{old} again, as #{id}."), Some(id));
        Ok(Reply::Offered(id))
    }

    pub(crate) fn judge(&mut self, id: WinId, proof: Proof, verdict: Verdict) {
        let Some(win) = self.wins.get_mut(&id) else { return };
        win.proof = proof;
        win.judged_at = Some(self.now);
        match verdict {
            Verdict::Passed(measured) => win.measured = Some(measured),
            Verdict::NeedsFaults(controls) => self.ask_for_faults(id, controls),
            Verdict::Refuted(reason) => self.turn_down(id, WinState::Refuted, &reason),
            Verdict::Inconclusive(reason) => self.turn_down(id, WinState::Inconclusive, &reason),
            Verdict::NotChecked(cause) => {
                let lane = win.lane.clone();
                if let Some(lane) = self.lane_mut(&lane) {
                    lane.last_offer = None;
                }
                self.turn_down(id, WinState::Inconclusive, &format!("It could not be checked: {cause}"));
            }
        }
    }

    /// It has failed no check. It joins the stack, unless there is something that only the Pope can allow.
    pub(crate) fn pass(&mut self, id: WinId, hold: Option<(Hold, String)>) {
        let rivals = self.wins.get(&id).map(|win| self.rivals_of(&win.lane)).filter(|rivals| !rivals.is_empty());
        let hold = hold
            .or(rivals.map(|lanes| (Hold::Rival, format!("It is proved. Choosing it ends {}.", show::some(&lanes)))));
        let Some(win) = self.wins.get_mut(&id) else { return };
        let Some((hold, reason)) = hold.filter(|_| !win.is_approved()) else { return self.join_stack(id) };
        let text = format!("#{id} from {} needs your ruling: {reason}", win.lane);
        (win.hold, win.reason, win.approval) = (Some(hold), Some(reason), None);
        self.post(ENGINE, Section::Pings, &text, Some(id));
    }

    pub(crate) fn join_stack(&mut self, id: WinId) {
        let Some(win) = self.wins.get_mut(&id) else { return };
        (win.state, win.hold, win.reason) = (WinState::Proved, None, None);
        self.run.stack.push(id);
        self.run.sessions_without_gain = 0;
        if let Some((change, comparison)) = win.change().zip(win.comparison_on("")) {
            // The machine may have been slower when the tree under it was last read, which would pass for a gain.
            let (Trees { before, after }, run) = (&change.trees, &mut self.run);
            run.readings.extend([(before.clone(), Some(comparison.before)), (after.clone(), Some(comparison.after))]);
            run.baseline.iter_mut().filter(|it| it.tree == *before).for_each(|it| it.value = Some(comparison.before));
        }
        let text = format!("Proved #{id} from {}, {}: {}", win.lane, win.result(), win.summary);
        let lane = win.lane.clone();
        self.take_from_lane(id);
        if let Some(lane) = self.lane_mut(&lane) {
            (lane.wins, lane.nudges) = (lane.wins + 1, 0);
            lane.piece.iter_mut().for_each(|piece| piece.win = Some(id));
        }
        self.post_and_ping(ENGINE, Section::Results, &text, Some(id));
        self.dismiss_rivals(&lane, id);
        self.merge_by_policy(id);
    }

    /// A win's lane, and that lane's offers that wait, hold its change. From now on it is not theirs to offer,
    /// and the lane keeps it only if the best tree has it.
    pub(crate) fn take_from_lane(&mut self, id: WinId) {
        let Some(win) = self.wins.get(&id) else { return };
        let (lane, change) = (win.lane.clone(), Trees { before: win.anchor.tree.clone(), after: win.tree.clone() });
        for later in self.wins.values_mut().filter(|it| it.lane == lane && it.id > id && it.state == WinState::Checking)
        {
            later.anchor.won.push(change.clone());
        }
        if let Some(lane) = self.lane_mut(&lane) {
            lane.anchor.get_or_insert_default().won.push(change);
        }
    }

    /// Closes a win that will not be merged, and sends the reason to its lane.
    pub(crate) fn turn_down(&mut self, id: WinId, state: WinState, reason: &str) {
        let Some(win) = self.wins.get(&id) else { return };
        let (name, was_proved, commit) =
            (win.lane.clone(), matches!(win.state, WinState::Proved | WinState::Merged), win.commit.short().to_owned());
        self.close(id, state, reason);
        if let Some(lane) = self.lane_mut(&name) {
            lane.wins -= u32::from(was_proved);
            lane.dead_ends += u32::from(state != WinState::Inconclusive);
            if let Some(piece) = &mut lane.piece {
                (piece.failed_offers, piece.reason) = (piece.failed_offers + 1, Some(reason.into()));
                piece.follow_ups = piece.follow_ups.min(lane.wins);
                lane.next_session_at = Time::default();
            }
            crate::lanes::bring_news(lane);
        }
        let (sender, section, text) = match state {
            WinState::Rejected => {
                (POPE, Section::Decisions, format!("Rejected #{id} from {name}, commit {commit}. {reason}"))
            }
            _ => (ENGINE, Section::Results, format!("#{id} from {name} is {}. {reason}", state.word())),
        };
        if state == WinState::Rejected {
            self.tell_dean(format!("The Pope: {text}"));
        }
        self.post(sender, section, &text, Some(id));
    }

    fn close(&mut self, id: WinId, state: WinState, reason: &str) {
        self.leave_stack(id);
        if let Some(win) = self.wins.get_mut(&id) {
            (win.state, win.reason) = (state, Some(reason.into()));
            (win.hold, win.merge_error, win.measured) = (None, None, None);
        }
    }
}
