//! Turns PRDs, or a plan, into what a run is to build.

pub mod batch;
pub mod rounds;

use std::path::Path;

use anyhow::{Result, bail, ensure};
use conclave_engine::config::Member;
use conclave_engine::{Command, Refusal};
use conclave_protocol::Phase;

use crate::goal;
use crate::hub::Hub;

const MAX_LANES_AT_ONCE: usize = 4;
/// The whole of it goes into a brief.
const MAX_TEXT_BYTES: u64 = 256_000;

fn read_text(path: &Path) -> Result<String, String> {
    let file = path.metadata().map_err(|error| error.to_string())?;
    if !file.is_file() || file.len() > MAX_TEXT_BYTES {
        return Err(format!("it is not a file of up to {} kB", MAX_TEXT_BYTES / 1000));
    }
    let text = std::fs::read(path).map_err(|error| error.to_string())?;
    String::from_utf8(text)
        .ok()
        .filter(|text| !text.contains('\0'))
        .map(|text| conclave_protocol::show::plain(&text))
        .ok_or("it is not UTF-8 text; save it again as UTF-8".into())
}

/// For a repository whose conclave.toml names no agent.
fn installed_builder() -> Option<Member> {
    let agent = goal::suggest::agents().into_iter().find(|agent| agent.is_ready() && agent.provider.is_empty())?;
    Some(Member { name: "builder".into(), runner: agent.runner.into(), ..Member::default() })
}

/// A run that has spent nothing on its goal gives way. One that is under way does not.
pub async fn make_room(hub: &Hub) -> Result<()> {
    match hub.engine.state().run.phase {
        Phase::Running => bail!(Refusal::Conflict(
            "Another run is under way. `conclave status` shows it, and `conclave end` ends it.".into()
        )),
        Phase::Empty | Phase::Ended => {}
        Phase::Planning | Phase::Checking | Phase::CheckFailed | Phase::Ready => {
            hub.engine.send(Command::End { now: false }).await?;
        }
    }
    ensure!(hub.engine.state().run.phase != Phase::Running, Refusal::Conflict("A run has just begun.".into()));
    Ok(())
}
