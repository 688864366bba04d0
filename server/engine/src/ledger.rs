//! Model calls. One is admitted only while spend plus every open reservation is under each cap that it counts
//! against, so a cap is passed by at most one call.

use conclave_protocol::*;
use serde::{Deserialize, Serialize};

use crate::prices::{self, Usage};
use crate::{Decision, Refusal, Reply, State};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Call {
    pub id: CallId,
    pub run: RunId,
    pub session: SessionId,
    pub task: Task,
    pub seat: String,
    pub provider: String,
    pub model: String,
    pub at: Time,
    /// The worst case, until the call is settled.
    pub usage: Usage,
    pub reserved: Usd,
    pub charged: Option<Usd>,
    pub basis: Basis,
}

/// What became of a call.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Settlement {
    /// The provider refused it, or never got it.
    Free,
    /// Some providers also say what it cost.
    Counted(Usage, Option<Usd>),
    /// What the reply did not say is the worst case.
    CutOff(Usage),
}

/// Whether a session's call may go out now.
#[derive(Clone, Debug, PartialEq)]
pub enum Admission {
    Admit,
    /// Only other calls' reservations, or a limit that soon lifts, stand in the way.
    Wait,
    Refuse(String),
}

impl State {
    pub fn admission(&self, id: SessionId) -> Admission {
        let Some(session) = self.session(id) else { return Admission::Refuse("This session has ended.".into()) };
        if let Some(stop) = session.stop {
            return Admission::Refuse(format!(
                "Conclave has ended this session ({}).",
                Outcome::Stopped(stop).describe()
            ));
        }
        let mut admission =
            if self.run.limit(&session.seat.provider, self.now).is_some() { Admission::Wait } else { Admission::Admit };
        for cap in [Cap::Usd, Cap::DayUsd, Cap::LaneUsd] {
            let Some(left) = self.money_left(cap, session.task, &session.seat.name) else { continue };
            if left == Usd(0) {
                return Admission::Refuse(format!("Conclave refuses this call: {}.", cap.reached()));
            }
            let counts = |call: &&Call| {
                // A host's is renewed for as long as the session lasts, so a call would wait for ever.
                call.charged.is_none()
                    && call.basis != Basis::HostTime
                    && (cap != Cap::LaneUsd || call.task == Task::Work && call.seat == session.seat.name)
                    && (call.basis != Basis::Subscription || self.run.budget.counts_subscriptions(cap))
            };
            if self.calls.values().filter(counts).fold(Usd(0), |sum, call| sum + call.reserved) >= left {
                admission = Admission::Wait;
            }
        }
        admission
    }

    pub(crate) fn reserve(&mut self, session: SessionId, model: String, worst: Usage, basis: Basis) -> Decision {
        match self.admission(session) {
            Admission::Admit => self.open_call(session, model, worst, basis).map(Reply::Admitted),
            Admission::Wait => Ok(Reply::Wait),
            Admission::Refuse(why) => Err(Refusal::Conflict(why)),
        }
    }

    fn open_call(&mut self, session: SessionId, model: String, usage: Usage, basis: Basis) -> Result<CallId, Refusal> {
        let Session { task, seat, .. } = self.session_mut(session)?.clone();
        let reserved = prices::of(&model, &self.config.prices).0.cost(&usage);
        let (id, run, at, provider, seat) =
            (self.ids.call.take_next(), self.run.id, self.now, seat.provider, seat.name);
        self.calls.insert(
            id,
            Call { id, run, session, task, seat, provider, model, at, usage, reserved, charged: None, basis },
        );
        Ok(id)
    }

    pub(crate) fn rent(&mut self, host: String, session: Option<SessionId>, reserved: Usd) -> CallId {
        let tenant = session.and_then(|id| self.session(id)).map(|it| (it.id, it.task, it.seat.name.clone()));
        let (session, task, seat) = tenant.unwrap_or((SessionId(0), Task::Checks, ENGINE.into()));
        let (id, run, at, usage) = (self.ids.call.take_next(), self.run.id, self.now, Usage::default());
        let (provider, model, basis) = (format!("host {host}"), format!("host {host}"), Basis::HostTime);
        self.calls.insert(
            id,
            Call { id, run, session, task, seat, provider, model, at, usage, reserved, charged: None, basis },
        );
        id
    }

    /// Charges what a CLI says that it used, where its traffic does not pass the gateway.
    pub(crate) fn record(&mut self, session: SessionId, model: String, usage: Usage) -> Result<(), Refusal> {
        let call = self.open_call(session, model, usage, Basis::CliRecords)?;
        self.settle(call, Settlement::Counted(usage, None));
        Ok(())
    }

    pub(crate) fn settle(&mut self, id: CallId, settlement: Settlement) {
        let Some(call) = self.calls.get_mut(&id).filter(|call| call.charged.is_none()) else { return };
        let (price, is_known) = prices::of(&call.model, &self.config.prices);
        let (usage, cost, doubt) = match settlement {
            Settlement::Counted(usage, Some(stated)) if call.basis == Basis::HostTime => (usage, stated, None),
            Settlement::CutOff(usage) if call.basis == Basis::HostTime => (usage, call.reserved, None),
            Settlement::Free => (Usage::default(), Usd(0), None),
            Settlement::Counted(usage, Some(stated)) if !is_known => (usage, stated, None),
            Settlement::Counted(usage, _) => (usage, price.cost(&usage), (!is_known).then_some(Basis::UnknownPrice)),
            Settlement::CutOff(usage) => (usage, price.cost(&usage), Some(Basis::CutOff)),
        };
        (call.usage, call.charged) = (usage, Some(cost));
        call.basis = doubt.filter(|_| call.basis == Basis::Billed).unwrap_or(call.basis);
        let Call { session, task, seat, provider, basis, .. } = call.clone();

        self.run.spent.add(cost, basis);
        self.run.today.spent.add(cost, basis);
        if let Ok(session) = self.session_mut(session) {
            session.spent += cost;
        }
        if let Some(lane) = self.lane_mut(&seat).filter(|_| task == Task::Work) {
            lane.spent.add(cost, basis);
        }
        if let Task::Review(win) | Task::Fault(win, _) = task {
            self.wins.entry(win).and_modify(|win| win.spent_on_reviews += cost);
        }
        if let Some(drive) = self.drive.as_mut().filter(|_| matches!(task, Task::Deliberate | Task::Draft)) {
            drive.spent += cost;
        }
        if matches!(settlement, Settlement::Counted(..)) {
            self.provider_works(&provider);
        }
    }

    /// Nobody saw how these calls ended, so they cost what they could have.
    pub(crate) fn charge_open_calls(&mut self) {
        for (id, worst) in self.calls.values().map(|call| (call.id, call.usage)).collect::<Vec<_>>() {
            self.settle(id, Settlement::CutOff(worst));
        }
    }
}
