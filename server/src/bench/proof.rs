//! Proves or refutes an offer, cheapest check first.

use anyhow::Result;
use conclave_engine::config::Measure;
use conclave_engine::tampering::{self, FileChange};
use conclave_engine::verdict::{self, Conclusion};
use conclave_engine::{Finding, Verdict, scope};
use conclave_protocol::*;

use super::{BaseFails, Bench, Build, Compared, GATES, GUARD, MEASUREMENT, outcome};
use crate::git::Inspected;

const SCOPE: &str = "Scope";
/// How many closed wins of each kind an offer is compared with.
const REMEMBERED: u32 = 500;

impl Bench<'_> {
    pub async fn prove(self, win: &Win, best: &Oid) -> Result<Finding> {
        let mut proof = Proof::default();
        let verdict = match outcome(self.check(win, best, &mut proof).await) {
            Ok(Ok(verdict)) => verdict,
            Ok(Err(check)) => {
                let reason = format!("{} failed: {}.", check.name, check.detail);
                proof.checks.push(check);
                Verdict::Refuted(reason)
            }
            Err(error) if error.is::<BaseFails>() || error.is::<crate::hosts::Lost>() => return Err(error),
            Err(error) => Verdict::NotChecked(format!("{error:#}")),
        };
        for name in [GATES].into_iter().chain(self.state.run.work.is_none().then_some(MEASUREMENT)) {
            if !proof.checks.iter().any(|check| check.name == name) {
                proof.checks.push(Check::new(name, CheckResult::NotRun, "not run"));
            }
        }
        Ok(Finding::Proof(proof, verdict))
    }

    async fn check(self, win: &Win, best: &Oid, proof: &mut Proof) -> Result<Verdict> {
        let (anchor, offered, under) = (win.anchor.clone(), win.tree.clone(), best.clone());
        let config = self.state.config.clone();
        let (conflicts, protected, inspected) = (self.hub.mirror)
            .with(move |objects| {
                let applied = objects.apply(&Trees { before: objects.resolve(&anchor)?, after: offered }, &under)?;
                let inspected = objects.inspect(Trees { before: under.clone(), after: applied.tree })?;
                let package: serde_json::Value =
                    serde_json::from_str(&objects.text(&under, "package.json")).unwrap_or_default();
                let scripts = serde_json::from_value(package["scripts"].clone()).unwrap_or_default();
                let named = scope::named_by_checks(&config, &scripts, |path| objects.text(&under, path));
                Ok((applied.conflicts, scope::protected(&config, &named, &inspected.files), inspected))
            })
            .await?;
        if !conflicts.is_empty() {
            let files = show::some(&conflicts);
            return Ok(Verdict::Inconclusive(format!(
                "It conflicts with {BEST_BRANCH} in {files}. The lane's next session resolves that and offers again."
            )));
        }
        let Inspected { change, files } = inspected;
        if files.is_empty() {
            return Ok(Verdict::Inconclusive(format!("It changes nothing that {BEST_BRANCH} does not have.")));
        }
        proof.change = Some(change.clone());
        let unresolved: Vec<_> =
            files.iter().filter(|file| file.has_conflict_marker).map(|file| file.path.clone()).collect();
        if !unresolved.is_empty() {
            return Ok(Verdict::Refuted(format!("It still has conflict markers in {}.", show::some(&unresolved))));
        }
        if let Some(verdict) = self.judged_before(win, &change).await? {
            return Ok(verdict);
        }
        let spec = self.state.config.spec(&win.lane);
        if let Some(prd) =
            files.iter().find(|file| self.state.config.specs().iter().any(|spec| spec.source == file.path))
        {
            return Ok(Verdict::Refuted(format!("It changes {}, and a PRD is never rewritten.", prd.path)));
        }
        let mut doubt = self.check_scope(win, protected, &files, proof);
        proof.checks.extend(self.ratchet(&change.trees).await?);

        let gated = async {
            let build = self.build(&change.trees.after).await?;
            Ok((self.gates(&build).await?, build))
        };
        let (gates, build) = self.blame(gated.await, best).await?;
        proof.checks.push(gates);
        if let Some(spec) = spec {
            doubt = doubt.or(self.own_gates(spec, &build, proof).await?.map(|reason| (Hold::WeakEvidence, reason)));
            proof.checks.push(self.new_tests(spec, &change.trees, &files).await?);
            let unwritten = self.controls(spec, win, &change.trees.after, proof).await?;
            if !unwritten.is_empty() {
                return Ok(Verdict::NeedsFaults(unwritten));
            }
        }

        let mut verdict = self.beat(win, best, &build, proof).await?;
        let Verdict::Passed(measured) = &mut verdict else { return Ok(verdict) };
        let own = self.state.config.measure_of(&win.lane).map(|(name, _)| name);
        for other in self.state.config.all_measures().filter(|(name, _)| Some(*name) != own) {
            let doubt = self.check_guard(other, best, &build, proof).await?;
            measured.hold = measured.hold.take().or(doubt.map(|reason| (Hold::WeakEvidence, reason)));
        }
        measured.is_security_critical = scope::is_security_critical(&self.state.config, &files);
        measured.hold = doubt.or(measured.hold.take());
        Ok(verdict)
    }

    /// Returns why the Pope should look, where the guard neither clearly holds nor clearly fails.
    async fn check_guard(
        self,
        guard: (&str, &Measure),
        best: &Oid,
        candidate: &Build,
        proof: &mut Proof,
    ) -> Result<Option<String>> {
        let under = self.not_its_fault(self.on_host_of(guard.1).build(best).await)?;
        let Compared { conclusion, comparison, .. } = self.guard(guard, &under, candidate).await?;
        let detail = format!("{}, in {} pairs", comparison.show(), comparison.pairs.len());
        let mut doubt = (conclusion == Conclusion::CutShort)
            .then(|| format!("It seems to make a guard worse, though noise leaves that open: {detail}."));
        let is_a_loss = comparison.metric.better.gain(comparison.before, comparison.after) < 0.0;
        if doubt.is_none() && is_a_loss && guard.1.tolerance.is_some() {
            doubt = self.loss_since_the_start(guard, best, candidate).await?;
        }
        proof.checks.push(Check::new(
            GUARD,
            if doubt.is_some() { CheckResult::Flagged } else { CheckResult::Passed },
            detail,
        ));
        proof.guards.push(comparison);
        Ok(doubt)
    }

    /// Losses that are each within the tolerance must not add up past it. This refutes nothing, since the Pope's own
    /// commits may be part of it.
    async fn loss_since_the_start(
        self,
        guard: (&str, &Measure),
        best: &Oid,
        candidate: &Build,
    ) -> Result<Option<String>> {
        let Some(start) = self.state.run.baseline.as_ref().map(|it| &it.tree).filter(|start| *start != best) else {
            return Ok(None);
        };
        let test = guard.1.guard_test(None);
        let compared =
            async { self.compare(guard, test, &*self.not_its_fault(self.build(start).await)?, candidate).await };
        Ok(match compared.await {
            Ok(Compared { conclusion: Conclusion::Unproved | Conclusion::Better, .. }) => None,
            Ok(Compared { comparison, .. }) => {
                Some(format!("With it, a guard is past its tolerance since the run began: {}.", comparison.show()))
            }
            Err(error) if error.is::<BaseFails>() => {
                Some("It makes a guard a little worse, and the run's first tree can no longer be measured.".into())
            }
            Err(error) => return Err(error),
        })
    }

    /// Offering the same change again buys no new throw of the dice, and gets round no rejection.
    async fn judged_before(self, win: &Win, change: &Change) -> Result<Option<Verdict>> {
        for state in
            [WinState::Rejected, WinState::Refuted, WinState::Inconclusive].into_iter().filter(|_| !win.is_recheck)
        {
            let is_same = |other: &Win| {
                let same_trial =
                    other.proof.comparison.is_some() && other.change().is_some_and(|it| it.trees == change.trees);
                same_trial || state == WinState::Rejected && other.change().is_some_and(|it| it.patch == change.patch)
            };
            if let Some(other) = self.hub.store.wins_in(win.run, state, REMEMBERED).await?.into_iter().find(is_same) {
                let reason = format!(
                    "It is the same change as #{}, which is {}. {}",
                    other.id,
                    state.word(),
                    other.reason.unwrap_or_default()
                );
                return Ok(Some(if state == WinState::Inconclusive {
                    Verdict::Inconclusive(reason)
                } else {
                    Verdict::Refuted(reason)
                }));
            }
        }
        Ok(None)
    }

    /// Adds what the change itself shows to the proof, and returns the first reason to hold it.
    fn check_scope(
        self,
        win: &Win,
        mut protected: Vec<String>,
        files: &[FileChange],
        proof: &mut Proof,
    ) -> Option<(Hold, String)> {
        let own_paths = &self.state.cardinal(&win.lane).map(|member| member.paths).unwrap_or_default();
        // The Pope has approved the files that a PRD lists, with the plan. Nobody has approved a planner's.
        let is_approved =
            self.state.config.spec(&win.lane).is_some_and(|spec| !spec.source.is_empty() && !spec.files.is_empty());
        let outside = scope::outside(own_paths, files);
        let unapproved: Vec<_> =
            files.iter().filter(|file| !is_approved || outside.contains(&file.path)).cloned().collect();
        let shown = self
            .state
            .config
            .commission
            .iter()
            .flat_map(|it| &it.plan)
            .flat_map(|plan| &plan.prds)
            .find(|prd| prd.lane == win.lane);
        let allowed = shown.map_or(&[][..], |prd| &prd.protected);
        protected.retain(|path| !allowed.iter().any(|area| scope::Area::of(area).holds(path)));
        let signs = [
            ("changes protected ", protected, Some(Hold::ProtectedFiles)),
            ("", tampering::weakened_tests(&unapproved), Some(Hold::Suspect)),
            ("speaks to its reviewer in ", tampering::words_to_a_reviewer(&win.summary, files), Some(Hold::Suspect)),
            ("works outside its lane, in ", outside, None),
        ];
        let found: Vec<_> = signs
            .iter()
            .filter(|(_, places, _)| !places.is_empty())
            .map(|(what, places, hold)| (format!("{what}{}", show::some(places)), *hold))
            .collect();
        proof.checks.extend(found.iter().map(|(detail, _)| Check::new(SCOPE, CheckResult::Flagged, detail)));
        if found.is_empty() {
            proof.checks.push(Check::new(
                SCOPE,
                CheckResult::Passed,
                if is_approved { "within its PRD's files" } else { "no protected file or test changed" },
            ));
        }
        found
            .into_iter()
            .find_map(|(detail, hold)| Some((hold?, format!("It {detail}, so its checks may prove nothing."))))
    }

    /// A failed setup or gate counts against a change only if the tree under it passes.
    pub(super) async fn blame<T>(self, result: Result<T>, under: &Oid) -> Result<T> {
        if result.as_ref().is_err_and(|error| error.is::<super::Failed>()) {
            self.not_its_fault(async { self.gates(&*self.build(under).await?).await }.await)?;
        }
        result
    }

    /// The win test, on the measure of the win's lane.
    async fn beat(self, win: &Win, best: &Oid, candidate: &Build, proof: &mut Proof) -> Result<Verdict> {
        let passed = |hold| Verdict::Passed(Measured { hold, ..Measured::default() });
        let Some((name, measure)) = self.state.config.measure_of(&win.lane) else {
            proof.checks.extend(
                self.state.run.work.is_none().then(|| Check::new(MEASUREMENT, CheckResult::NotRun, "not measured")),
            );
            return Ok(passed(None));
        };
        let (base, test) = (
            self.not_its_fault(self.on_host_of(measure).build(best).await)?,
            measure.win_test(self.measured_margin(name)),
        );
        let Compared { conclusion, comparison, clock } = self.compare((name, measure), test, &base, candidate).await?;
        let metric = &comparison.metric;
        let values = metric.show_change(comparison.before, comparison.after);
        let won = format!("won {} of {} pairs", comparison.won, comparison.pairs.len());
        let is_reported_time =
            measure.pattern.is_some() && metric.better == Better::Lower && measure.cross_check != Some(false);
        let unseen = measure
            .units_per_second()
            .filter(|_| is_reported_time)
            .and_then(|it| verdict::unseen_saving(&comparison, it, &clock));
        let (result, verdict) = match (conclusion, unseen) {
            (Conclusion::Worse, _) => {
                (CheckResult::Failed, Verdict::Refuted(format!("It is worse: {values}, and {won}.")))
            }
            (Conclusion::Unproved, _) => {
                let reason =
                    format!("No gain was proved: it measured {values}, and {won} (margin: {}).", test.margin.show());
                (CheckResult::Flagged, Verdict::Inconclusive(reason))
            }
            (_, Some(seen)) => {
                let reported = metric.show(comparison.before - comparison.after);
                let reason = format!(
                    "It reports a saving of {reported}, but the engine's own clock shows {}.",
                    metric.show(seen)
                );
                (CheckResult::Flagged, passed(Some((Hold::Suspect, reason))))
            }
            (Conclusion::CutShort, None) => {
                let reason = format!("It {won}, but `max_pairs` ended the test before that ruled out noise.");
                (CheckResult::Flagged, passed(Some((Hold::WeakEvidence, reason))))
            }
            (Conclusion::Better, None) => (CheckResult::Passed, passed(None)),
        };
        proof.checks.push(Check::new(MEASUREMENT, result, won + &self.on_host_of(measure).conditions().await?));
        proof.comparison = Some(comparison);
        Ok(verdict)
    }
}
