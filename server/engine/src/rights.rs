//! Who may ask for what.

use conclave_protocol::*;

use crate::Refusal;

#[derive(Clone, Debug, PartialEq)]
pub enum Actor {
    Pope,
    Seat { name: String, session: SessionId, task: Task },
}

impl Actor {
    /// The one rights check, for every interface.
    pub fn may(&self, action: &Action) -> Result<(), Refusal> {
        let forbid = |text: &str| Err(Refusal::Forbidden(text.into()));
        match (self, action) {
            (Self::Pope, Action::Offer { .. } | Action::Ask { .. } | Action::Handoff { .. }) => {
                forbid("Only a Cardinal can do that, from its session.")
            }
            (_, Action::Post { section: Section::Pings, .. }) => forbid("Pings cannot be posted to."),
            (Self::Pope, _) => Ok(()),
            (Self::Seat { task, .. }, _) if *task != Task::Work => forbid("This seat only reads and answers."),
            (Self::Seat { .. }, Action::Post { section: Section::Decisions, .. }) => {
                forbid("Only the Pope records decisions. Post to Requests instead.")
            }
            (
                Self::Seat { .. },
                Action::Post { .. }
                | Action::Offer { .. }
                | Action::Ask { .. }
                | Action::Handoff { .. }
                | Action::Release { .. }
                | Action::Ping { .. },
            ) => Ok(()),
            (Self::Seat { .. }, _) => forbid(
                "Only the Pope can do that. A seat can post to the board, offer wins, and ask with `conclave ask`.",
            ),
        }
    }

    /// A seat speaks only as itself.
    pub fn sender(&self, chosen: Option<String>) -> String {
        chosen.filter(|_| *self == Self::Pope).unwrap_or(self.name().into())
    }

    pub fn name(&self) -> &str {
        match self {
            Self::Pope => POPE,
            Self::Seat { name, .. } => name,
        }
    }
}
