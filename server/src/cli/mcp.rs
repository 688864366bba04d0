//! `conclave mcp`. In a session it has that seat's rights, and elsewhere the Pope's. Either way no tool approves,
//! merges, or changes a budget.

use anyhow::{Context, Result};
use conclave_protocol::{Action, Section, Snapshot, WinId};
use rmcp::handler::server::wrapper::Parameters;
use rmcp::schemars::{self, JsonSchema};
use rmcp::{ServerHandler, ServiceExt, tool, tool_handler, tool_router};
use serde::Deserialize;
use serde_json::{Value, json};

use super::server::connect;
use super::source::Source;
use crate::clock;
use crate::status::BoardQuery;

pub async fn serve() -> Result<()> {
    Tools.serve(rmcp::transport::stdio()).await?.waiting().await?;
    Ok(())
}

struct Tools;

type Answer = Result<String, String>;

async fn answer(work: impl Future<Output = Result<Value>>) -> Answer {
    work.await.map(|value| value.to_string()).map_err(|error| format!("{error:#}"))
}

async fn read(part: impl FnOnce(Snapshot) -> Result<Value>) -> Answer {
    answer(async { part(Source::find().await?.snapshot().await?) }).await
}

async fn act(action: Action) -> Answer {
    answer(async { Ok(json!({"done": connect().await?.act(&action).await?})) }).await
}

#[derive(Deserialize, JsonSchema)]
struct Reading {
    /// Claims, Results, Handoffs, Requests or Decisions. All of them if left out.
    section: Option<String>,
    /// How many of the latest lines; 100 if left out.
    last: Option<u32>,
}

#[derive(Deserialize, JsonSchema)]
struct Posting {
    /// Claims, Results, Handoffs or Requests. Decisions is only for what the Pope has decided.
    section: String,
    text: String,
}

#[derive(Deserialize, JsonSchema)]
struct Message {
    lane: String,
    text: String,
}

#[derive(Deserialize, JsonSchema)]
struct Lanes {
    /// All of them if left out.
    #[serde(default)]
    lanes: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
struct Words {
    text: String,
}

#[derive(Deserialize, JsonSchema)]
struct Number {
    id: u32,
}

#[tool_router]
impl Tools {
    #[tool(
        description = "The goal, its number, the money spent, each lane, and what waits for the Pope.",
        annotations(read_only_hint = true)
    )]
    async fn status(&self) -> Answer {
        answer(async { Source::find().await?.status().await }).await
    }

    #[tool(
        description = "The board's latest lines. Only the engine's are checked facts.",
        annotations(read_only_hint = true)
    )]
    async fn board(&self, Parameters(Reading { section, last }): Parameters<Reading>) -> Answer {
        let query = BoardQuery { section: section.map(|name| name.parse()).transpose()?, last, before: None };
        answer(async { Ok(json!(Source::find().await?.board(query).await?)) }).await
    }

    #[tool(description = "Post one line to the board.")]
    async fn post(&self, Parameters(Posting { section, text }): Parameters<Posting>) -> Answer {
        act(Action::Post { section: section.parse::<Section>()?, text, from: std::env::var("CONCLAVE_NAME").ok() })
            .await
    }

    #[tool(
        description = "Each lane: what it is for, what it is doing, and the start of its STATE file.",
        annotations(read_only_hint = true)
    )]
    async fn lanes(&self) -> Answer {
        let lane = |run: &_, lane: &conclave_protocol::Lane| {
            json!({
                "name": lane.name, "purpose": lane.purpose, "plan": lane.plan, "agent": lane.occupant(), "status": lane.status(run, clock::now()),
                "doing": lane.activity, "wins": lane.wins, "dead_ends": lane.dead_ends, "spent_usd": lane.spent.total.dollars(),
                "state": lane.head.as_ref().map(|head| &head.state),
            })
        };
        read(|snapshot| Ok(snapshot.lanes.iter().map(|it| lane(&snapshot.run, it)).collect())).await
    }

    #[tool(description = "Give one lane an instruction for its next session.")]
    async fn tell(&self, Parameters(Message { lane, text }): Parameters<Message>) -> Answer {
        act(Action::Tell { lane, text, about: String::new(), now: false }).await
    }

    #[tool(description = "Start no more sessions of these lanes. `conclave resume` in a shell undoes it.")]
    async fn pause(&self, Parameters(Lanes { lanes }): Parameters<Lanes>) -> Answer {
        act(Action::Pause { lanes, now: false }).await
    }

    #[tool(
        description = "The latest Devils round, and the latest ideas with what became of them.",
        annotations(read_only_hint = true)
    )]
    async fn devils(&self) -> Answer {
        read(|snapshot| Ok(json!({"round": snapshot.round, "ideas": snapshot.ideas}))).await
    }

    #[tool(
        description = "Ask other models what the team is missing. It costs money, and the answers come later, under `devils`."
    )]
    async fn call_devils(&self, Parameters(Words { text }): Parameters<Words>) -> Answer {
        act(Action::Devils { brief: text, only: Vec::new() }).await
    }

    #[tool(
        description = "The open and the latest wins, with the engine's verdict on each.",
        annotations(read_only_hint = true)
    )]
    async fn wins(&self) -> Answer {
        answer(async { Ok(Source::find().await?.status().await?["wins"].take()) }).await
    }

    #[tool(
        description = "One win's evidence: each check, each pair of runs, and the reviews.",
        annotations(read_only_hint = true)
    )]
    async fn win(&self, Parameters(Number { id }): Parameters<Number>) -> Answer {
        read(|snapshot| {
            let win = snapshot.win(WinId(id)).with_context(|| format!("There is no win #{id} among the open and the latest ones."))?;
            Ok(json!({"summary": win.summary, "state": win.state, "verdict": snapshot.verdict(win), "commit": win.commit, "proof": win.proof, "reviews": win.reviews}))
        })
        .await
    }

    #[tool(description = "For a Cardinal: offer your HEAD for proof, with one line that says what changed.")]
    async fn offer(&self, Parameters(Words { text }): Parameters<Words>) -> Answer {
        act(Action::Offer { summary: text }).await
    }
}

#[tool_handler(
    name = "conclave",
    instructions = "A team of coding agents at work on this repository. Only its human approves and merges wins."
)]
impl ServerHandler for Tools {}
