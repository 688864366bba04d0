//! GitHub, through the user's own `gh` and its login.

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use conclave_engine::Remark;
use conclave_protocol::{WinId, show};
use serde_json::{Value, json};
use tokio::io::AsyncWriteExt;

const LIMIT: Duration = Duration::from_secs(60);
/// Anybody can comment on a public repository, and a comment sets an agent to work.
const TRUSTED: [&str; 3] = ["OWNER", "MEMBER", "COLLABORATOR"];

pub struct GitHub<'a> {
    pub checkout: &'a Path,
    /// Where the branches are pushed. Left to itself, gh would take the upstream of a fork.
    pub url: &'a str,
}

impl GitHub<'_> {
    async fn api(&self, flags: &[&str], path: &str, body: Option<Value>) -> Result<Vec<u8>> {
        let mut command = tokio::process::Command::new("gh");
        command
            .arg("api")
            .args(flags)
            .args(body.iter().flat_map(|_| ["--input", "-"]))
            .arg(format!("repos/{{owner}}/{{repo}}/{path}"));
        command
            .current_dir(self.checkout)
            .env("GH_REPO", self.url)
            .env("GH_PROMPT_DISABLED", "1")
            .env("GH_NO_UPDATE_NOTIFIER", "1")
            .kill_on_drop(true);
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .context("`gh` is not installed")?;
        child
            .stdin
            .take()
            .context("gh has no input")?
            .write_all(body.unwrap_or_default().to_string().as_bytes())
            .await
            .ok();
        let output = tokio::time::timeout(LIMIT, child.wait_with_output()).await.context("gh gave no answer")??;
        ensure!(
            output.status.success(),
            "{}",
            show::clip(&show::one_line(&String::from_utf8_lossy(&output.stderr)), 300)
        );
        Ok(output.stdout)
    }

    async fn send(&self, method: &str, path: &str, fields: Value) -> Result<Value> {
        Ok(serde_json::from_slice(&self.api(&["--method", method], path, Some(fields)).await?)?)
    }

    /// `key` is where a page keeps its list, if it is not one itself.
    async fn list(&self, path: &str, key: Option<&str>) -> Result<Vec<Value>> {
        let printed = self.api(&["--paginate"], path, None).await?;
        let pages: Vec<Value> = serde_json::Deserializer::from_slice(&printed).into_iter().collect::<Result<_, _>>()?;
        let lists = pages.iter().map(|page| key.map_or(page, |key| &page[key]));
        Ok(lists.filter_map(Value::as_array).flatten().cloned().collect())
    }

    /// In any state, so that a retry finds the one whose reply was lost.
    pub async fn pull_of(&self, branch: &str) -> Result<Option<Value>> {
        Ok(self
            .list(&format!("pulls?state=all&head={{owner}}:{branch}"), None)
            .await?
            .into_iter()
            .find(|pull| pull["head"]["ref"] == branch))
    }

    pub async fn open(&self, branch: &str, mut fields: Value) -> Result<Value> {
        fields["head"] = json!(branch);
        self.send("POST", "pulls", fields).await
    }

    pub async fn change(&self, pull: &Value, fields: Value) -> Result<Value> {
        self.send("PATCH", &format!("pulls/{}", pull["number"]), fields).await
    }

    /// Its failed checks, and what people with a say have written.
    pub async fn remarks(&self, pull: &Value, commit: &str, last_win: WinId) -> Result<Vec<Remark>> {
        let (number, text) = (&pull["number"], |value: &Value| value.as_str().unwrap_or_default().to_owned());
        let checks = self.list(&format!("commits/{commit}/check-runs"), Some("check_runs")).await?;
        let failed = checks.iter().filter(|it| it["conclusion"] == "failure" || it["conclusion"] == "timed_out");
        let failed = failed.map(|it| {
            (text(&it["name"]), format!("{} {}", text(&it["output"]["title"]), text(&it["output"]["summary"])))
        });
        let statuses = self.list(&format!("commits/{commit}/status"), Some("statuses")).await?;
        let broken = statuses
            .iter()
            .filter(|it| it["state"] == "failure" || it["state"] == "error")
            .map(|it| (text(&it["context"]), text(&it["description"])));
        let check = |(name, detail)| Remark {
            id: format!("check {name} after {last_win}"),
            text: format!("The check {name} failed on pull request {number}. {detail}"),
            path: None,
        };
        let mut remarks: Vec<_> = failed.chain(broken).map(check).collect();
        for (kind, path) in [
            ("line", format!("pulls/{number}/comments")),
            ("review", format!("pulls/{number}/reviews")),
            ("comment", format!("issues/{number}/comments")),
        ] {
            for it in self.list(&path, None).await? {
                let is_news =
                    !text(&it["body"]).trim().is_empty() && it["state"] != "APPROVED" && it["state"] != "PENDING";
                if is_news && TRUSTED.contains(&&*text(&it["author_association"])) {
                    let path = it["path"].as_str().map(String::from);
                    let place = path.as_ref().map(|path| format!(", on {path}:{}", it["line"])).unwrap_or_default();
                    let text = format!(
                        "{} wrote on pull request {number}{place}: {}",
                        text(&it["user"]["login"]),
                        text(&it["body"])
                    );
                    remarks.push(Remark { id: format!("{kind} {}", it["id"]), text, path });
                }
            }
        }
        remarks.iter_mut().for_each(|remark| remark.text = crate::secrets::hide(&remark.text));
        Ok(remarks)
    }
}
