//! A scratch repository with its server, and the ways to time things side by side.

use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use conclave_protocol::Snapshot;
use serde_json::Value;
use tokio_tungstenite::tungstenite::client::IntoClientRequest;
use tokio_tungstenite::{MaybeTlsStream, WebSocketStream};

pub const CONCLAVE: &str = env!("CARGO_BIN_EXE_conclave");

pub struct Rig {
    folder: tempfile::TempDir,
    pub repo: PathBuf,
    pub url: String,
    pub token: String,
    pub http: reqwest::Client,
    pub server: Option<Child>,
}

pub fn tool(path: &str) -> Result<PathBuf> {
    Ok(Path::new(&std::env::var("CONCLAVE_TEST_TOOLS").context("run this through ./x bench")?).join(path))
}

impl Rig {
    /// With this many files of 2 kB, a hundred a folder.
    pub fn new(files: usize) -> Result<Self> {
        let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR"))?;
        let (repo, http) = (folder.path().join("repo"), reqwest::Client::builder().no_proxy().build()?);
        for index in 0..files {
            let folder = repo.join(format!("src/{}", index / 100));
            std::fs::create_dir_all(&folder)?;
            std::fs::write(folder.join(format!("{index}.txt")), format!("line of file {index:06}\n").repeat(100))?;
        }
        let rig = Self { folder, repo, http, url: String::new(), token: String::new(), server: None };
        rig.sh("git config --global user.name B; git config --global user.email b@example.com; mkdir ../bin")?;
        rig.sh("echo 1000 > cost; echo 'cat cost' > show.sh; git init -qb main; git add -A; git -c gc.auto=0 commit -qm Start; git gc -q")?;
        Ok(rig)
    }

    pub fn lane(name: &str, script: &str) -> String {
        format!(
            "[[cardinals]]\nname = '{name}'\nrunner = 'custom'\ncommand = ['bash', '-c', {:?}]\n",
            script.replace('{', "{{").replace('}', "}}")
        )
    }

    pub fn configure(&self, rest: &str) -> Result<()> {
        let common = "conclave.goal = 'Measure'\nloop.pause_between_s = 3600\npope.notify = 'none'";
        Ok(std::fs::write(self.repo.join("conclave.toml"), format!("{common}\n{rest}"))?)
    }

    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let (mut command, home) = (Command::new(program.as_ref()), self.folder.path());
        command
            .current_dir(&self.repo)
            .env_clear()
            .env("HOME", home)
            .env("PATH", format!("{}/bin:/usr/bin:/bin", home.display()));
        command
    }

    pub fn run(&self, program: impl AsRef<Path>, args: &[&str]) -> Result<String> {
        let output = self.command(program).args(args).output()?;
        ensure!(output.status.success(), "{args:?}: {}", String::from_utf8_lossy(&output.stderr));
        Ok(String::from_utf8(output.stdout)?)
    }

    pub fn sh(&self, script: &str) -> Result<String> {
        self.run("bash", &["-ec", script])
    }

    pub fn conclave(&self, words: &str) -> Result<String> {
        self.run(CONCLAVE, &words.split(' ').collect::<Vec<_>>())
    }

    pub fn serve(&mut self) -> Result<()> {
        let mut server = self.command(CONCLAVE).arg("serve").stdout(Stdio::piped()).stderr(Stdio::null()).spawn()?;
        BufReader::new(server.stdout.as_mut().context("no output")?).read_line(&mut String::new())?;
        self.server = Some(server);
        let address: Value = serde_json::from_slice(&std::fs::read(self.repo.join(".git/conclave/server.json"))?)?;
        [self.url, self.token] = ["url", "token"].map(|field| address[field].as_str().unwrap_or_default().into());
        Ok(())
    }

    pub fn stop(&mut self) -> Result<()> {
        self.conclave("shutdown")?;
        self.server.take().map(|mut server| server.wait()).transpose()?;
        Ok(())
    }

    pub fn pid(&self) -> u32 {
        self.server.as_ref().map_or(0, Child::id)
    }

    pub fn get(&self, path: &str) -> reqwest::RequestBuilder {
        self.http.get(format!("{}{path}", self.url)).bearer_auth(&self.token)
    }

    pub fn act(&self, action: &Value) -> reqwest::RequestBuilder {
        self.http.post(format!("{}/api/v1/actions", self.url)).bearer_auth(&self.token).json(action)
    }

    pub async fn snapshot(&self) -> Result<Snapshot> {
        Ok(self.get("/api/v1/snapshot").send().await?.json().await?)
    }

    pub async fn until<T>(&self, find: impl Fn(&Snapshot) -> Option<T>) -> Result<T> {
        for _ in 0..1200 {
            if let Some(found) = find(&self.snapshot().await?) {
                return Ok(found);
            }
            tokio::time::sleep(Duration::from_millis(250)).await;
        }
        anyhow::bail!("it never came to that:\n{}", self.conclave("status")?)
    }

    pub async fn socket(&self, path: &str) -> Result<WebSocketStream<MaybeTlsStream<tokio::net::TcpStream>>> {
        let mut request = format!("{}/api/v1/{path}", self.url.replace("http", "ws")).into_client_request()?;
        request.headers_mut().insert("authorization", format!("Bearer {}", self.token).parse()?);
        let small = tokio_tungstenite::tungstenite::protocol::WebSocketConfig::default().read_buffer_size(4096);
        Ok(tokio_tungstenite::connect_async_with_config(request, Some(small), true).await?.0)
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        self.stop().ok();
    }
}

pub fn milliseconds_since(start: Instant) -> f64 {
    start.elapsed().as_secs_f64() * 1000.0
}

pub fn percentile(mut values: Vec<f64>, percent: usize) -> f64 {
    values.sort_by(f64::total_cmp);
    values[(values.len() * percent).div_ceil(100) - 1]
}

/// The median milliseconds of each of two sides, which take turns.
pub fn in_turn<T>(rounds: usize, mut work: impl FnMut(usize) -> Result<T>) -> Result<[f64; 2]> {
    let mut times = [Vec::new(), Vec::new()];
    for side in (0..2 * rounds).map(|turn| turn % 2) {
        let start = Instant::now();
        work(side)?;
        times[side].push(milliseconds_since(start));
    }
    Ok(times.map(|times| percentile(times, 50)))
}

pub async fn fetch(request: reqwest::RequestBuilder) -> Result<f64> {
    let start = Instant::now();
    request.send().await?.error_for_status()?.bytes().await?;
    Ok(milliseconds_since(start))
}

pub fn resident_mib(pid: u32) -> Result<f64> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status"))?;
    let kib = status.split_once("VmRSS:").and_then(|(_, rest)| rest.split_whitespace().next()).context("no VmRSS")?;
    Ok(kib.parse::<f64>()? / 1024.0)
}

/// Its own, and that of its children that have ended.
pub fn cpu_ms(pid: u32) -> Result<u64> {
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat"))?;
    Ok(10 * stat.split(' ').skip(13).take(4).filter_map(|field| field.parse::<u64>().ok()).sum::<u64>())
}

/// `target` holds the ratios of the first figure to the second that are good enough.
pub fn report(what: &str, [ours, baseline]: [f64; 2], target: impl std::ops::RangeBounds<f64> + std::fmt::Debug) {
    let verdict = if target.contains(&(ours / baseline)) { "met" } else { "MISSED" };
    println!("{what}: {ours:.2} against {baseline:.2}, ×{:.3}; target {target:?} {verdict}", ours / baseline);
}
