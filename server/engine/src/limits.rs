//! Providers' limits: degrade, don't wait. A limit is never held against a lane.

use conclave_protocol::*;

use crate::{Refusal, State, Trouble};

/// A Cardinal with nowhere else to go sleeps through a limit this short, and keeps what it has in mind.
const WORTH_WAITING_S: f64 = 120.0;
/// Where the provider names no reset, the wait doubles from the first of these to the second.
const RETRY_S: (f64, f64) = (30.0, 900.0);

impl State {
    /// The seat itself, or its first fallback, whose provider is not known to be limited.
    pub(crate) fn usable(&self, seat: &Seat) -> Option<Seat> {
        self.config.with_fallbacks(seat).into_iter().find(|seat| self.run.limit(&seat.provider, self.now).is_none())
    }

    /// When a seat or one of its fallbacks is next free, where that is known.
    pub(crate) fn free_at(&self, seat: &Seat) -> Option<Time> {
        let each = self.config.with_fallbacks(seat).into_iter();
        each.filter_map(|seat| self.run.limit(&seat.provider, self.now).map_or(Some(self.now), |limit| limit.until))
            .min()
    }

    pub(crate) fn is_worth_waiting_for(&self, until: Option<Time>) -> bool {
        until.is_some_and(|until| until.seconds_since(self.now) <= WORTH_WAITING_S)
    }

    pub(crate) fn limit_provider(&mut self, provider: &str, Trouble { kind, reset, cause }: Trouble) {
        // Several calls meet the same limit, and the first has said it.
        if self
            .run
            .limit(provider, self.now)
            .is_some_and(|known| known.until.is_none() || reset <= known.until && !kind.needs_the_pope())
        {
            return;
        }
        let streak = self.run.limits.get(provider).map_or(0, |last| last.streak + 1);
        let retry = self.now.plus_seconds((RETRY_S.0 * 2f64.powi(streak.min(10) as i32)).min(RETRY_S.1));
        let until = (!kind.needs_the_pope()).then(|| reset.filter(|reset| *reset > self.now).unwrap_or(retry));
        let limit = Limit { kind, until, cause: show::clip(&show::one_line(&cause), 300), streak };
        let section = if until.is_none() { Section::Pings } else { Section::Results };
        if streak == 0 || until.is_none() {
            self.post(ENGINE, section, &format!("{provider}: {}. {}", limit.status(self.now), limit.cause), None);
        }
        self.run.limits.insert(provider.into(), limit);

        let must_move = |session: &&Session| {
            session.seat.provider == provider
                && (session.task != Task::Work
                    || !self.is_worth_waiting_for(until)
                    || self.usable(&self.own_seat(session)).is_some())
        };
        for id in self.sessions().filter(must_move).map(|session| session.id).collect::<Vec<_>>() {
            self.stop_sessions(Stop::Limit(kind), |session| session.id == id);
        }
    }

    /// The seat that a session stands for, which may not be the one that sits in it.
    fn own_seat(&self, session: &Session) -> Seat {
        let named = self.config.members().find(|member| member.name == session.seat.name);
        named.map_or_else(|| session.seat.clone(), |member| self.config.seat(member))
    }

    pub(crate) fn is_locked_out(&self) -> bool {
        let mut limits = self.run.limits.keys().filter_map(|provider| self.run.limit(provider, self.now)).peekable();
        limits.peek().is_some()
            && limits.all(|limit| limit.until.is_none())
            && self.lanes.iter().all(|lane| lane.pause.is_some() || lane.next_session_at <= self.now)
            && self.jobs().is_empty()
    }

    /// A call has succeeded, so a limit that has lapsed is over.
    pub(crate) fn provider_works(&mut self, provider: &str) {
        if self.run.limit(provider, self.now).is_none() {
            self.run.limits.remove(provider);
        }
    }

    pub(crate) fn retry_provider(&mut self, provider: &str) -> Result<(), Refusal> {
        let unknown = || Refusal::NotFound(format!("The provider `{provider}` is not limited."));
        self.run.limits.remove(provider).map(drop).ok_or_else(unknown)
    }

    /// The Pope may have mended a login before a new start, or given a new server another key.
    pub(crate) fn retry_logins(&mut self) {
        self.run.limits.retain(|_, limit| limit.until.is_some());
    }
}
