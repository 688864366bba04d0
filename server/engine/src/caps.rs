//! How much of each cap is used, and what happens when one is reached.

use conclave_protocol::*;

use crate::prices::{self, Usage};
use crate::{Refusal, State};

const WARN_AT: f64 = 0.8;
/// What one review is expected to use, generously.
const REVIEW: Usage =
    Usage { input: 100_000, cache_read: 0, cache_write: 0, cache_write_1h: 0, output: 8000, fees: Usd(0) };
/// Reviews never hold back more than this share of a cap.
const MOST_KEPT_BACK: f64 = 0.25;

impl State {
    /// Dollars or hours. `lane` matters only for the caps on a lane.
    fn used(&self, cap: Cap, lane: &str) -> f64 {
        let (run, lane) = (&self.run, self.lane(lane));
        let since = |start: Option<Time>| start.map_or(0.0, |start| self.now.seconds_since(start));
        match cap {
            Cap::Usd => run.counted().dollars(),
            Cap::DayUsd => run.today.spent.total.dollars(),
            Cap::LaneUsd => lane.map_or(0.0, |lane| lane.spent.total.dollars()),
            Cap::Hours => run.elapsed_s(self.now) / 3600.0,
            Cap::DayHours => (run.today.worked_s + since(run.today.working_since)) / 3600.0,
            Cap::LaneHours => {
                lane.map_or(0.0, |lane| lane.worked_s + since(lane.running().map(|it| it.started_at))) / 3600.0
            }
        }
    }

    /// Absent where the cap does not apply to this task.
    pub(crate) fn money_left(&self, cap: Cap, task: Task, lane: &str) -> Option<Usd> {
        let amount = self.run.budget.get(cap).filter(|_| cap != Cap::LaneUsd || task == Task::Work)?;
        let kept_back = match (cap, task) {
            (Cap::LaneUsd, _) | (_, Task::Review(_) | Task::Fault(..) | Task::Checks) => 0.0,
            _ => self.cost_of_due_reviews(cap).min(amount * MOST_KEPT_BACK),
        };
        Some(Usd::from_dollars(amount - kept_back) - Usd::from_dollars(self.used(cap, lane)))
    }

    fn cost_of_due_reviews(&self, cap: Cap) -> f64 {
        let due = self.wins.values().filter(|win| win.state == WinState::Checking && win.hold.is_none()).count();
        let Some(member) = self.run.reviewer.as_ref().filter(|_| due > 0).and_then(|seat| self.config.member_in(seat))
        else {
            return 0.0;
        };
        let route = self.config.route(&member);
        match route.provider {
            Some(provider) if provider.login.is_none() || self.run.budget.counts_subscriptions(cap) => {
                due as f64 * prices::of(&route.model.unwrap_or_default(), &self.config.prices).0.cost(&REVIEW).dollars()
            }
            _ => 0.0,
        }
    }

    /// The first of these caps that leaves nothing for a task.
    pub(crate) fn reached(&self, caps: &[Cap], task: Task, lane: &str) -> Option<Cap> {
        caps.iter().copied().find(|cap| match cap.is_money() {
            true => self.money_left(*cap, task, lane) == Some(Usd(0)),
            false => self.run.budget.get(*cap).is_some_and(|hours| self.used(*cap, lane) >= hours),
        })
    }

    pub(crate) fn out_of_money(&self, task: Task) -> Option<Cap> {
        self.reached(&[Cap::Usd, Cap::DayUsd], task, "")
    }

    /// Brings the day up to the present. It must come before a command, which may spend in the new day.
    pub(crate) fn turn_the_day(&mut self) {
        let today = &mut self.run.today;
        if self.run.phase != Phase::Empty && today.began != self.now.day() {
            let began = self.now.day();
            *today = Day {
                began,
                working_since: today.working_since.map(|since| since.max(began).min(self.now)),
                ..Day::default()
            };
        }
    }

    pub(crate) fn count_working_time(&mut self) {
        let is_working = self.lanes.iter().any(|lane| lane.running().is_some());
        let today = &mut self.run.today;
        if is_working {
            today.working_since.get_or_insert(self.now);
        } else if let Some(since) = today.working_since.take() {
            today.worked_s += self.now.seconds_since(since);
        }
    }

    pub(crate) fn apply_lane_caps(&mut self) {
        for index in 0..self.lanes.len() {
            let Lane { name, pause, .. } = &self.lanes[index];
            match (self.reached(&[Cap::LaneUsd, Cap::LaneHours], Task::Work, name), *pause) {
                (None, Some(Pause::Cap(_))) => self.lanes[index].pause = None,
                (Some(cap), pause) => {
                    let name = name.clone();
                    self.stop_sessions(Stop::Halt(Halt::Cap(cap)), |it| it.task == Task::Work && it.seat.name == name);
                    if pause.is_none() {
                        self.lanes[index].pause = Some(Pause::Cap(cap));
                        self.post(ENGINE, Section::Pings, &format!("Paused {name}: {}.", cap.reached()), None);
                    }
                }
                (None, _) => {}
            }
        }
    }

    pub(crate) fn warn_of_caps(&mut self) {
        for cap in [Cap::Usd, Cap::Hours, Cap::DayUsd, Cap::DayHours] {
            match self.run.budget.get(cap).filter(|amount| self.used(cap, "") >= amount * WARN_AT) {
                Some(amount) if self.run.phase == Phase::Running && self.run.warned.insert(cap) => {
                    // It needs no decision yet, so it is shown and wakes nobody.
                    let text = format!("80% of the budget of {} is used.", cap.show(amount));
                    self.write_post(ENGINE, Section::Pings, &text, None, false);
                }
                Some(_) => {}
                None => drop(self.run.warned.remove(&cap)),
            }
        }
    }

    /// The moments at which time alone reaches a cap or its warning, or lifts a day's.
    pub(crate) fn cap_deadlines(&self) -> Vec<Time> {
        let budget = self.run.budget;
        let reaches = |cap, share: f64, lane: &str| {
            Some(self.now.plus_seconds((budget.get(cap)? * share - self.used(cap, lane)) * 3600.0 + 0.001))
        };
        let ticking = [Some(Cap::Hours), self.run.today.working_since.map(|_| Cap::DayHours)];
        let team = ticking.into_iter().flatten().flat_map(|cap| [reaches(cap, WARN_AT, ""), reaches(cap, 1.0, "")]);
        let lanes = self
            .lanes
            .iter()
            .filter(|lane| lane.running().is_some())
            .map(|lane| reaches(Cap::LaneHours, 1.0, &lane.name));
        let midnight = budget.get(Cap::DayUsd).or(budget.get(Cap::DayHours)).map(|_| self.now.next_day());
        team.chain(lanes).chain([midnight]).flatten().collect()
    }

    pub(crate) fn set_budget(&mut self, caps: Caps) -> Result<(), Refusal> {
        if self.run.phase != Phase::Running {
            return Err(Refusal::Conflict("No run is under way. Set [budget] in conclave.toml instead.".into()));
        }
        if caps == Caps::default()
            || !Cap::ALL.into_iter().filter_map(|cap| caps.get(cap)).all(crate::config::is_amount)
        {
            return Err(Refusal::Invalid("Give dollars or hours, as a number above 0 and up to a million.".into()));
        }
        self.run.budget.set = caps.or(self.run.budget.set);
        self.post(POPE, Section::Decisions, &format!("The budget is now {}.", self.run.budget.describe()), None);
        Ok(())
    }
}
