//! The figures of docs/figures.md, each measured in turn with its baseline, on the release binary.

mod commands;
mod gateway;
mod history;
mod peer;
mod rig;
mod soak;
mod work;

/// With no argument, all but the soak, which takes an hour.
#[tokio::main]
async fn main() -> anyhow::Result<()> {
    let chosen: Vec<_> = std::env::args().skip(1).collect();
    let usual = ["peer", "commands", "proofs", "work", "history", "gateway"].map(String::from).into();
    for name in if chosen.is_empty() { usual } else { chosen } {
        println!("\n## {name}");
        match name.as_str() {
            "peer" => peer::measure().await?,
            "commands" => commands::measure().await?,
            "proofs" => commands::proofs().await?,
            "work" => work::measure()?,
            "history" => history::measure().await?,
            "gateway" => gateway::measure().await?,
            "soak" => soak::measure().await?,
            _ => anyhow::bail!("There is no benchmark `{name}`."),
        }
    }
    Ok(())
}
