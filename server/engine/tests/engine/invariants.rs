//! The invariants of docs/architecture.md, over seeded orders of commands, failures and restarts.

use std::collections::BTreeSet;

use conclave_engine::config::{Commission, Spec};
use conclave_engine::prices::Usage;
use conclave_engine::*;
use conclave_protocol::*;
use rand::rngs::StdRng;
use rand::seq::{IndexedRandom, IteratorRandom};
use rand::{RngExt, SeedableRng};

const CONFIG: &str = "budget.usd = 30\ncardinals = [{ name = 'a' }, { name = 'b', runner = 'codex' }, { name = 'c' }]";
const CALL: Usage = Usage { input: 0, cache_read: 0, cache_write: 0, cache_write_1h: 0, output: 100_000, fees: Usd(0) };

/// The engine, and a world that answers it at random.
struct Game {
    state: State,
    random: StdRng,
    is_a_batch: bool,
    approved: BTreeSet<(WinId, Oid)>,
    merged: BTreeSet<WinId>,
}

impl Game {
    fn oid(&mut self) -> Oid {
        Oid(self.random.random::<u64>().to_string())
    }

    fn start(&self) -> Command {
        let mut config = config::parse(CONFIG).unwrap();
        let spec = |(lane, file, after): (&str, &str, &[&str])| Spec {
            lane: lane.into(),
            files: vec![file.into()],
            after: after.iter().map(|it| it.to_string()).collect(),
            stage: 1,
            ..Spec::default()
        };
        if self.is_a_batch {
            let specs = [("p", "x", &[][..]), ("q", "x/y", &[]), ("r", "z", &["p"])].map(spec).into();
            config.commission(Commission { specs, max_lanes: 2, audit: true, ..Commission::default() });
        }
        let (config, base, intent) = (config.into(), self.state.run.base.clone(), Intent::Start(Vec::new()));
        Command::Configure {
            config,
            base,
            intent,
            new_providers: false,
            deleted: Vec::new(),
            confinement: Confinement::None,
        }
    }

    fn by_the_pope(&mut self) -> Command {
        let win = self.state.wins.keys().copied().choose(&mut self.random).unwrap_or_default();
        let (now, base) = (self.random.random(), Base { commit: self.oid(), tree: self.oid() });
        match self.random.random_range(0..20) {
            0..8 => {
                self.approved
                    .extend(self.state.wins.values().filter_map(|win| Some((win.id, win.change()?.patch.clone()))));
                Command::Approve { win, patch: None, patches: None, only: now }
            }
            8 | 9 => Command::Reject { win, reason: "No".into() },
            10 => {
                Command::Pause { lanes: vec![["a", "p", "nobody"].choose(&mut self.random).unwrap().to_string()], now }
            }
            11 if now => Command::End { now: self.random.random() },
            12 | 13 => Command::BaseSeen { branch: String::new(), base, landed: Vec::new() },
            14 => Command::Devils { brief: String::new(), only: Vec::new() },
            15 => Command::Restarted,
            _ => self.start(),
        }
    }

    fn by_a_session(&mut self, session: SessionId) -> Command {
        let change = Trees { before: self.oid(), after: self.oid() };
        let outcome =
            [Outcome::Finished, Outcome::Finished, Outcome::Finished, Outcome::Stalled, Outcome::Lost(String::new())];
        let answer = ["VERDICT: APPROVE", "VERDICT: APPROVE", "VERDICT: REQUEST_CHANGES", "IDEA: More"]
            .choose(&mut self.random)
            .unwrap()
            .to_string();
        match self.random.random_range(0..12) {
            0..3 => Command::Offer {
                session,
                summary: "Win".into(),
                offered: Offered { head: Head::default(), change, known_wins: 0 },
            },
            3 | 4 => Command::Reserve { session, model: "gpt-5".into(), worst: CALL, basis: Basis::Billed },
            5 if self.random.random_bool(0.2) => {
                let trouble = Trouble { kind: LimitKind::Rate, reset: None, cause: String::new() };
                Command::Limited { provider: self.state.session(session).unwrap().seat.provider.clone(), trouble }
            }
            _ => {
                let outcome = outcome.choose(&mut self.random).unwrap().clone();
                Command::SessionEnded {
                    session,
                    report: SessionReport {
                        outcome,
                        exit_code: None,
                        head: None,
                        work: Worked::Code,
                        answer,
                        trouble: None,
                    },
                }
            }
        }
    }

    fn change_on(&mut self, before: Oid, patch: Option<Oid>) -> Change {
        Change { trees: Trees { before, after: self.oid() }, patch: patch.unwrap_or(self.oid()), ..Change::default() }
    }

    fn by_a_job(&mut self, job: Job) -> Command {
        let failure = Check::new("Gates", CheckResult::Failed, "It broke");
        let finding = match &job {
            Job::Session(session) => return self.by_a_session(*session),
            _ if self.random.random_bool(0.1) => Finding::Trouble(failure),
            Job::Baseline { .. } => Finding::Baseline(Baseline::default()),
            Job::Prove { best, .. } => {
                let hold = self.random.random_bool(0.2).then(|| (Hold::Suspect, String::new()));
                let verdict = if self.random.random_bool(0.7) {
                    Verdict::Passed(Measured { hold, ..Measured::default() })
                } else {
                    Verdict::Refuted("No".into())
                };
                Finding::Proof(Proof { change: Some(self.change_on(best.clone(), None)), ..Proof::default() }, verdict)
            }
            Job::Restack { base, wins, only, .. } => {
                let (mut top, mut order, mut restacked) = (base.clone(), wins.clone(), Restacked::default());
                order.sort_by_key(|id| Some(*id) != *only);
                for id in order {
                    let patch = self.state.wins[&id]
                        .change()
                        .map(|it| it.patch.clone())
                        .filter(|_| self.random.random_bool(0.8));
                    let change = self.change_on(top.clone(), patch);
                    let stands = self.random.random_bool(0.85);
                    top = if stands { change.trees.after.clone() } else { top };
                    restacked.placements.push((
                        id,
                        if stands { Placement::Stands(change) } else { Placement::Dropped(failure.clone()) },
                    ));
                }
                Finding::Restacked(restacked)
            }
            Job::Merge { wins, .. } => {
                let mut base = self.state.run.base.clone();
                for id in wins {
                    let change = self.state.wins[id].change().unwrap().clone();
                    assert!(self.approved.contains(&(*id, change.patch)), "a patch merges that the Pope has not seen");
                    assert!(
                        change.trees.before == base.tree && self.merged.insert(*id),
                        "a win merges twice, or on other code"
                    );
                    base = Base { commit: self.oid(), tree: change.trees.after };
                }
                return Command::BaseSeen {
                    branch: String::new(),
                    landed: wins.iter().map(|id| (*id, base.commit.clone())).collect(),
                    base,
                };
            }
            Job::Integrate { .. } => Finding::Integrated(Check::new("Gates", CheckResult::Passed, "")),
            Job::SaveRound(_) => Finding::Saved(String::new()),
            other => panic!("nothing asked for {other:?}"),
        };
        Command::Finished { job, finding: Box::new(finding) }
    }

    fn play(&mut self) {
        let now = self.state.now.plus_seconds(self.random.random_range(0.0..40.0));
        self.state.apply(Command::Tick, now).unwrap();
        self.state.take_changes(&State::default());
        let (job, call) =
            (self.state.jobs().choose(&mut self.random).cloned(), self.state.calls.keys().next().copied());
        let command = match (job, call, self.random.random_range(0..10)) {
            (Some(job), _, 0..7) => self.by_a_job(job),
            (_, Some(call), 0..8) => Command::Settle { call, settlement: Settlement::Counted(CALL, None) },
            _ => self.by_the_pope(),
        };
        let (before, told) = (self.state.clone(), format!("{command:?}"));
        if self.state.apply(command, now).is_err() {
            assert!(self.state == before, "a refusal has changed the state: {told}");
        }
        self.check(&before);
    }

    fn check(&self, before: &State) {
        let State { run, wins, lanes, .. } = &self.state;
        let proved: BTreeSet<_> = wins.values().filter(|win| win.state == WinState::Proved).map(|win| win.id).collect();
        assert!(proved.len() == run.stack.len() && run.stack.iter().all(|id| proved.contains(id)));
        assert!(wins.values().all(|win| (win.state == WinState::Merged) == self.merged.contains(&win.id)));
        assert!(self.state.jobs().iter().filter(|job| !job.runs_to_its_end()).count() <= 1);
        assert!(run.id != before.run.id || run.spent.total >= before.run.spent.total);
        assert!(run.spent.total.dollars() <= 31.0, "the cap is passed by more than one call");
        assert!(
            run.phase == Phase::Running
                || lanes.iter().zip(&before.lanes).all(|(lane, old)| lane.sessions() <= old.sessions())
        );
        let is_active = |name| {
            self.state.lane(name).and_then(|lane| lane.piece.as_ref()).is_some_and(|it| it.state == PieceState::Active)
        };
        assert!(!(is_active("p") && is_active("q")), "two pieces that share a file are built at once");
        for event in self.state.clone().take_changes(before).events {
            assert_eq!(serde_json::from_str::<Event>(&serde_json::to_string(&event).unwrap()).unwrap(), event);
        }
    }
}

#[test]
fn the_invariants_hold_in_any_order_of_commands_failures_and_restarts() {
    let mut merges = 0;
    for seed in crate::seeds(40) {
        let (state, approved, merged) = Default::default();
        let mut game = Game { state, random: StdRng::seed_from_u64(seed), is_a_batch: seed % 2 == 1, approved, merged };
        let played = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| (0..400).for_each(|_| game.play())));
        assert!(played.is_ok(), "seed {seed}");
        merges += game.merged.len();
    }
    assert!(merges > 40, "only {merges} merges were tried");
}
