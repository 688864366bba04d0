//! OpenAI's Codex CLI.

use anyhow::Result;
use conclave_engine::prices::Usage;
use conclave_protocol::{EntryKind, Outcome};
use serde_json::Value;

use super::{Invocation, Reading, Request, Runner, count, text};

pub struct Codex;

impl Runner for Codex {
    fn invocation(&self, Request { model, gateway, .. }: &Request) -> Result<Invocation> {
        // Its own sandbox cannot commit, and does not always start inside Conclave's.
        let run = Invocation::of(
            "codex exec --json --skip-git-repo-check --ignore-rules --dangerously-bypass-approvals-and-sandbox",
        )
        .flags("--disable plugins --disable unbounded_connection_retries -c analytics.enabled=false")
        .option("-m", *model);
        let Some(gateway) = gateway else { return Ok(run) };
        let provider = format!(
            r#"model_providers.conclave={{name="conclave",base_url="{}",env_key="CONCLAVE_TOKEN",wire_api="responses"}}"#,
            gateway.versioned_url()
        );
        Ok(run.flags("-c model_provider=conclave").option("-c", Some(provider)))
    }

    fn read(&self, line: &str, reading: &mut Reading) {
        let Some(event) = reading.event(line) else { return };
        match text(&event["type"]) {
            "thread.started" | "turn.started" | "item.updated" => {}
            "item.started" if event["item"]["type"] == "command_execution" => {
                reading.add(EntryKind::Command, command(&event["item"]))
            }
            "item.started" => {}
            "item.completed" => read_item(&event["item"], reading),
            // Retries and warnings.
            "error" => reading.add(EntryKind::Error, text(&event["message"])),
            "turn.failed" => reading.fail(text(&event["error"]["message"])),
            "turn.completed" => {
                let [prompt, read, written, output] =
                    ["input_tokens", "cached_input_tokens", "cache_write_input_tokens", "output_tokens"]
                        .map(|it| count(&event["usage"][it]));
                reading.record("thread", "", Usage::with_cache_inside(prompt, read, written, output));
                reading.result = Some(Outcome::Finished);
            }
            _ => reading.add(EntryKind::Unknown, line),
        }
    }
}

fn read_item(item: &Value, reading: &mut Reading) {
    match text(&item["type"]) {
        "agent_message" => reading.add(EntryKind::Message, text(&item["text"])),
        "reasoning" => reading.add(EntryKind::Thinking, text(&item["text"])),
        "command_execution" => reading.add_result(item["exit_code"] != 0, &item["aggregated_output"]),
        "file_change" => item["changes"]
            .as_array()
            .into_iter()
            .flatten()
            .for_each(|it| reading.add(EntryKind::Edit, text(&it["path"]))),
        "error" => reading.add(EntryKind::Error, text(&item["message"])),
        _ => reading.add(EntryKind::Unknown, item.to_string()),
    }
}

/// Without the `bash -lc` around it.
fn command(item: &Value) -> String {
    let whole = text(&item["command"]);
    shlex::split(whole)
        .filter(|words| words.len() == 3 && words[1].ends_with('c'))
        .and_then(|mut words| words.pop())
        .unwrap_or(whole.into())
}
