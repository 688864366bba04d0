//! `conclave end` and `conclave report`.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use conclave_protocol::{Action, RunId, Snapshot, WinState};

use super::server::connect;
use super::status::print_status;
use super::terminal::{say, wait};
use crate::git::{Mirror, UserRepo};
use crate::project::Project;
use crate::report::Report;
use crate::store::Store;

const GENERATOR: &str = r#"<meta name="generator" content="Conclave">"#;

pub async fn end(now: bool, out: Option<PathBuf>) -> Result<()> {
    let client = connect().await?;
    client.act(&Action::End { now }).await?;
    let what = if now {
        "Saving the sessions' work"
    } else {
        "Waiting for sessions and their offers; `conclave end --now` does not"
    };
    let is_over = |snapshot: &Snapshot| {
        let is_checked = snapshot.wins.iter().all(|win| win.state != WinState::Checking || win.hold.is_some());
        snapshot.lanes.iter().all(|lane| lane.running().is_none())
            && (now || is_checked || snapshot.run.blocked.is_some())
    };
    print_status(&wait(&client, what, is_over).await?, true);
    say("");
    // Neither is left undone because the other has failed.
    let (reported, pushed) = (report(out, None).await, client.post::<String>("branches/push").await);
    say(pushed
        .context("The run has ended, but not all of its work is safe. Mend this, and run `conclave end` again")?);
    reported
}

pub async fn report(out: Option<PathBuf>, run: Option<u32>) -> Result<()> {
    let project = Project::require().await?;
    let (store, user) = (Store::read(&project.private).await?, UserRepo::new(&project));
    let run = run.map_or(store.snapshot().await?.run.id, RunId);
    anyhow::ensure!(run != RunId(0), "There is no run to report on yet. `conclave start` begins one.");
    let report = Report::of(&store, &Mirror::open(&project, &user, user.identity().await).await?, run).await?;
    let file_name =
        format!("Conclave - {}.md", conclave_protocol::show::one_line(&report.snapshot.run.name).replace('/', "-"));
    let out =
        out.map(|out| if out.is_dir() || out.to_string_lossy().ends_with('/') { out.join(file_name) } else { out });
    let (markdown, html) = (report.markdown()?, report.html()?);
    for path in [project.visible_folder()?.join("REPORT.md")].into_iter().chain(out) {
        let is_free = |page: &PathBuf| fs::read_to_string(page).map_or(!page.exists(), |text| text.contains(GENERATOR));
        let page = Some(path.with_extension("html")).filter(|page| *page != path && is_free(page));
        let page = page.unwrap_or(path.with_added_extension("html"));
        path.parent().map(fs::create_dir_all).transpose()?;
        for (path, text) in [(&path, &markdown), (&page, &html)] {
            fs::write(path, text).with_context(|| format!("cannot write {}", path.display()))?;
        }
        if page != path.with_extension("html") {
            say(page.display().to_string());
        }
        say(path.display().to_string());
    }
    Ok(())
}
