//! What a run builds in place of a goal with a number: PRDs, or a plan in rounds. It is part of the run's own copy of
//! the config, and never of the file.

use conclave_protocol::{BatchPlan, Head, Seat, Trees};
use serde::{Deserialize, Serialize};

use super::{Config, Member, ProviderKind, Via};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Commission {
    pub goal: String,
    pub specs: Vec<Spec>,
    /// A batch, as the Pope is shown it.
    pub plan: Option<BatchPlan>,
    pub rounds: Option<Rounds>,
    pub max_lanes: usize,
    /// Whether each stage is also reviewed as a whole.
    pub audit: bool,
    /// What .linchpin.toml or a preset says, where conclave.toml gives way or is silent.
    pub over: Overrides,
    /// The members that build, by name.
    pub builders: Vec<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Overrides {
    pub base_branch: Option<String>,
    pub via: Option<Via>,
    pub review: Option<bool>,
    pub builders: Vec<Member>,
    pub reviewers: Vec<Member>,
    pub auditor: Option<Member>,
    pub planner: Option<Member>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Rounds {
    pub path: String,
    pub plan: String,
    pub mode: Mode,
    pub is_local: bool,
    /// The number of the last round.
    pub last: Option<u32>,
}

/// One piece of work.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Spec {
    pub lane: String,
    pub source: String,
    pub title: String,
    pub text: String,
    /// With none, it runs alone.
    pub files: Vec<String>,
    /// The lanes that must have delivered first.
    pub after: Vec<String>,
    pub gates: Vec<String>,
    pub controls: Vec<Control>,
    pub criteria: Vec<Criterion>,
    pub missing: Vec<String>,
    /// Why it cannot be built at all.
    pub error: Option<String>,
    pub stage: u32,
    /// Its edits are spelled out, so a cheap model can make them.
    pub is_satellite: bool,
    pub builder: Option<String>,
    pub draft: Option<Draft>,
}

/// Code from a deliberation, which is its lane's first offer. All drafts of a run are rivals.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Draft {
    pub seat: Seat,
    pub head: Head,
    pub trees: Trees,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Control {
    pub name: String,
    pub command: Option<String>,
    /// In words.
    pub fault: String,
    /// A command that makes the fault.
    pub mutation: Option<String>,
    /// The command brings its own fault, and so never passes.
    pub is_built_in: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Criterion {
    pub text: String,
    pub commands: Vec<String>,
}

/// A ceiling on the providers of a plan in rounds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Mode {
    #[default]
    Full,
    NoCodex,
    NoGrok,
    ClaudeOnly,
}

impl Mode {
    pub const ALL: [Self; 4] = [Self::Full, Self::NoCodex, Self::NoGrok, Self::ClaudeOnly];

    pub fn word(self) -> &'static str {
        ["full", "no-codex", "no-grok", "claude-only"][self as usize]
    }

    pub fn of(seats: &[Seat]) -> Self {
        Self::ALL[usize::from(!seats.iter().any(is_codex)) + 2 * usize::from(!seats.iter().any(is_grok))]
    }

    fn allows(self, config: &Config, member: &Member) -> bool {
        let seat = config.seat(member);
        match self {
            Self::Full => true,
            Self::NoCodex => !is_codex(&seat),
            Self::NoGrok => !is_grok(&seat),
            // Claude through a reseller's protocol is another provider too.
            Self::ClaudeOnly => {
                seat.family == "anthropic"
                    && config.route(member).provider.is_none_or(|it| it.kind == ProviderKind::Anthropic)
            }
        }
    }
}

fn is_codex(seat: &Seat) -> bool {
    seat.runner == "codex" || seat.family == "openai"
}

fn is_grok(seat: &Seat) -> bool {
    seat.runner == "grok" || seat.family == "xai"
}

impl Rounds {
    pub fn flags(&self) -> String {
        let last = self.last.map(|last| format!(", until round {last}")).unwrap_or_default();
        format!("--plan {} --mode {}{}{last}", self.path, self.mode.word(), if self.is_local { " --local" } else { "" })
    }
}

impl Config {
    /// The Cardinals become the builders, which stand in for each other. Members that the mode forbids are gone, so
    /// that nothing can call them.
    pub fn commission(&mut self, mut commission: Commission) {
        let Overrides { base_branch, via, review, builders, reviewers, auditor, planner } = commission.over.clone();
        self.conclave.goal.clone_from(&commission.goal);
        self.conclave.base_branch = base_branch.unwrap_or(std::mem::take(&mut self.conclave.base_branch));
        self.delivery.via = self.delivery.via.or(via);
        for (own, other) in [(&mut self.cardinals, builders), (&mut self.reviewers, reviewers)] {
            if own.is_empty() {
                *own = other;
            }
        }
        if review == Some(false) {
            (self.verify.review, self.reviewers) = (false, Vec::new());
        }
        self.spares.extend(auditor.into_iter().chain(planner));
        self.measure.iter_mut().for_each(|measure| measure.target = None);

        let Rounds { mode, is_local, .. } = commission.rounds.clone().unwrap_or_default();
        if is_local {
            (self.pace.push, self.delivery.via) = (false, Some(Via::Merge));
        }
        let whole = self.clone();
        for members in [&mut self.cardinals, &mut self.devils, &mut self.reviewers, &mut self.spares] {
            members.retain(|member| mode.allows(&whole, member));
        }
        self.dean.take_if(|dean| !mode.allows(&whole, dean));
        commission.builders = self.cardinals.iter().map(|member| member.name.clone()).collect();
        let able: Vec<_> =
            self.cardinals.iter().filter(|member| !member.cheap).map(|member| member.name.clone()).collect();
        for mut builder in std::mem::take(&mut self.cardinals) {
            builder.fallback.extend(able.iter().filter(|name| **name != builder.name).cloned());
            self.spares.push(builder);
        }
        self.commission = Some(commission);
    }

    pub fn spec(&self, lane: &str) -> Option<&Spec> {
        self.specs().iter().find(|spec| spec.lane == lane)
    }

    pub fn specs(&self) -> &[Spec] {
        self.commission.as_ref().map_or(&[], |commission| &commission.specs)
    }

    pub fn rounds(&self) -> Option<&Rounds> {
        self.commission.as_ref()?.rounds.as_ref()
    }

    pub fn builders(&self) -> impl Iterator<Item = &Member> + Clone {
        self.spares
            .iter()
            .filter(|member| self.commission.as_ref().is_some_and(|it| it.builders.contains(&member.name)))
    }

    /// Its own builder if it has one, and else each in turn.
    pub fn builder_of(&self, spec: &Spec, turn: usize) -> Option<Seat> {
        if let Some(draft) = &spec.draft {
            return Some(Seat { name: spec.lane.clone(), ..draft.seat.clone() });
        }
        let suited: Vec<_> = self.builders().filter(|member| member.cheap == spec.is_satellite).collect();
        let own = self.builders().find(|member| spec.builder.as_ref() == Some(&member.name));
        let member = own.or(suited.get(turn % suited.len().max(1)).copied()).or(self.builders().next())?;
        Some(Seat { name: spec.lane.clone(), ..self.seat(member) })
    }

    /// The seat that an override names, if the mode allows it.
    pub fn overriding(&self, pick: fn(&Overrides) -> &Option<Member>) -> Option<Seat> {
        let name = &pick(&self.commission.as_ref()?.over).as_ref()?.name;
        self.spares.iter().find(|member| member.name == *name).map(|member| self.seat(member))
    }
}
