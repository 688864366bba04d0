//! When each piece of a batch or a round may be built, and when it is given up.

use conclave_protocol::*;

use crate::config::Spec;
use crate::{Job, State, scope};

const FAILED_OFFERS: u32 = 3;

impl State {
    /// Gives each piece that has none its lane.
    pub(crate) fn seat_pieces(&mut self) {
        let config = self.config.clone();
        let mut turns = [0, 0];
        for spec in config.specs() {
            let turn = &mut turns[usize::from(spec.is_satellite)];
            let seat = config.builder_of(spec, *turn).unwrap_or_default();
            *turn += 1;
            if self.lane(&spec.lane).is_none() {
                let (id, run, name) = (self.ids.lane.take_next(), self.run.id, spec.lane.clone());
                // An earlier run may have left other work on a branch of this name.
                let (starts_clean, pause) = (spec.draft.is_none(), self.run.is_paused.then_some(Pause::Pope));
                self.lanes.push(Lane { id, run, name, starts_clean, pause, ..Lane::default() });
            }
            let Some(lane) = self.lane_mut(&spec.lane) else { continue };
            (lane.seat, lane.purpose) = (seat, show::clip(&show::one_line(&spec.title), 300));
            lane.pause.take_if(|pause| *pause == Pause::Removed);
            lane.piece.get_or_insert(Piece { source: spec.source.clone(), stage: spec.stage, ..Piece::default() });
        }
    }

    pub(crate) fn has_open_offer(&self, lane: &str) -> bool {
        self.wins.values().any(|win| win.lane == lane && win.state == WinState::Checking)
    }

    /// A piece's lane has a session only while it has its turn, and no verdict is due.
    pub(crate) fn may_build(&self, lane: &Lane) -> bool {
        lane.piece.as_ref().is_none_or(|piece| piece.state == PieceState::Active && !self.has_open_offer(&lane.name))
    }

    pub(crate) fn pieces(&self) -> impl Iterator<Item = &Piece> {
        self.lanes.iter().filter_map(|lane| lane.piece.as_ref())
    }

    pub(crate) fn advance_pieces(&mut self) {
        let config = self.config.clone();
        let Some(commission) = config.commission.as_ref().filter(|_| self.run.phase == Phase::Running) else { return };
        // One piece's fate can settle another's that comes before it.
        while commission.specs.iter().filter(|spec| self.settle_piece(spec)).count() > 0 {}
        let is_in = |spec: &&Spec, state| self.piece(&spec.lane).is_some_and(|piece| piece.state == state);
        let mut active: Vec<_> = commission.specs.iter().filter(|spec| is_in(spec, PieceState::Active)).collect();
        let queued: Vec<_> = commission.specs.iter().filter(|spec| is_in(spec, PieceState::Queued)).collect();
        for spec in queued {
            let is_delivered =
                |lane: &String| self.piece(lane).is_some_and(|piece| piece.state == PieceState::Delivered);
            let collides = |other: &&Spec| {
                spec.files.is_empty() || other.files.is_empty() || scope::collision(&spec.files, &other.files).is_some()
            };
            if active.len() < commission.max_lanes
                && spec.after.iter().all(is_delivered)
                && (spec.draft.is_some() || !active.iter().any(collides))
            {
                self.piece_mut(&spec.lane).into_iter().for_each(|piece| piece.state = PieceState::Active);
                self.offer_draft(spec);
                active.push(spec);
            }
        }
    }

    fn piece(&self, lane: &str) -> Option<&Piece> {
        self.lane(lane)?.piece.as_ref()
    }

    pub(crate) fn piece_mut(&mut self, lane: &str) -> Option<&mut Piece> {
        self.lane_mut(lane)?.piece.as_mut()
    }

    fn name_of<'a>(&'a self, lane: &'a str) -> &'a str {
        self.config.spec(lane).filter(|spec| !spec.source.is_empty()).map_or(lane, |spec| &spec.source)
    }

    /// Takes back what was built on a delivery that has since been rejected or dropped. Whether it lacks any.
    fn withdraw_if_unfounded(&mut self, spec: &Spec) -> bool {
        let Some(lost) = spec.after.iter().find(|name| self.lane(name).is_some_and(|lane| lane.wins == 0)) else {
            return false;
        };
        let reason = format!("It depends on {}, which is no longer delivered.", self.name_of(lost));
        let is_merging = |id| matches!(self.merge_job(), Some(Job::Merge { wins, .. }) if wins.contains(id));
        let own: Vec<_> =
            self.open_wins().filter(|win| win.lane == spec.lane && !is_merging(&win.id)).map(|win| win.id).collect();
        for id in own.into_iter().rev() {
            self.give_back(id, WinState::Inconclusive, &reason);
            self.piece_mut(&spec.lane).into_iter().for_each(|piece| piece.failed_offers = 0);
        }
        true
    }

    /// Whether its state has changed.
    fn settle_piece(&mut self, spec: &Spec) -> bool {
        let is_unfounded = self.withdraw_if_unfounded(spec);
        let Some((lane, piece)) = self.lane(&spec.lane).and_then(|lane| Some((lane, lane.piece.as_ref()?))) else {
            return false;
        };
        let has_failed = |name: &&String| {
            self.piece(name).is_some_and(|it| matches!(it.state, PieceState::Refused | PieceState::Blocked))
        };
        let gives_up = piece.failed_offers >= FAILED_OFFERS
            || matches!(lane.pause, Some(Pause::Idle | Pause::Failing | Pause::Blocked | Pause::SessionLimit));
        let (state, reason) = match (piece.state, spec.after.iter().find(has_failed)) {
            _ if lane.wins > piece.follow_ups => (PieceState::Delivered, None),
            _ if spec.error.is_some() => {
                (PieceState::Refused, spec.error.as_ref().map(|error| format!("It cannot be read: {error}.")))
            }
            (PieceState::Active, _) if gives_up && lane.running().is_none() && !self.has_open_offer(&lane.name) => {
                let failure = lane
                    .last_end()
                    .filter(|_| lane.pause == Some(Pause::Failing))
                    .map(|end| format!("Its last session {}", end.outcome.describe()));
                (PieceState::Refused, failure.or(piece.reason.clone()).or(Some("Its builder offered nothing.".into())))
            }
            (PieceState::Active, _) if is_unfounded && lane.running().is_none() => (PieceState::Queued, None),
            (PieceState::Active | PieceState::Refused, _) => return false,
            (_, Some(lane)) => {
                (PieceState::Blocked, Some(format!("It depends on {}, which is not delivered.", self.name_of(lane))))
            }
            (_, None) => (PieceState::Queued, None),
        };
        if state == piece.state {
            return false;
        }
        if let Some(reason) = reason.as_ref().filter(|_| state == PieceState::Refused) {
            self.post(ENGINE, Section::Results, &format!("Gave up on {}. {reason}", spec.lane), None);
        }
        let Some(lane) = self.lane_mut(&spec.lane) else { return false };
        lane.pause.take_if(|pause| state.is_settled() && *pause != Pause::Pope);
        lane.piece.iter_mut().for_each(|piece| (piece.state, piece.reason) = (state, reason.clone()));
        true
    }
}
