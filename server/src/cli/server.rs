//! Commands about the server itself, and how the others reach it.

use anyhow::Result;

use super::terminal::say;
use crate::client::Client;
use crate::daemon::{Address, Home};
use crate::project::Project;
use crate::{goal, serve};

#[derive(clap::Args)]
pub struct Args {
    /// The port on 127.0.0.1; 0 picks one [default: the last one used]
    #[arg(long)]
    port: Option<u16>,
    /// Also answer at this address, where a proxy of yours serves the dashboard. It is remembered
    #[arg(long, value_name = "URL")]
    origin: Option<String>,
    /// Listen at that address, an IP address of this machine with a port, in plain HTTP
    #[arg(long, requires = "origin")]
    listen: bool,
    /// Open the dashboard, logged in
    #[arg(long)]
    open: bool,
    /// Log to standard error as lines of JSON
    #[arg(long)]
    log_json: bool,
    #[arg(long, hide = true)]
    detach: bool,
}

/// A session's own way to the engine.
pub fn seat_address() -> Option<Address> {
    Some(Address { url: std::env::var("CONCLAVE_URL").ok()?, token: std::env::var("CONCLAVE_TOKEN").ok()? })
}

/// This repository's server, launched if it is not running.
pub async fn connect() -> Result<Client> {
    match seat_address() {
        Some(address) => Client::new(address),
        None => connect_to(&Project::require().await?).await,
    }
}

pub async fn connect_to(project: &Project) -> Result<Client> {
    let home = Home::of(project);
    if home.running().is_none() {
        require_something_to_serve(project)?;
    }
    Client::new(home.ensure_running().await?)
}

/// A run that exists has its own copy of the config, and goes on whatever the file says.
pub fn require_something_to_serve(project: &Project) -> Result<()> {
    if !project.private.join(crate::store::FILE).exists() {
        project.config()?;
    }
    Ok(())
}

async fn find() -> Result<(Home, Option<Project>)> {
    let project = Project::find().await?;
    project.as_ref().map(require_something_to_serve).transpose()?;
    Ok((project.as_ref().map_or_else(Home::of_chooser, |project| Ok(Home::of(project)))?, project))
}

pub async fn serve(Args { port, origin, listen, open, log_json, detach }: Args) -> Result<()> {
    if detach {
        rustix::process::setsid()?;
    }
    let logs = tracing_subscriber::fmt()
        .with_writer(std::io::stderr)
        .log_internal_errors(false)
        .with_max_level(tracing::Level::INFO);
    if log_json {
        logs.json().flatten_event(true).init()
    } else {
        logs.init()
    }
    let (home, project) = find().await?;
    if open && let Some(address) = home.running() {
        browse(&Client::new(address)?.login_link().await?);
        return Ok(());
    }
    serve::run(home, project, serve::Options { port, origin, listen }, |access| {
        say(format!("Conclave is serving at {}", access.url));
        match (open, detach) {
            (true, _) => browse(&access.new_link()),
            (false, false) => say("Run `conclave open` to log in."),
            (false, true) => {}
        }
    })
    .await
}

pub async fn open(print: bool) -> Result<()> {
    let address = match seat_address() {
        Some(address) => address,
        None => find().await?.0.ensure_running().await?,
    };
    let link = Client::new(address)?.login_link().await?;
    if print {
        say(link)
    } else {
        browse(&link)
    }
    Ok(())
}

pub fn browse(link: &str) {
    open::that_detached(link).ok();
    say(format!("If no browser opens, this link logs you in once:\n  {link}"));
}

pub async fn shut_down() -> Result<()> {
    let (home, _) = find().await?;
    let Some(address) = home.running() else {
        say("No server is running here.");
        return Ok(());
    };
    Client::new(address)?.shut_down(&home).await?;
    say("The server has stopped.");
    Ok(())
}

pub async fn project() -> Result<Project> {
    match Project::find().await? {
        Some(project) => Ok(project),
        None => Project::containing(&std::env::current_dir()?).await,
    }
}

pub async fn ensure_config(project: &Project) -> Result<()> {
    if !project.config_path().exists() {
        goal::write(project, &goal::new_document(project).await?)?;
        say(format!("Wrote {}", project.config_path().display()));
    }
    Ok(())
}
