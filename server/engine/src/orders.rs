//! The commands that the Dean can answer with. There is none that approves, merges or rejects.

use conclave_protocol::{Better, IdeaId, Oid, Proposal, show};
use serde::{Deserialize, Serialize};

pub use crate::obeying::check_plan;

const MAX_ORDERS: usize = 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "do", rename_all = "snake_case", deny_unknown_fields)]
pub enum Order {
    Tell {
        lane: String,
        text: String,
    },
    Brief {
        lane: String,
        text: String,
    },
    Relane(Charge),
    Retire {
        lane: String,
        why: String,
    },
    SendIdea {
        idea: IdeaId,
        lane: String,
    },
    AddLane(Charge),
    Pause {
        #[serde(default)]
        lanes: Vec<String>,
    },
    Resume {
        #[serde(default)]
        lanes: Vec<String>,
    },
    Budget {
        usd: Option<f64>,
        hours: Option<f64>,
    },
    Rule {
        text: String,
    },
    Devils {
        brief: String,
    },
    End,
    Plan(Box<Plan>),
}

/// What a lane works on.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Charge {
    pub lane: String,
    pub purpose: String,
    pub paths: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Plan {
    pub goal: String,
    pub benchmark: Option<String>,
    pub pattern: Option<String>,
    pub better: Option<Better>,
    pub unit: Option<String>,
    pub target: Option<f64>,
    pub setup: Option<String>,
    pub gates: Vec<String>,
    /// New files of the Dean's checkout.
    #[serde(default)]
    pub files: Vec<String>,
    pub lanes: Vec<Charge>,
    pub usd: Option<f64>,
    pub hours: Option<f64>,
}

/// The Dean's answer, and what the engine has looked up or seen for it.
#[derive(Clone, Debug, Default)]
pub struct Advice {
    pub words: String,
    pub orders: Vec<Order>,
    pub ideas: Vec<conclave_protocol::Idea>,
    /// For a plan: the commit of its files, and what came of trying it.
    pub commit: Option<Oid>,
    pub findings: Vec<(String, String)>,
}

/// The words before the fenced block that ends an answer, that block's language, and its text.
pub(crate) fn last_block(answer: &str) -> Option<(String, String, String)> {
    let body = format!("\n{}", answer.replace("\r\n", "\n").trim_end().strip_suffix("```")?);
    let (words, block) = body.rsplit_once("\n```")?;
    let (language, text) = block.split_once('\n')?;
    Some((words.into(), language.trim().to_lowercase(), text.into()))
}

/// Only a block that ends the answer counts, so one that the Dean quotes on the way does nothing.
pub fn read(answer: &str) -> Result<Advice, String> {
    let has_orders = |text: &str| text.split("\"do\"").skip(1).any(|rest| rest.trim_start().starts_with(':'));
    let Some((words, _, json)) = last_block(answer).filter(|(_, _, text)| has_orders(text) || text.trim() == "[]")
    else {
        if has_orders(answer) {
            return Err("Your commands must be in a ```json block at the very end.".into());
        }
        return Ok(Advice { words: answer.trim().into(), ..Advice::default() });
    };
    let list = if json.trim_start().starts_with('{') { format!("[{json}]") } else { json };
    let orders: Vec<Order> =
        serde_json::from_str(&list).map_err(|error| format!("Your commands cannot be read: {error}."))?;
    if orders.len() > MAX_ORDERS || orders.len() > 1 && orders.iter().any(|order| matches!(order, Order::Plan(_))) {
        return Err(format!("Give one plan alone, or up to {MAX_ORDERS} other commands."));
    }
    Ok(Advice { words: words.trim().into(), orders, ..Advice::default() })
}

impl Charge {
    fn describe(&self) -> String {
        format!("{} ({})", self.purpose, if self.paths.is_empty() { "anywhere".into() } else { self.paths.join(", ") })
    }
}

impl Order {
    /// Whether the Dean may do this unasked. Nothing else happens without the Pope.
    pub fn is_the_deans_own(&self) -> bool {
        matches!(
            self,
            Self::Tell { .. } | Self::Brief { .. } | Self::Relane(_) | Self::Retire { .. } | Self::SendIdea { .. }
        )
    }

    pub fn title(&self) -> String {
        let named = |lanes: &[String]| if lanes.is_empty() { "every lane".into() } else { lanes.join(", ") };
        show::one_line(&match self {
            Self::Tell { lane, text } => format!("Tell {lane}: {text}"),
            Self::Brief { lane, text } => format!("Give {lane} a new plan: {text}"),
            Self::Relane(charge) => format!("Move {} to: {}", charge.lane, charge.describe()),
            Self::Retire { lane, why } => format!("Retire {lane}: {why}"),
            Self::SendIdea { idea, lane } => format!("Send idea #{idea} to {lane}"),
            Self::AddLane(charge) => format!("Add the lane {}: {}", charge.lane, charge.describe()),
            Self::Pause { lanes } => format!("Pause {}", named(lanes)),
            Self::Resume { lanes } => format!("Resume {}", named(lanes)),
            Self::Budget { usd, hours } => {
                let caps = [usd.map(|usd| format!("${usd}")), hours.map(|hours| format!("{hours} h"))];
                format!("Set the budget to {}", caps.into_iter().flatten().collect::<Vec<_>>().join(" and "))
            }
            Self::Rule { text } => format!("Add the rule: {text}"),
            Self::Devils { brief } => format!("Ask the Devils: {brief}"),
            Self::End => "End the run".into(),
            Self::Plan(plan) => format!("Start a Conclave: {}", plan.goal),
        })
    }

    pub fn proposal(&self, advice: &Advice) -> Proposal {
        let order = serde_json::to_string(self).unwrap_or_default();
        let proposal = Proposal { title: self.title(), order, ..Proposal::default() };
        let Self::Plan(plan) = self else { return proposal };
        let own = [("Benchmark", &plan.benchmark), ("Pattern", &plan.pattern), ("Setup", &plan.setup)];
        let own = own.into_iter().filter_map(|(name, text)| Some((name.to_owned(), text.clone()?)));
        let gates = plan.gates.iter().map(|gate| ("Gate".to_owned(), gate.clone()));
        let lanes = plan.lanes.iter().map(|charge| (format!("Lane {}", charge.lane), charge.describe()));
        let details = own.chain(gates).chain(lanes).chain(advice.findings.clone());
        let details = details.map(|(name, text)| (name, show::inert(&text))).collect();
        Proposal { is_plan: true, commit: advice.commit.clone(), details, ..proposal }
    }
}
