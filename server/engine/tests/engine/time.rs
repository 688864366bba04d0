//! What time alone does, with a clock that the test moves.

use conclave_engine::prices::Usage;
use conclave_engine::*;
use conclave_protocol::*;

const NOON: Time = Time(20_000 * 86_400_000 + 12 * 3_600_000);

struct Clocked {
    state: State,
    now: Time,
}

impl Clocked {
    fn started(toml: &str) -> Self {
        let config =
            config::parse(&format!("[[cardinals]]\nname = \"a\"\nrunner = \"custom\"\ncommand = [\"x\"]\n{toml}"))
                .unwrap();
        let mut it = Self { state: State::default(), now: NOON };
        let (config, base) = (Box::new(config), Base::default());
        it.apply(Command::Configure {
            config,
            base,
            intent: conclave_engine::Intent::Start(vec![]),
            new_providers: false,
            deleted: vec![],
            confinement: Confinement::Bubblewrap,
        });
        it.finish_job(Finding::Baseline(Baseline::default()));
        it
    }

    fn apply(&mut self, command: Command) -> Reply {
        self.state.apply(command, self.now).unwrap()
    }

    fn finish_job(&mut self, finding: Finding) {
        self.apply(Command::Finished { job: self.state.jobs().pop().unwrap(), finding: Box::new(finding) });
    }

    fn session(&self) -> Option<&Session> {
        self.state.sessions().next()
    }

    fn end_session(&mut self) {
        let report = SessionReport {
            outcome: Outcome::Finished,
            exit_code: Some(0),
            head: None,
            work: Worked::Nothing,
            answer: String::new(),
            trouble: None,
        };
        self.apply(Command::SessionEnded { session: self.session().unwrap().id, report });
    }

    /// Moves to the next moment at which the engine has asked to be woken, and returns the hours since noon.
    fn wake(&mut self) -> Option<f64> {
        self.now = self.state.next_wakeup()?;
        self.apply(Command::Tick);
        Some((self.now.seconds_since(NOON) / 36.0).round() / 100.0)
    }
}

#[test]
fn a_goal_that_only_waits_for_a_ruling_launches_nothing_for_days() {
    let mut it = Clocked::started("[budget]\nhours = 100");
    let (session, change) = (it.session().unwrap().id, Trees { before: Oid::default(), after: Oid("new".into()) });
    it.apply(Command::Offer {
        session,
        summary: "Win".into(),
        offered: Offered { head: Head::default(), change: change.clone(), known_wins: 0 },
    });
    let proof = Proof { change: Some(Change { trees: change, ..Change::default() }), ..Proof::default() };
    it.finish_job(Finding::Proof(proof, Verdict::Passed(Measured::default())));
    it.end_session();
    it.wake();
    it.end_session();

    while it.wake().is_some() {
        assert_eq!((it.state.jobs(), it.state.run.stack.len()), (vec![], 1));
    }
    assert!(it.now.seconds_since(NOON) >= 100.0 * 3600.0);
}

#[test]
fn a_days_hours_stop_the_team_until_midnight() {
    let mut it = Clocked::started("[budget]\nday_hours = 1");
    assert_eq!((it.wake(), it.state.run.warned.len()), (Some(0.8), 1));
    assert_eq!((it.wake(), it.session().unwrap().stop), (Some(1.0), Some(Stop::Halt(Halt::Cap(Cap::DayHours)))));
    it.end_session();
    assert_eq!((it.session(), it.state.is_busy()), (None, false));
    assert_eq!((it.wake(), it.session().unwrap().number), (Some(12.0), 2));
}

#[test]
fn a_days_dollars_start_anew_at_midnight_and_a_lanes_hours_do_not() {
    let mut it = Clocked::started("[budget]\nday_usd = 1\nlane_hours = 2");
    it.apply(Command::Record {
        session: it.session().unwrap().id,
        model: "gpt-5".into(),
        usage: Usage { output: 100_000, ..Usage::default() },
    });
    assert_eq!(it.state.run.halt, Some(Halt::Cap(Cap::DayUsd)));
    it.end_session();
    assert_eq!((it.wake(), it.wake()), (Some(12.0), Some(14.0)));
    assert_eq!(it.state.lanes[0].pause, Some(Pause::Cap(Cap::LaneHours)));
}
