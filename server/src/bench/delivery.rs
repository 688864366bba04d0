//! What a piece of work must show beyond the run's gates: its own gates pass, and its tests can fail.

use anyhow::{Result, bail};
use conclave_engine::config::{Control, Spec};
use conclave_engine::tampering::FileChange;
use conclave_engine::{Finding, reading};
use conclave_protocol::*;

use super::commands::shown_output;
use super::{Bench, Build, Failed, GATES, outcome};
use crate::agents;
use crate::sandbox::Ending;

const GATE: &str = "Its gate";
const CONTROL: &str = "Negative control";
const NEW_TESTS: &str = "New tests";
const RATCHET: &str = "Ratchet";
const SHOWN_PATCH_CHARS: usize = 6000;

#[derive(Clone, Copy, PartialEq)]
enum Colour {
    Green,
    Red,
    /// It was not found, or was killed, which shows nothing either way.
    Grey,
}

struct Attempt {
    colour: Colour,
    ending: Ending,
    /// The command, the end of what it printed, and how it ended.
    log: String,
}

fn refuted<T>(name: &str, detail: String, output: String) -> Result<T> {
    bail!(Failed(Check { output, ..Check::new(name, CheckResult::Failed, detail) }))
}

fn not_found(gate: &str) -> String {
    format!("`{gate}`: command not found")
}

impl Bench<'_> {
    /// These commands come from a PRD or a planner, so they get no hidden data.
    async fn attempt(self, command: &str, build: &Build) -> Result<Attempt> {
        self.say(format!("running `{}`", show::clip(command, 60))).await;
        let copy = build.copy().await?;
        let ran = self.run_to_its_end(&copy.place, self.shell(command)).await?;
        copy.put_away().await;
        let output = shown_output(&ran);
        let colour = match ran.ending {
            Ending::Exited(0) => Colour::Green,
            Ending::Exited(126 | 127) | Ending::Killed | Ending::TimedOut(_) => Colour::Grey,
            // As when make or npm runs it.
            Ending::Exited(_)
                if output.lines().any(|line| {
                    line.ends_with("command not found") || line.starts_with("sh: ") && line.ends_with(": not found")
                }) =>
            {
                Colour::Grey
            }
            Ending::Exited(_) => Colour::Red,
        };
        Ok(Attempt { colour, ending: ran.ending, log: format!("$ {command}\n{output}\n({})", ran.ending) })
    }

    /// Returns why the Pope should look, where one could not run.
    pub(super) async fn own_gates(self, spec: &Spec, build: &Build, proof: &mut Proof) -> Result<Option<String>> {
        let mut doubt = None;
        for gate in &spec.gates {
            let Attempt { colour, ending, log } = self.attempt(gate, build).await?;
            proof.checks.push(match colour {
                Colour::Green => Check::new(GATE, CheckResult::Passed, conclave_engine::passed(gate)),
                Colour::Grey if matches!(ending, Ending::Exited(_)) => {
                    doubt = Some(format!("Its gate `{gate}` could not run, as a command was not found."));
                    Check { output: log, ..Check::new(GATE, CheckResult::NotRun, not_found(gate)) }
                }
                Colour::Red | Colour::Grey => return refuted(GATE, format!("`{gate}` {ending}"), log),
            });
        }
        Ok(doubt)
    }

    /// Returns the controls that still need a patch.
    pub(super) async fn controls(self, spec: &Spec, win: &Win, tree: &Oid, proof: &mut Proof) -> Result<Vec<usize>> {
        let mut unwritten = Vec::new();
        for (index, control) in spec.controls.iter().enumerate() {
            let name = show::clip(&control.name, 80);
            let Some(command) = &control.command else {
                proof.checks.push(Check::new(CONTROL, CheckResult::NotRun, format!("{name}: it names no command")));
                continue;
            };
            let whole = self.attempt(command, &*self.build(tree).await?).await?;
            match (control.is_built_in, whole.colour) {
                (true, Colour::Red) => {
                    let detail =
                        format!("{name}: red, but its fault is built into the command, which is weaker evidence");
                    proof.checks.push(Check { output: whole.log, ..Check::new(CONTROL, CheckResult::Flagged, detail) });
                    continue;
                }
                (_, Colour::Green) => {}
                (_, Colour::Grey) => {
                    return refuted(
                        CONTROL,
                        format!("{name}: `{command}` could not run, and that is not red"),
                        whole.log,
                    );
                }
                (false, Colour::Red) => {
                    return refuted(CONTROL, format!("{name}: `{command}` fails with no fault applied"), whole.log);
                }
            }
            let Some((broken, by)) = self.broken(control, win, index, tree).await? else {
                unwritten.push(index);
                continue;
            };
            let trees = Trees { before: tree.clone(), after: broken.clone() };
            let patch =
                show::clip(&self.hub.mirror.with(move |objects| objects.patch_text(&trees)).await?, SHOWN_PATCH_CHARS);
            let Ok(build) = outcome(self.build(&broken).await)? else {
                bail!("the fault of the control \"{name}\" breaks the setup, and that is not red");
            };
            let faulty = self.attempt(command, &build).await?;
            let output = format!(
                "As delivered:\n{}\n\nThe fault, by {by}:\n{patch}\nWith the fault:\n{}",
                whole.log, faulty.log
            );
            match faulty.colour {
                Colour::Red => proof.checks.push(Check {
                    output,
                    ..Check::new(CONTROL, CheckResult::Passed, format!("{name}: green, and red with its fault"))
                }),
                Colour::Green => {
                    return refuted(
                        CONTROL,
                        format!("{name}: `{command}` still passes with its fault, so that test cannot fail"),
                        output,
                    );
                }
                Colour::Grey => {
                    return refuted(
                        CONTROL,
                        format!("{name}: `{command}` could not run with its fault, and that is not red"),
                        output,
                    );
                }
            }
        }
        Ok(unwritten)
    }

    /// The tree with a control's fault, and who made that.
    async fn broken(
        self,
        control: &Control,
        win: &Win,
        index: usize,
        tree: &Oid,
    ) -> Result<Option<(Oid, &'static str)>> {
        if let Some(mutation) = &control.mutation {
            let scratch = self.builds().await?.scratch();
            self.check_out(tree, &scratch.place).await?;
            let made = outcome(self.run(CONTROL, mutation, &scratch.place, self.shell(mutation)).await)?;
            let broken = agents::tree_in(self.hub, &scratch.place, &self.state.run.base.commit).await?;
            // One that does not fit the code as it was written is left to a seat, as its words are.
            if made.is_ok() && broken != *tree {
                return Ok(Some((broken, "the PRD's own command")));
            }
        }
        let Some(made) = win.faults.iter().find(|fault| fault.control == index).and_then(|fault| fault.made.clone())
        else {
            return Ok(None);
        };
        let onto = tree.clone();
        let applied = self.hub.mirror.with(move |objects| objects.apply(&made, &onto)).await?;
        Ok((applied.conflicts.is_empty() && applied.tree != *tree).then_some((applied.tree, "another seat")))
    }

    /// On the code under the change, some gate must fail once it has the change's tests.
    pub(super) async fn new_tests(self, spec: &Spec, trees: &Trees, files: &[FileChange]) -> Result<Check> {
        let gates: Vec<_> = spec.gates.iter().chain(&self.state.config.verify.gates).collect();
        let lack = match () {
            () if !files.iter().any(FileChange::adds_a_test) => "it adds no test in a file of its own",
            () if files.iter().all(FileChange::is_test) => "it changes nothing but tests",
            () if gates.is_empty() => "no gate runs them",
            () => "",
        };
        if !lack.is_empty() {
            return Ok(Check::new(NEW_TESTS, CheckResult::NotRun, lack));
        }
        let tests: Vec<_> =
            files.iter().filter(|file| file.is_test() && !file.is_deleted).map(|file| file.path.clone()).collect();
        let (Trees { before, after }, names) = (trees.clone(), show::some(&tests));
        let paths = tests.clone();
        let tree = self.hub.mirror.with(move |objects| objects.with_paths(&before, &after, &paths)).await?;
        let build = match outcome(self.build(&tree).await)? {
            Ok(build) => build,
            Err(check) => {
                return Ok(Check {
                    output: check.output,
                    ..Check::new(
                        NEW_TESTS,
                        CheckResult::Flagged,
                        "without the change they do not even build, which is weaker evidence",
                    )
                });
            }
        };
        let (mut logs, mut has_run, mut doubt) = (Vec::new(), false, None);
        for gate in gates {
            let Attempt { colour, log, .. } = self.attempt(gate, &build).await?;
            if colour == Colour::Red {
                let check = |result, detail| Check { output: log.clone(), ..Check::new(NEW_TESTS, result, detail) };
                let names_them = tests.iter().filter_map(|path| path.rsplit('/').next()).any(|name| log.contains(name));
                if names_them || self.attempt(gate, &*self.build(&trees.before).await?).await?.colour == Colour::Green {
                    return Ok(check(
                        CheckResult::Passed,
                        format!("`{gate}` is red with {names} and without the change"),
                    ));
                }
                doubt = Some(check(
                    CheckResult::Flagged,
                    format!("`{gate}` fails on the old code with or without {names}, which shows nothing"),
                ));
            }
            has_run |= colour == Colour::Green;
            logs.push(log);
        }
        if let Some(doubt) = doubt {
            return Ok(doubt);
        }
        match has_run {
            true => refuted(
                NEW_TESTS,
                format!("every gate passes with {names} and without the change, so those tests cannot fail"),
                logs.join("\n\n"),
            ),
            false => Ok(Check {
                output: logs.join("\n\n"),
                ..Check::new(NEW_TESTS, CheckResult::NotRun, "no gate can run without the change")
            }),
        }
    }

    /// The Buddy System's patterns see a line with its `+`, and a path with `b/`, so both forms are tried.
    pub(super) async fn ratchet(self, trees: &Trees) -> Result<Option<Check>> {
        let profile = &self.state.config.profile;
        let Some(banned) = profile.ratchet.as_deref().filter(|it| !it.is_empty()).map(reading::pattern).transpose()?
        else {
            return Ok(None);
        };
        let (skipped, trees) = (
            profile.ratchet_skip.as_deref().filter(|it| !it.is_empty()).map(reading::pattern).transpose()?,
            trees.clone(),
        );
        let offends = move |path: &str, line: &str| {
            (banned.is_match(line) || banned.is_match(&format!("+{line}")))
                && !skipped.as_ref().is_some_and(|it| it.is_match(path) || it.is_match(&format!("b/{path}")))
        };
        match self.hub.mirror.with(move |objects| objects.added_lines(&trees, offends)).await? {
            found if found.is_empty() => Ok(Some(Check::new(RATCHET, CheckResult::Passed, "no added line matches"))),
            found => refuted(
                RATCHET,
                format!("added lines match `{}`: {}", profile.ratchet.clone().unwrap_or_default(), show::some(&found)),
                String::new(),
            ),
        }
    }

    pub async fn integrate(self, tree: &Oid) -> Result<Finding> {
        Ok(Finding::Integrated(outcome(self.gates_together(tree).await)?.unwrap_or_else(|failed| failed)))
    }

    /// Whether the Pope has allowed a delivery although this gate could not run.
    async fn is_waived(self, gate: &str) -> Result<bool> {
        for win in self.state.lanes.iter().filter_map(|lane| lane.piece.as_ref()?.win).collect::<Vec<_>>() {
            if self.hub.store.win(win).await?.proof.checks.iter().any(|check| check.detail == not_found(gate)) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    async fn gates_together(self, tree: &Oid) -> Result<Check> {
        let (build, mut passed) = (self.build(tree).await?, self.state.config.verify.gates.len());
        self.gates(&build).await?;
        for gate in self.state.stage().map(|stage| self.state.gates_of(stage)).unwrap_or_default() {
            match self.attempt(&gate, &build).await? {
                Attempt { colour: Colour::Green, .. } => passed += 1,
                Attempt { colour: Colour::Grey, .. } if self.is_waived(&gate).await? => {}
                Attempt { ending, log, .. } => return refuted(GATES, format!("`{gate}` {ending}"), log),
            }
        }
        let result = if passed > 0 { CheckResult::Passed } else { CheckResult::NotRun };
        Ok(Check::new(GATES, result, format!("{passed} passed, with every lane's work together")))
    }
}
