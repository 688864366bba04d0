//! A deliberation's drafts. Each is proved on the same code, and the Pope chooses one.

use conclave_protocol::*;

use crate::State;
use crate::config::{Draft, Spec};

impl State {
    /// Makes a draft its lane's branch and first offer.
    pub(crate) fn offer_draft(&mut self, spec: &Spec) {
        let Some(Draft { seat, head, trees }) = spec.draft.clone() else { return };
        let Some(lane) = self.lane_mut(&spec.lane).filter(|lane| lane.head.is_none()) else { return };
        let (anchor, commit) = (Anchor { tree: trees.before, won: Vec::new() }, head.commit.clone());
        (lane.head, lane.anchor, lane.last_offer) = (Some(head), Some(anchor.clone()), Some(trees.after.clone()));
        lane.builders.push(seat);
        let (id, lane, summary) = (self.ids.win.take_next(), spec.lane.clone(), spec.title.clone());
        self.add_offer(Win { id, lane, summary, commit, tree: trees.after, anchor, ..Win::default() });
    }

    /// The lanes that still build what this one does.
    pub(crate) fn rivals_of(&self, name: &str) -> Vec<String> {
        let has_draft = |name: &str| self.config.spec(name).is_some_and(|spec| spec.draft.is_some());
        let is_in_play = |lane: &&Lane| lane.piece.as_ref().is_some_and(|piece| !piece.state.is_settled());
        let others = self.lanes.iter().filter(|lane| lane.name != name && has_draft(name) && has_draft(&lane.name));
        others.filter(is_in_play).map(|lane| lane.name.clone()).collect()
    }

    pub(crate) fn dismiss_rivals(&mut self, lane: &str, chosen: WinId) {
        let reason = format!("You chose #{chosen}.");
        for name in self.rivals_of(lane) {
            for id in self.open_wins().filter(|win| win.lane == name).map(|win| win.id).collect::<Vec<_>>() {
                self.turn_down(id, WinState::Inconclusive, &reason);
            }
            self.stop_sessions(Stop::Unneeded, |session| session.task == Task::Work && session.seat.name == name);
            if let Some(piece) = self.piece_mut(&name) {
                (piece.state, piece.reason) = (PieceState::Refused, Some(reason.clone()));
            }
        }
    }
}
