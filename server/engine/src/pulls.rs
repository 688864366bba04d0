//! Which wins go out together as a branch or a pull request, and who hears what is said there.

use conclave_protocol::*;

use crate::config::Via;
use crate::{State, scope};

const KEPT_CLOSED: usize = 100;

/// A failed check, or a comment.
#[derive(Clone, Debug)]
pub struct Remark {
    /// The same for as long as it is the same remark.
    pub id: String,
    pub text: String,
    pub path: Option<String>,
}

impl State {
    pub fn delivers_branches(&self) -> bool {
        matches!(self.config.delivery.via, Some(Via::Branch | Via::Pr))
    }

    pub fn round_of(&self, pull: &Pull) -> Option<&Stage> {
        self.run.work.as_ref()?.stages.iter().find(|stage| Some(stage.number) == pull.round)
    }

    /// A round goes out once it is done.
    pub fn is_due(&self, pull: &Pull) -> bool {
        self.run.phase != Phase::Running || self.round_of(pull).is_none_or(|stage| stage.step == Step::Done)
    }

    /// A round's wins go together, and so do a piece's. A later win joins them only if it lies on them.
    pub(crate) fn gather_pulls(&mut self) {
        let (mut pulls, mut under) = (std::mem::take(&mut self.run.pulls), None::<(&Win, usize)>);
        for win in self.stack().filter(|_| self.delivers_branches()) {
            let index = pulls.iter().position(|pull| pull.wins.contains(&win.id)).unwrap_or_else(|| {
                let round = self.config.rounds().and(self.config.spec(&win.lane)).map(|spec| spec.stage);
                // At the bottom of the stack it lies on what has been merged.
                let below = under.map(|(_, index)| index).or(pulls.len().checked_sub(1));
                let follows_up = self.run.work.is_some() && under.is_some_and(|(under, _)| under.lane == win.lane);
                let belongs = |index: &usize| {
                    !pulls[*index].is_closed && (follows_up || round.is_some() && pulls[*index].round == round)
                };
                let index = below.filter(belongs).unwrap_or_else(|| {
                    pulls.push(Pull { branch: self.branch_for(win.id, round, &pulls), round, ..Pull::default() });
                    pulls.len() - 1
                });
                pulls[index].wins.push(win.id);
                index
            });
            under = Some((win, index));
        }
        let mut too_many = pulls.iter().filter(|pull| pull.is_closed).count().saturating_sub(KEPT_CLOSED);
        pulls.retain(|pull| !pull.is_closed || too_many.checked_sub(1).map(|rest| too_many = rest).is_none());
        self.run.pulls = pulls;
    }

    /// The run's start tells its branches from those of another clone, or of a state that was deleted.
    fn branch_for(&self, win: WinId, round: Option<u32>, others: &[Pull]) -> String {
        let name = round.map_or(format!("win-{win}"), |round| format!("round-{round}"));
        let name = format!("conclave-{}/{name}", self.run.started_at.unwrap_or_default().0 / 1000);
        if others.iter().any(|pull| pull.branch == name) { format!("{name}-{win}") } else { name }
    }

    pub(crate) fn pull_seen(&mut self, seen: Pull, remarks: Vec<Remark>) {
        let Some(index) = self.run.pulls.iter().position(|pull| pull.branch == seen.branch) else { return };
        let pull = &mut self.run.pulls[index];
        pull.is_closed = seen.is_closed && seen.wins == pull.wins;
        pull.url.clone_from(&seen.url);
        for remark in remarks {
            if !self.run.pulls[index].heard.contains(&remark.id) && self.pass_on(&seen, &remark).is_some() {
                self.run.pulls[index].heard.push(remark.id);
            }
        }
    }

    /// To the lane that owns its file, or else to that of the last win. A piece that was delivered is taken up again.
    fn pass_on(&mut self, pull: &Pull, remark: &Remark) -> Option<()> {
        let lanes: Vec<_> =
            self.stack().filter(|win| pull.wins.contains(&win.id)).map(|win| win.lane.clone()).collect();
        let owns = |lane: &&String| {
            let files = self.config.spec(lane).into_iter().flat_map(|spec| &spec.files);
            files.zip(remark.path.iter().cycle()).any(|(area, path)| scope::Area::of(area).holds(path))
        };
        let name = lanes.iter().rfind(owns).or(lanes.last())?;
        self.tell("github", name, &show::clip(&remark.text, 2000), false).ok()?;
        let lane = self.lane_mut(name)?;
        let may_follow_up =
            |piece: &&mut Piece| piece.state == PieceState::Delivered && piece.follow_ups < crate::lanes::NUDGES;
        if let Some(piece) = lane.piece.as_mut().filter(may_follow_up) {
            (piece.follow_ups, piece.failed_offers) = (lane.wins, 0);
        }
        Some(())
    }
}
