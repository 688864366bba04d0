//! Carries out one of the Dean's commands, or says why it cannot be.

use conclave_protocol::*;

use crate::config::Member;
use crate::orders::{Charge, Order, Plan};
use crate::state::checked_line;
use crate::{Refusal, State, scope};

const MAX_PLAN_CHARS: usize = 6000;
const MAX_LANES: usize = 20;
const MAX_PATHS: usize = 50;

fn invalid<T>(text: impl Into<String>) -> Result<T, Refusal> {
    Err(Refusal::Invalid(text.into()))
}

impl State {
    /// A Cardinal as conclave.toml has it, in the lane that it has now.
    pub fn cardinal(&self, name: &str) -> Option<Member> {
        if let Some(spec) = self.config.spec(name) {
            let builder = self.config.member_in(&self.lane(name)?.seat)?;
            return Some(Member {
                name: name.into(),
                lane: String::new(),
                paths: spec.files.clone(),
                measure: String::new(),
                ..builder
            });
        }
        let (member, lane) = (self.config.cardinal(name)?.clone(), self.lane(name)?);
        Some(match lane.paths.clone() {
            Some(paths) => Member { lane: lane.purpose.clone(), paths, ..member },
            None => member,
        })
    }

    /// Those that edit conclave.toml are only checked here.
    pub(crate) fn obey(&mut self, order: &Order, ideas: &[Idea], by: &str) -> Result<(), Refusal> {
        match (order, self.run.phase == Phase::Running) {
            (Order::Plan(plan), false) => return check_plan(plan),
            (Order::Plan(_), true) => return invalid("A run is under way, and must end before another is planned."),
            (_, false) => return invalid("No run is under way, so only a plan can be given."),
            (_, true) => {}
        }
        match order {
            Order::Relane(_) | Order::AddLane(_) | Order::Retire { .. } if self.run.work.is_some() => {
                return invalid("The lanes of a batch or a round are fixed by its plan.");
            }
            Order::Tell { lane, text } => return self.tell(by, lane, text, false),
            Order::Brief { lane, text } if text.chars().count() <= MAX_PLAN_CHARS => {
                self.seated_lane(lane)?.plan = show::inert(text.trim());
                self.nudge(lane, by);
            }
            Order::Brief { .. } => return invalid(format!("A lane's plan may have {MAX_PLAN_CHARS} characters.")),
            Order::Relane(charge) => {
                let purpose = self.check_charge(charge)?;
                let lane = self.seated_lane(&charge.lane)?;
                (lane.purpose, lane.paths, lane.plan) = (purpose, Some(charge.paths.clone()), String::new());
                lane.pause.take_if(|pause| *pause == Pause::Retired).inspect(|_| lane.pause = Some(Pause::Idle));
                self.nudge(&charge.lane, by);
            }
            Order::Retire { lane, why } => {
                checked_line(why, "reason", 1000)?;
                let lane = self.seated_lane(lane)?;
                // Moving it again lifts this pause, and must not lift one of the Pope's or a cap's.
                if matches!(lane.pause, None | Some(Pause::Idle | Pause::SessionLimit)) {
                    lane.pause = Some(Pause::Retired);
                }
            }
            Order::SendIdea { idea, lane } => {
                let found = ideas.iter().find(|it| it.id == *idea).cloned();
                return self.send_idea(
                    found.ok_or_else(|| Refusal::NotFound(format!("There is no idea #{idea}.")))?,
                    lane,
                    by,
                );
            }
            Order::AddLane(charge) if self.config.members().any(|member| member.name == charge.lane) => {
                return invalid(format!("The name `{}` is taken.", charge.lane));
            }
            Order::AddLane(charge) => drop(self.check_charge(charge)?),
            Order::Pause { lanes } => self.pause(lanes, false)?,
            Order::Resume { lanes } => {
                lanes.iter().try_for_each(|lane| self.seated_lane(lane).map(drop))?;
                self.resume(lanes);
            }
            Order::Budget { usd, hours } => {
                return self.set_budget(Caps { usd: *usd, hours: *hours, ..Caps::default() });
            }
            Order::Rule { text } => drop(checked_line(text, "rule", 1000)?),
            Order::Devils { brief } => return self.call_devils(brief, &[]).map(drop),
            Order::End => return self.end(false),
            Order::Plan(_) => {}
        }
        self.post(by, Section::Handoffs, &show::clip(&order.title(), 1000), None);
        Ok(())
    }

    fn check_charge(&self, charge: &Charge) -> Result<String, Refusal> {
        let at_work = self.lanes.iter().filter(|lane| lane.name != charge.lane && lane.pause != Some(Pause::Retired));
        let others: Vec<_> = at_work.filter_map(|lane| self.cardinal(&lane.name)).collect();
        check_charge(charge, others.iter().map(|member| (member.name.as_str(), &member.paths[..])))
    }
}

/// Returns its purpose as one line.
fn check_charge<'a>(
    Charge { lane, purpose, paths }: &Charge,
    others: impl Iterator<Item = (&'a str, &'a [String])>,
) -> Result<String, Refusal> {
    if !crate::config::is_name(lane) {
        return invalid(format!("`{lane}` cannot name a lane. Use up to 31 small letters, digits and dashes."));
    }
    let is_inside = |path: &String| {
        !scope::normal(path).is_empty() && !path.contains("..") && !path.contains('\n') && path.len() <= 300
    };
    if !(1..=MAX_PATHS).contains(&paths.len()) || !paths.iter().all(is_inside) || scope::matcher(paths).is_err() {
        return invalid(format!("Give `{lane}` from 1 to {MAX_PATHS} files, folders or globs inside the repository."));
    }
    for (other, its_paths) in others {
        if let Some((own, its)) = scope::collision(paths, its_paths) {
            return invalid(format!("Lanes may share no file, but {own} of `{lane}` overlaps {its} of `{other}`."));
        }
    }
    checked_line(purpose, "purpose", 1000)
}

pub fn check_plan(plan: &Plan) -> Result<(), Refusal> {
    checked_line(&plan.goal, "goal", 1000)?;
    if !(1..=MAX_LANES).contains(&plan.lanes.len()) {
        return invalid(format!("A plan has from 1 to {MAX_LANES} lanes."));
    }
    if plan.gates.is_empty() {
        return invalid("A plan needs a gate that checks the output, or any wrong answer that is fast would win.");
    }
    check_charges(&plan.lanes)
}

pub(crate) fn check_charges(charges: &[Charge]) -> Result<(), Refusal> {
    for (index, charge) in charges.iter().enumerate() {
        if charges[..index].iter().any(|other| other.lane == charge.lane) {
            return invalid(format!("Two lanes are named `{}`.", charge.lane));
        }
        check_charge(charge, charges[..index].iter().map(|other| (other.lane.as_str(), &other.paths[..])))?;
    }
    Ok(())
}
