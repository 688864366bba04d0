//! The scripted model server, end2end/model_server.py.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Stdio};

use serde_json::Value;

use super::World;

pub struct Model {
    pub url: String,
    log: PathBuf,
    server: Child,
}

impl Model {
    /// Starts one, and declares it in conclave.toml as the provider `name`, whose key is in `$REAL_KEY`.
    pub fn start(world: &World, name: &str, kind: &str, script: Value) -> Self {
        let (script_path, log) = (world.path(&format!("{name}.json")), world.path(&format!("{name}.jsonl")));
        fs::write(&script_path, script.to_string()).unwrap();
        let mut command = world.command("/usr/bin/python3");
        command.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/../end2end/model_server.py")).args([&script_path, &log]);
        let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let url = BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        let url = if kind == "openai" { url + "/v1" } else { url };
        world.set(
            &format!("providers.{name}"),
            &format!("kind = \"{kind}\"\nbase_url = \"{url}\"\napi_key_env = \"REAL_KEY\""),
        );
        Self { url, log, server }
    }

    /// A server that gives every request the same turns, whether or not it offers tools.
    pub fn plain(world: &World, name: &str, kind: &str, turns: Value) -> Self {
        Self::start(world, name, kind, serde_json::json!({"toolless": true, "turns": turns}))
    }

    /// All the tokens that it has sent, as the columns of the ledger: input, cache read, cache write, output.
    pub fn tokens_sent(&self, kind: &str) -> [u64; 4] {
        let sum = |name| self.requests().iter().map(|request| request["usage"][name].as_u64().unwrap()).sum::<u64>();
        let (input, written) =
            if kind != "gemini" { (sum("input"), sum("cache_write")) } else { (sum("input") + sum("cache_write"), 0) };
        [input, sum("cache_read"), written, sum("output") + sum("reasoning")]
    }

    pub fn requests(&self) -> Vec<Value> {
        fs::read_to_string(&self.log).unwrap().lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    }
}

impl Drop for Model {
    fn drop(&mut self) {
        self.server.kill().and_then(|()| self.server.wait()).unwrap();
    }
}
