//! Who sits in a deliberation: those that are named, else peers.yaml, else the Devils.

use anyhow::{Context, Result, anyhow, ensure};
use conclave_engine::config::Config;
use conclave_engine::config::paircode::{self, FocusSettings, Peer};
use conclave_protocol::{ALPHA, DriveRequest, PeerMode, Seat};

use super::focus;
use crate::project::Project;

pub const FILE: &str = ".paircode/peers.yaml";
const MAX_PEERS: usize = 12;
/// Ollama's CLI has no tools, so it cannot build a fork.
const PROPOSED: [(&str, PeerMode); 3] =
    [("codex", PeerMode::FullFork), ("ollama", PeerMode::OpinionOnly), ("gemini", PeerMode::OpinionOnly)];

pub fn listed(project: &Project) -> Result<Vec<Peer>> {
    if !project.root.join(FILE).exists() {
        return Ok(Vec::new());
    }
    paircode::peers(&focus::read(&project.root, FILE)?).map_err(|cause| anyhow!("{FILE}: {cause}"))
}

/// A peer for each CLI that is installed.
pub async fn proposed() -> Vec<Peer> {
    let mut peers = Vec::new();
    for ((cli, mode), letter) in PROPOSED.into_iter().filter(|(cli, _)| which::which(cli).is_ok()).zip('a'..) {
        let model = if cli == "ollama" { first_local_model().await } else { None };
        peers.push(Peer { id: format!("peer-{letter}-{cli}"), cli: cli.into(), model, mode: Some(mode) });
    }
    peers
}

async fn first_local_model() -> Option<String> {
    let list = tokio::process::Command::new("ollama").arg("list").kill_on_drop(true).output();
    let list = tokio::time::timeout(std::time::Duration::from_secs(5), list).await.ok()?.ok()?;
    let text = String::from_utf8_lossy(&list.stdout);
    text.lines()
        .skip(1)
        .filter_map(|row| row.split_whitespace().next())
        .find(|name| !name.contains("embed"))
        .map(String::from)
}

fn member(config: &Config, name: &str) -> Result<(Seat, PeerMode)> {
    let names = || config.members().map(|member| member.name.as_str()).collect::<Vec<_>>().join(", ");
    let member = config.members().find(|member| member.name == name);
    member
        .map(|it| (config.seat(it), it.mode))
        .with_context(|| format!("There is no seat `{name}`. conclave.toml has: {}.", names()))
}

pub fn alpha(config: &Config, DriveRequest { alpha, alpha_cli, alpha_model, .. }: &DriveRequest) -> Result<Seat> {
    let seat = match (alpha.trim(), alpha_cli.trim()) {
        ("", "") => match config.cardinals.iter().chain(config.builders()).chain(&config.dean).next() {
            Some(member) => config.seat(member),
            None => config.seat_of_cli(ALPHA, "claude", None),
        },
        ("", cli) => config.seat_of_cli(ALPHA, cli, None),
        (name, _) => member(config, name)?.0,
    };
    let mut member = config.member_in(&seat).context("alpha has no agent")?;
    member.model = Some(alpha_model.trim().to_owned()).filter(|model| !model.is_empty()).or(member.model);
    Ok(Seat { name: ALPHA.into(), ..config.seat(&member) })
}

pub fn peers(
    project: &Project,
    config: &Config,
    named: &str,
    settings: &FocusSettings,
) -> Result<Vec<(Seat, PeerMode)>> {
    let seat = |Peer { id, cli, model, mode }| (config.seat_of_cli(&id, &cli, model), mode.unwrap_or_default());
    let mut roster: Vec<_> = listed(project)?.into_iter().map(seat).collect();
    if roster.is_empty() {
        let with_mode =
            |seat: Seat| (seat.clone(), member(config, &seat.name).map(|(_, mode)| mode).unwrap_or_default());
        roster = config.devil_seats().into_iter().map(with_mode).collect();
    }
    let find = |name: &str| {
        roster.iter().find(|(seat, _)| seat.name == name).cloned().map_or_else(|| member(config, name), Ok)
    };
    let named: Vec<_> = named.split([',', ' ']).filter(|name| !name.is_empty()).collect();
    let chosen = if named.is_empty() { settings.include.iter().map(String::as_str).collect() } else { named };
    // A slip here would send the code to the very peer that was to be left out.
    settings.exclude.iter().try_for_each(|name| find(name).map(drop))?;
    let mut peers: Vec<(Seat, PeerMode)> = Vec::new();
    for (seat, mode) in
        if chosen.is_empty() { roster.clone() } else { chosen.into_iter().map(find).collect::<Result<_>>()? }
    {
        ensure!(seat.name != ALPHA, "A peer cannot be named `{ALPHA}`.");
        let has_tools = !["api", "ollama"].contains(&paircode::cli_of(&seat));
        if !settings.exclude.contains(&seat.name) && peers.iter().all(|(other, _)| other.name != seat.name) {
            peers.push((seat, if has_tools { mode } else { PeerMode::OpinionOnly }));
        }
    }
    ensure!(peers.len() <= MAX_PEERS, "A deliberation may have {MAX_PEERS} peers.");
    Ok(peers)
}
