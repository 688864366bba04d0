//! Checks that the base still works without a merged win.

use anyhow::{Context, Result, ensure};
use conclave_engine::Finding;
use conclave_protocol::{Oid, Trees, Win, show};

use super::Bench;

impl Bench<'_> {
    pub async fn gate_revert(self, win: &Win, base: &Oid) -> Result<Finding> {
        let Trees { before, after } = win.change().context("the win has no change")?.trees.clone();
        let (undone, onto) = (Trees { before: after, after: before }, base.clone());
        let applied = self.hub.mirror.with(move |objects| objects.apply(&undone, &onto)).await?;
        ensure!(
            applied.conflicts.is_empty(),
            "later commits have changed the same lines of {}. Revert those first.",
            show::some(&applied.conflicts)
        );
        ensure!(applied.tree != *base, "{} no longer holds its change.", self.state.run.base_branch);
        let gated = async { self.gates(&*self.build(&applied.tree).await?).await };
        if let Err(mut check) = super::outcome(gated.await)? {
            check.detail = format!("without it, {}.", check.detail);
            return Ok(Finding::Trouble(check));
        }
        Ok(Finding::Revertible(Trees { before: base.clone(), after: applied.tree }))
    }
}
