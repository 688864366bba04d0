//! `conclave drive`, and the commands that do its parts: `focus`, `stage`, `seal` and `handshake`.

use anyhow::{Context, Result, bail, ensure};
use conclave_protocol::*;

use super::server::connect_to;
use super::server::{ensure_config, project};
use super::terminal::{Style, say, say_in, table, wait};
use crate::client::Client;
use crate::drive::focus::{self, Focus};
use crate::drive::roster;

#[derive(clap::Args)]
pub struct Seats {
    /// The member of conclave.toml that is alpha [default: the first Cardinal, or claude]
    #[arg(long, value_name = "SEAT")]
    alpha: Option<String>,
    /// The CLI that is alpha, in place of a member
    #[arg(long, value_name = "CLI", conflicts_with = "alpha")]
    alpha_cli: Option<String>,
    #[arg(long, value_name = "MODEL")]
    alpha_model: Option<String>,
    /// Names from peers.yaml or conclave.toml [default: all of peers.yaml, or the Devils]
    #[arg(long, value_name = "A,B")]
    peers: Option<String>,
    /// Seconds for each call [default: 600, and a session's time where it writes code]
    #[arg(long, value_name = "SECONDS")]
    timeout: Option<f64>,
}

impl Seats {
    fn request(self, topic: Option<String>, rounds: [u32; 3]) -> Action {
        let [alpha, alpha_cli, alpha_model, peers] =
            [self.alpha, self.alpha_cli, self.alpha_model, self.peers].map(Option::unwrap_or_default);
        let ([research_rounds, plan_rounds, execute_rounds], timeout_s) = (rounds.map(Some), self.timeout);
        Action::Drive(DriveRequest {
            topic,
            alpha,
            alpha_cli,
            alpha_model,
            peers,
            timeout_s,
            research_rounds,
            plan_rounds,
            execute_rounds,
        })
    }
}

#[derive(clap::Args)]
pub struct DriveArgs {
    /// With none, follow the last deliberation, and resume it if it failed
    topic: Vec<String>,
    #[command(flatten)]
    seats: Seats,
    /// The most versions in that stage; 0 leaves it out
    #[arg(long, value_name = "N", default_value_t = 2)]
    research_rounds: u32,
    #[arg(long, value_name = "N", default_value_t = 2)]
    plan_rounds: u32,
    #[arg(long, value_name = "N", default_value_t = 1)]
    execute_rounds: u32,
    #[arg(long)]
    research_only: bool,
    /// End the one that is under way
    #[arg(long, exclusive = true)]
    stop: bool,
}

async fn connect() -> Result<Client> {
    let project = project().await?;
    ensure_config(&project).await?;
    connect_to(&project).await
}

pub async fn drive(args: DriveArgs) -> Result<()> {
    let client = connect().await?;
    let later = |rounds| if args.research_only { 0 } else { rounds };
    if args.stop {
        client.act(&Action::StopDrive).await?;
        say("Stopped. `conclave drive` resumes it.");
        return Ok(());
    } else if !args.topic.is_empty() {
        let rounds = [args.research_rounds, later(args.plan_rounds), later(args.execute_rounds)];
        client.act(&args.seats.request(Some(args.topic.join(" ")), rounds)).await?;
    } else if let Some(Err(_)) = client.get::<Snapshot>("snapshot").await?.drive.context("Give a topic.")?.end {
        client.act(&Action::ResumeDrive).await?;
    }
    follow(&client).await
}

pub async fn stage(matter: Matter, rounds: u32, seats: Seats) -> Result<()> {
    let client = connect().await?;
    client.act(&seats.request(None, Matter::ALL.map(|it| if it == matter { rounds } else { 0 }))).await?;
    follow(&client).await
}

/// All that there is to tell so far. It only grows.
fn story(drive: &Drive) -> Vec<String> {
    let mut lines = vec![format!("In {}", drive.folder)];
    for debate in &drive.debates {
        for exchange in debate.exchanges.iter().filter(|exchange| exchange.is_complete()) {
            let one = |Answer { seat, result, .. }: &Answer| match result {
                Some(Err(cause)) => format!("{} failed ({cause})", seat.name),
                _ => seat.name.clone(),
            };
            lines.push(format!(
                "{}: {}: {}",
                debate.matter.word(),
                exchange.title(),
                exchange.answers.iter().map(one).collect::<Vec<_>>().join(", ")
            ));
        }
        lines.extend(debate.ending.iter().map(|why| format!("{} has ended, as {why}.", debate.matter.word())));
    }
    lines
}

async fn follow(client: &Client) -> Result<()> {
    let told = std::cell::RefCell::new((0, None));
    let tell = |snapshot: &Snapshot| {
        let Some(drive) = &snapshot.drive else { return true };
        let (lines, (count, gate)) = (story(drive), told.take());
        lines.iter().skip(count).for_each(say);
        drive.gate.iter().filter(|_| drive.gate != gate).for_each(print_gate);
        told.replace((lines.len(), drive.gate.clone()));
        drive.end.is_some()
    };
    let drive = wait(client, "Deliberating", tell).await?.drive.context("the deliberation is gone")?;
    match &drive.end {
        Some(Err(cause)) => bail!("It has failed: {cause}\n`conclave drive` makes only the failed calls again."),
        end => say(format!("Done, for {}: {}", drive.spent, end.clone().and_then(Result::ok).unwrap_or_default())),
    }
    if drive.debates.iter().any(|debate| debate.matter == Matter::Execute) {
        let Snapshot { run, .. } = wait(client, "Checking the base", |it| it.run.phase != Phase::Checking).await?;
        super::run::require_checked(&run)?;
        let snapshot = super::work::follow(client).await?;
        super::work::print_report(&snapshot)?;
        ensure!(
            snapshot.wins.iter().any(|win| win.awaits_ruling() || win.approval.is_some()),
            "None of its code was proved."
        );
    }
    Ok(())
}

pub fn print_gate(gate: &Gate) {
    say_in(Style::Warning, "  A deliberation waits. ", &format!("{} {}", gate.why, gate.text));
    say("    conclave approve gate, or conclave answer gate \"words for alpha\"");
}

pub async fn focus(name: Vec<String>, prompt: Option<String>) -> Result<()> {
    let project = project().await?;
    if !name.is_empty() {
        let name = name.join(" ");
        say(format!("Opened {}/FOCUS.md", Focus::open(&project, &name, prompt.as_ref().unwrap_or(&name))?.folder));
        return Ok(());
    }
    let active = Focus::active(&project)?;
    Focus::all(&project)
        .iter()
        .for_each(|(_, it)| say(format!("{} {}", if it.folder == active.folder { '→' } else { ' ' }, it.folder)));
    Ok(())
}

pub async fn seal(matter: Matter) -> Result<()> {
    Focus::active(&project().await?)?.seal(matter)?.iter().for_each(|file| say(format!("Sealed {file}")));
    Ok(())
}

pub async fn handshake(write: bool) -> Result<()> {
    let row =
        |cli: &str| [cli.into(), which::which(cli).map_or("not installed".into(), |path| path.display().to_string())];
    table(&["claude", "codex", "ollama", "gemini"].map(row));
    let peers = roster::proposed().await;
    ensure!(
        !peers.is_empty(),
        "None of those that could be a peer is installed. Any member of conclave.toml can be one too."
    );
    let mut yaml = String::from("peers:\n");
    for peer in peers {
        let model = peer.model.map(|model| format!("  model: {}\n", serde_json::json!(model))).unwrap_or_default();
        yaml += &format!(
            "- id: {}\n  cli: {}\n{model}  mode: {}\n",
            peer.id,
            peer.cli,
            peer.mode.unwrap_or_default().word()
        );
    }
    say(format!("\n{yaml}"));
    if write {
        let root = project().await?.root;
        if let Some(old) = focus::read(&root, roster::FILE).ok().filter(|old| *old != yaml) {
            focus::write(&root, &format!("{}.before", roster::FILE), &old)?;
        }
        focus::write(&root, roster::FILE, &yaml)?;
    }
    say(if write {
        format!("Wrote {}", roster::FILE)
    } else {
        "`conclave handshake --write` makes this the roster.".into()
    });
    Ok(())
}
