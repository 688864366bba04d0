//! The wall clock has moved by more than the time that passed: the machine slept, or its clock was set.

use conclave_protocol::*;

use crate::State;

impl State {
    /// Nobody worked meanwhile. Going forward, waits are over and the run's deadline is nearer, as they would be by
    /// anybody's watch. Going back, nothing waits longer and no budget starts anew.
    pub(crate) fn clock_jumped(&mut self, seconds: f64) {
        let shift = |time: &mut Time| *time = time.plus_seconds(seconds);
        self.sessions_mut().map(|session| &mut session.started_at).for_each(shift);
        let Run { today, started_at, retry_at, dean_rests_until, limits, .. } = &mut self.run;
        today.working_since.iter_mut().for_each(shift);
        if seconds < 0.0 {
            today.began = self.now.day();
            let waits = self.lanes.iter_mut().map(|lane| &mut lane.next_session_at).chain([retry_at, dean_rests_until]);
            waits.chain(started_at).chain(limits.values_mut().filter_map(|limit| limit.until.as_mut())).for_each(shift);
        }
        if self.run.phase == Phase::Running {
            let how = if seconds < 0.0 {
                "clock was set back by"
            } else {
                "machine slept, or its clock was set forward, for"
            };
            self.post(ENGINE, Section::Results, &format!("The {how} {}.", show::duration(seconds.abs())), None);
        }
    }
}
