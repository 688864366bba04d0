//! Claude Code.

use anyhow::Result;
use conclave_engine::prices::{self, Usage};
use conclave_protocol::{EntryKind, Outcome, Time};
use serde_json::{Value, json};

use super::{Invocation, Reading, Request, Runner, count, text};
use crate::gateway::Protocol;

const WORK: &str = "--dangerously-skip-permissions";
const ADVISE: &str = "--permission-mode dontAsk --tools Read,Grep,Glob --setting-sources user --strict-mcp-config";
/// It names models of its own for side calls and subagents, which another provider does not have.
const MODEL_VARIABLES: [&str; 3] =
    ["ANTHROPIC_DEFAULT_HAIKU_MODEL", "ANTHROPIC_DEFAULT_SONNET_MODEL", "ANTHROPIC_DEFAULT_OPUS_MODEL"];

pub struct Claude;

impl Runner for Claude {
    fn invocation(&self, Request { model, may_write, gateway, .. }: &Request) -> Result<Invocation> {
        let mut run = Invocation::of("claude -p --output-format stream-json --verbose")
            .flags(if *may_write { WORK } else { ADVISE })
            .option("--model", *model)
            .env("IS_SANDBOX", "1")
            .env("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
        let Some(gateway) = gateway else { return Ok(run) };
        if let Some(model) =
            model.filter(|model| !["claude", "opus", "sonnet", "haiku"].iter().any(|own| model.starts_with(own)))
        {
            run = MODEL_VARIABLES.into_iter().fold(run, |run, name| run.env(name, model));
        }
        // As a setting too, since a checkout's own settings would outrank the variable.
        Ok(run
            .option("--settings", Some(json!({"env": {"ANTHROPIC_BASE_URL": gateway.url}}).to_string()))
            .env("ANTHROPIC_BASE_URL", gateway.url)
            .env(
                if gateway.provider.login.is_some() { "CLAUDE_CODE_OAUTH_TOKEN" } else { "ANTHROPIC_API_KEY" },
                gateway.key,
            ))
    }

    fn read(&self, line: &str, reading: &mut Reading) {
        let Some(event) = reading.event(line) else { return };
        let message = &event["message"];
        match (text(&event["type"]), text(&event["subtype"])) {
            // The result repeats it.
            ("assistant", _) if event["error"].is_string() => {}
            ("assistant" | "user", _) => {
                message["content"].as_array().into_iter().flatten().for_each(|block| read_block(block, reading));
                // Each block of a reply repeats that reply's usage.
                if let Some(id) = message["id"].as_str() {
                    reading.record(id, text(&message["model"]), Protocol::Messages.usage(&message["usage"]));
                }
            }
            ("rate_limit_event", _) => {
                let info = &event["rate_limit_info"];
                reading.reset = info["resetsAt"]
                    .as_f64()
                    .filter(|_| info["status"] == "rejected")
                    .map(|at| Time(0).plus_seconds(at));
            }
            ("result", subtype) => {
                read_totals(&event["modelUsage"], reading);
                // Its subtype is "success" after an API error too.
                match event["is_error"] == false {
                    true => reading.result = Some(Outcome::Finished),
                    false => reading.fail(event["result"].as_str().unwrap_or(subtype)),
                }
            }
            ("system", "init") => reading.add(EntryKind::Note, format!("Started with {}.", text(&event["model"]))),
            ("system", "api_retry") => {
                reading.add(EntryKind::Error, format!("The provider failed ({}). Trying again.", text(&event["error"])))
            }
            // These repeat what the tool calls show.
            ("tool_progress", _) => {}
            ("system", subtype) if subtype == "vcs_state_changed" || subtype.starts_with("task_") => {}
            _ => reading.add(EntryKind::Unknown, line),
        }
    }
}

fn read_block(block: &Value, reading: &mut Reading) {
    match text(&block["type"]) {
        "text" => reading.add(EntryKind::Message, text(&block["text"])),
        "thinking" => reading.add(EntryKind::Thinking, text(&block["thinking"])),
        "tool_use" => reading.add_tool(text(&block["name"]), &block["input"]),
        "tool_result" => reading.add_result(block["is_error"] == true, &block["content"]),
        _ => reading.add(EntryKind::Unknown, block.to_string()),
    }
}

/// The totals hold every reply so far, so they replace the records of those.
fn read_totals(by_model: &Value, reading: &mut Reading) {
    for (model, counts) in by_model.as_object().into_iter().flatten() {
        reading.records.retain(|_, (recorded, _)| recorded != model);
        let [input, cache_read, cache_write, output] =
            ["inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens", "outputTokens"]
                .map(|name| count(&counts[name]));
        let fees = prices::searches(count(&counts["webSearchRequests"]));
        reading.record(model, model, Usage { input, cache_read, cache_write, output, fees, ..Usage::default() });
    }
}
