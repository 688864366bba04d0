//! The engine's own work inside a sandbox: the steps of scripts/clone.sh.

use std::path::Path;
use std::time::Duration;

use anyhow::{Result, bail};

use conclave_protocol::Oid;

use super::{Ending, GIVEN, Launch, Place, Sandbox};

const CLONE_SCRIPT: &str = include_str!("../../scripts/clone.sh");
const LIMIT: Duration = Duration::from_secs(600);
const MAX_PACK_BYTES: usize = 512 << 20;

impl Sandbox {
    /// Returns what the step printed. Its first argument is a commit that it needs.
    pub async fn git(&self, place: &Place, args: &[&str], read_only: bool) -> Result<Vec<u8>> {
        if let Some(visit) = &place.visit {
            visit.bring(&self.mirror, &Oid(args[1].into())).await?;
        }
        self.step(place, args, Launch { read_only, ..Launch::default() }).await
    }

    /// Copies files that git ignores from the user's checkout. It is done inside, where a link that the
    /// place holds leads nowhere.
    pub async fn copy_in(&self, place: &Place, paths: &[String]) -> Result<()> {
        if paths.is_empty() {
            return Ok(());
        }
        let paths: Vec<_> = paths.iter().map(|path| path.trim_start_matches("./").trim_end_matches('/')).collect();
        if let Some(missing) = paths.iter().map(|path| self.project.root.join(path)).find(|path| !path.exists()) {
            bail!("`copy` under [verify] lists {}, which does not exist", missing.display());
        }
        if let Some(visit) = &place.visit {
            visit.bring_files(&self.project.root, &paths).await?;
        }
        let mounts =
            paths.iter().map(|path| (Path::new(".").join(path), Path::new(GIVEN).join("copy").join(path))).collect();
        self.step(place, &[&["copy"], paths.as_slice()].concat(), Launch { mounts, ..Launch::default() })
            .await
            .map(drop)
    }

    async fn step(&self, place: &Place, args: &[&str], launch: Launch) -> Result<Vec<u8>> {
        let argv = ["bash", "-c", CLONE_SCRIPT, "clone.sh"].iter().chain(args).map(|arg| arg.to_string()).collect();
        let ran = self.run(place, Launch { argv, ..launch }, LIMIT, MAX_PACK_BYTES).await?;
        if ran.ending != Ending::Exited(0) {
            bail!("the {} step {}: {}", args[0], ran.ending, ran.stderr.trim());
        }
        if ran.stdout_was_cut {
            bail!("the new commits are larger than the limit of {} MB", MAX_PACK_BYTES >> 20);
        }
        Ok(ran.stdout)
    }
}
