//! peers.yaml, the settings in a FOCUS.md, and the members that are named only by their CLI.

use conclave_protocol::{ALPHA, GateRules, PeerMode, Seat};
use serde::Deserialize;

use super::{Config, Member, RUNNERS};
use crate::markdown::{self, Kind};
use crate::pattern;

/// No member of conclave.toml can have this in its name.
const BY_CLI: &str = "cli:";

#[derive(Clone, Debug, Deserialize)]
pub struct Peer {
    pub id: String,
    pub cli: String,
    pub model: Option<String>,
    pub mode: Option<PeerMode>,
}

pub fn peers(yaml: &str) -> Result<Vec<Peer>, String> {
    #[derive(Deserialize)]
    struct Roster {
        peers: Option<Vec<Peer>>,
    }
    let roster: Option<Roster> = serde_saphyr::from_str(yaml).map_err(|error| error.to_string())?;
    let peers = roster.and_then(|roster| roster.peers).unwrap_or_default();
    for (index, Peer { id, .. }) in peers.iter().enumerate() {
        if !pattern(r"^[A-Za-z0-9][A-Za-z0-9_-]{0,39}$").is_match(id) {
            return Err(format!("`{id}` cannot begin a file's name. Use up to 40 letters, digits and dashes"));
        }
        if id.eq_ignore_ascii_case(ALPHA) || peers[..index].iter().any(|other| other.id.eq_ignore_ascii_case(id)) {
            return Err(format!("the id `{id}` is taken"));
        }
    }
    Ok(peers)
}

#[derive(Debug, Default, PartialEq)]
pub struct FocusSettings {
    pub include: Vec<String>,
    pub exclude: Vec<String>,
    pub rules: GateRules,
}

pub fn settings(focus: &str) -> Result<FocusSettings, String> {
    #[derive(Default, Deserialize)]
    #[serde(deny_unknown_fields)]
    struct Written {
        include: Option<Vec<String>>,
        exclude: Option<Vec<String>>,
        mode: Option<String>,
        max_rounds_per_stage: Option<u32>,
        convergence: Option<String>,
    }
    let blocks = markdown::read(focus).blocks;
    let is_ours = |name: &String| name.starts_with("roster") || name.starts_with("human gate");
    let own = blocks.iter().filter(|block| matches!(block.kind, Kind::Code(_)) && block.headings.iter().any(is_ours));
    let yaml: String = own.map(|block| block.text.as_str()).collect();
    let written: Option<Written> = serde_saphyr::from_str(&yaml).map_err(|error| error.to_string())?;
    let Written { include, exclude, mode, max_rounds_per_stage, convergence } = written.unwrap_or_default();
    let number = |text: &str, before, after| {
        text.strip_prefix(before)?.strip_suffix(after)?.parse().ok().filter(|count: &u32| *count > 0)
    };
    let (between_stages, every_rounds) = match mode.unwrap_or("auto".into()).to_lowercase().as_str() {
        "auto" => (false, 0),
        "manual_between_stages" => (true, 0),
        "manual_always" => (true, 1),
        other => (false, number(other, "manual_every_", "_rounds").ok_or_else(|| {
            format!("`{other}` is no mode. Use auto, manual_between_stages, manual_always, or one such as manual_every_2_rounds")
        })?),
    };
    let quiet_rounds = convergence.map_or(Some(0), |text| number(&text, "", "_rounds_no_new_findings"));
    let quiet_rounds = quiet_rounds.ok_or("write `convergence` as 3_rounds_no_new_findings, with any number")?;
    let rules = GateRules { between_stages, every_rounds, max_rounds: max_rounds_per_stage.unwrap_or(0), quiet_rounds };
    Ok(FocusSettings { include: include.unwrap_or_default(), exclude: exclude.unwrap_or_default(), rules })
}

impl Member {
    pub(super) fn by_cli(name: &str) -> Option<Self> {
        let (runner, command): (_, &[_]) = match name.strip_prefix(BY_CLI)? {
            "ollama" => ("custom", &["ollama", "run", "{model}", "--nowordwrap", "--hidethinking"]),
            cli if RUNNERS.contains(&cli) && cli != "custom" => (cli, &[]),
            cli => ("custom", &[cli, "{prompt}"]),
        };
        let command = command.iter().map(|word| word.to_string()).collect();
        Some(Self { name: name.into(), runner: runner.into(), command, ..Self::default() })
    }
}

impl Config {
    /// It is paid as the first member with that runner is, or else as the CLI's own login is.
    pub fn seat_of_cli(&self, name: &str, cli: &str, model: Option<String>) -> Seat {
        let known = self.members().find(|member| member.runner == cli).cloned();
        let member = known.or_else(|| Member::by_cli(&format!("{BY_CLI}{cli}"))).unwrap_or_default();
        let model = model.or(member.model.clone()).or((cli == "ollama").then(|| "llama3.1".into()));
        Seat { name: name.into(), ..self.seat(&Member { model, ..member }) }
    }
}

/// The program that a seat runs.
pub fn cli_of(seat: &Seat) -> &str {
    seat.member.strip_prefix(BY_CLI).unwrap_or(&seat.runner)
}
