//! A scratch user: a home, a repository, a server, and the verbs that a user has.
//!
//! The repository's score is the sum of the `cost` lines under src/, 100 at first. Its gate fails on the
//! word BROKEN. Each lane runs the shell script that the test gave for its next session.

mod github;
mod machines;
mod model;
mod processes;

use std::cell::RefCell;
use std::fs;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use conclave_protocol::*;
pub use github::GitHub;
pub use machines::Machines;
pub use model::Model;
pub use processes::{is_running, marker};
use serde_json::Value;
use tokio_tungstenite::tungstenite::{self, client::IntoClientRequest};

const PATIENCE: Duration = Duration::from_secs(90);
pub const BENCH: &str = "cat src/* | awk '/^cost/ { sum += $2 } END { print \"score=\" sum }'\n";
/// Shell functions for the lanes' scripts.
const VERBS: &str = "set -e
cost() { sed -i \"s/^cost $2\\$/cost $3/\" \"src/$1\"; }
commit() { git add -A; git commit -qm \"$1\"; }
offer() { commit \"$1\"; conclave win \"$1\"; }
# Calls an Anthropic provider and prints the status. At $15 a million tokens, it reserves a little over $1.50.
call() {
  curl -s -o /dev/null -w '%{http_code}\\n' $ANTHROPIC_BASE_URL/v1/messages -H \"x-api-key: $ANTHROPIC_API_KEY\" \\
    -d '{\"model\":\"'\"${1-claude-sonnet-4-5}\"'\",\"max_tokens\":100000,\"stream\":true}' || true
}
";

pub struct World {
    pub folder: tempfile::TempDir,
    pub repo: PathBuf,
    pub env: Vec<(String, String)>,
    server: RefCell<Option<Child>>,
}

pub fn tools() -> PathBuf {
    std::env::var_os("CONCLAVE_TEST_TOOLS").expect("run this through ./x test, which installs its tools").into()
}

impl World {
    /// With the lanes `a`, `b` and `c`.
    pub fn new() -> Self {
        Self::named("repo")
    }

    pub fn named(name: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let world =
            Self { repo: folder.path().join("home").join(name), folder, env: Vec::new(), server: RefCell::default() };
        for made in ["stage", "bin", "tmp"] {
            fs::create_dir(world.path(made)).unwrap();
        }
        world.write("src/a", "cost 40\n1\n2\n3\n4\n5\ncost 30\n");
        world.write("src/b", "cost 20\n");
        world.write("src/c", "cost 10\n");
        world.write("README", "A scratch project.\n");
        world.write("bench.sh", BENCH);
        let stage = world.path("stage").display().to_string();
        let lane = |name| {
            format!(
                "[[cardinals]]\nname = \"{name}\"\nrunner = \"custom\"\ncommand = [\"bash\", \"{stage}/{{name}}\"]\n"
            )
        };
        world.write(
            "conclave.toml",
            &format!(
                "[conclave]\ngoal = \"Lower the score\"\n\n[measure]\ncommand = \"bash bench.sh\"\npattern = 'score=(\\S+)'\n\n\
                 [verify]\ngates = [\"! grep -r BROKEN src\"]\n\n[loop]\npause_between_s = 3600\n\n\
                 [sandbox]\nread = [\"{stage}\"]\n\n{}",
                ["a", "b", "c"].map(lane).join("\n")
            ),
        );
        fs::write(world.path("home/.gitconfig"), "[user]\nname = Pope\nemail = pope@example.com\n").unwrap();
        world.sh("git init -qb main && git add -A && git commit -qm Start");
        world
    }

    pub fn path(&self, relative: &str) -> PathBuf {
        self.folder.path().join(relative)
    }

    pub fn write(&self, path: &str, content: &str) {
        let path = self.repo.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    pub fn read(&self, path: &str) -> String {
        fs::read_to_string(self.repo.join(path)).unwrap()
    }

    /// Puts a shell script on the user's PATH.
    pub fn install(&self, name: &str, script: &str) {
        let path = self.path("bin").join(name);
        fs::write(&path, format!("#!/bin/bash\n{script}\n")).unwrap();
        fs::set_permissions(path, fs::Permissions::from_mode(0o755)).unwrap();
    }

    /// Replaces text in conclave.toml.
    pub fn edit_config(&self, old: &str, new: &str) {
        let config = self.read("conclave.toml");
        assert!(config.contains(old), "conclave.toml has no `{old}`");
        self.write("conclave.toml", &config.replacen(old, new, 1));
    }

    /// Adds lines to a table of conclave.toml, making it if need be.
    pub fn set(&self, table: &str, lines: &str) {
        match self.read("conclave.toml") {
            config if config.contains(&format!("[{table}]\n")) => {
                self.edit_config(&format!("[{table}]\n"), &format!("[{table}]\n{lines}\n"))
            }
            config => self.write("conclave.toml", &format!("{config}\n[{table}]\n{lines}\n")),
        }
    }

    pub fn set_lane(&self, lane: &str, lines: &str) {
        self.edit_config(&format!("name = \"{lane}\"\n"), &format!("name = \"{lane}\"\n{lines}\n"));
    }

    /// Gives a lane to a real runner.
    pub fn set_runner(&self, lane: &str, runner: &str) {
        let config = self.read("conclave.toml");
        let (before, rest) = config.split_once(&format!("name = \"{lane}\"\n")).unwrap();
        let (own, custom) = rest.split_once("runner = \"custom\"\n").unwrap();
        let after = custom.split_once('\n').unwrap().1;
        self.write("conclave.toml", &format!("{before}name = \"{lane}\"\n{own}runner = \"{runner}\"\n{after}"));
    }

    /// Adds a member to `[[devils]]`, `[[reviewers]]` or `[[spares]]`.
    pub fn add(&self, table: &str, name: &str, lines: &str) {
        self.write(
            "conclave.toml",
            &format!("{}\n[[{table}]]\nname = \"{name}\"\n{lines}\n", self.read("conclave.toml")),
        );
    }

    /// The same, with a shell script for its agent.
    pub fn add_scripted(&self, table: &str, name: &str, lines: &str, script: &str) {
        self.script(name, script);
        let command = format!("command = [\"bash\", \"{}\"]", self.path("stage").join(name).display());
        self.add(table, name, &format!("runner = \"custom\"\n{command}\n{lines}"));
    }

    pub fn with_env(mut self, name: &str, value: impl Into<String>) -> Self {
        self.env.push((name.into(), value.into()));
        self
    }

    pub fn with_real_clis(self) -> Self {
        let path = ["clis", "node", "aider"].map(|it| format!("{}/{it}/bin:", tools().display())).concat();
        self.with_env("PATH", path + "/usr/bin:/bin")
    }

    pub fn command(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.env_clear().current_dir(&self.repo).stdin(Stdio::null());
        command.env("PATH", format!("{}:/usr/bin:/bin", self.path("bin").display()));
        command.env("HOME", self.path("home")).env("TMPDIR", self.path("tmp")).envs(self.env.iter().cloned());
        command
    }

    /// Runs a shell command as the user, in the repository.
    #[track_caller]
    pub fn sh(&self, script: &str) -> String {
        succeeded(self.command("/bin/bash").args(["-euc", script]).output().unwrap())
    }

    pub fn try_run(&self, args: &[&str]) -> Output {
        self.command("/usr/bin/timeout")
            .args(["--foreground", "120", env!("CARGO_BIN_EXE_conclave")])
            .args(args)
            .output()
            .unwrap()
    }

    /// Runs `conclave`, expecting success, and returns what it printed.
    #[track_caller]
    pub fn run(&self, args: &[&str]) -> String {
        succeeded(self.try_run(args))
    }

    /// Runs `conclave`, expecting failure, and returns its complaint.
    #[track_caller]
    pub fn refused(&self, args: &[&str]) -> String {
        let output = self.try_run(args);
        assert!(!output.status.success(), "it succeeded: {}", String::from_utf8_lossy(&output.stdout));
        String::from_utf8(output.stderr).unwrap()
    }

    pub fn status(&self) -> Value {
        serde_json::from_str(&self.run(&["status", "--json"])).unwrap()
    }

    /// Runs the server as this test's own child, so that the test can kill it.
    pub fn serve(&self, args: &[&str]) {
        let mut server = self
            .command(env!("CARGO_BIN_EXE_conclave"))
            .arg("serve")
            .args(args)
            .stdout(Stdio::piped())
            .stderr(fs::File::create(self.path("server.log")).unwrap())
            .spawn()
            .unwrap();
        let mut line = String::new();
        BufReader::new(server.stdout.as_mut().unwrap()).read_line(&mut line).unwrap();
        self.server.replace(Some(server));
        assert_contains(&line, "serving at");
    }

    pub fn crash(&self) {
        let mut server = self.server.take().expect("the test did not start the server itself");
        server.kill().unwrap();
        server.wait().unwrap();
    }

    fn address(&self, field: &str) -> String {
        let private = self.repo.join(self.sh("git rev-parse --git-common-dir"));
        let address: Value = serde_json::from_slice(&fs::read(private.join("conclave/server.json")).unwrap()).unwrap();
        address[field].as_str().unwrap().into()
    }

    pub fn url(&self) -> String {
        self.address("url")
    }

    pub fn bearer(&self) -> String {
        format!("Bearer {}", self.address("token"))
    }

    /// A POST where there is a body, and else a GET.
    pub fn http(&self, path: &str, headers: &[(&str, &str)], body: Option<&str>) -> ureq::http::Response<String> {
        let agent: ureq::Agent =
            ureq::Agent::config_builder().http_status_as_error(false).max_redirects(0).proxy(None).build().into();
        let mut request =
            ureq::http::Request::builder().method(if body.is_some() { "POST" } else { "GET" }).uri(self.url() + path);
        for (name, value) in headers {
            request = request.header(*name, *value);
        }
        if body.is_some_and(|body| body.starts_with('{')) {
            request = request.header("content-type", "application/json");
        }
        agent
            .run(request.body(body.unwrap_or_default()).unwrap())
            .unwrap()
            .map(|mut body| body.read_to_string().unwrap_or_default())
    }

    pub fn get(&self, path: &str) -> String {
        self.http(path, &[("authorization", &self.bearer())], None).into_body()
    }

    pub fn act(&self, action: Value) -> ureq::http::Response<String> {
        self.http("/api/v1/actions", &[("authorization", &self.bearer())], Some(&action.to_string()))
    }

    pub fn snapshot(&self) -> Snapshot {
        serde_json::from_str(&self.get("/api/v1/snapshot")).unwrap()
    }

    /// Follows the live feed until `done` holds.
    #[track_caller]
    pub fn until(&self, done: impl Fn(&Snapshot) -> bool) -> Snapshot {
        let (mut snapshot, started) = (self.snapshot(), Instant::now());
        let url = format!("{}/api/v1/live?after={}", self.url().replace("http", "ws"), snapshot.seq);
        let mut request = url.into_client_request().unwrap();
        request.headers_mut().insert("authorization", self.bearer().parse().unwrap());
        let (mut socket, _) = tungstenite::connect(request).unwrap();
        while !done(&snapshot) {
            assert!(
                started.elapsed() < PATIENCE,
                "it never came to that:\n{}{}",
                self.run(&["status"]),
                self.run(&["board"])
            );
            snapshot.apply(serde_json::from_slice(&socket.read().unwrap().into_data()).unwrap());
        }
        snapshot
    }

    pub fn script(&self, lane: &str, script: &str) {
        // Renamed into place, since a running session may still be reading the last one.
        fs::write(self.path("stage/next"), format!("{VERBS}{script}\n")).unwrap();
        fs::rename(self.path("stage/next"), self.path("stage").join(lane)).unwrap();
    }

    /// With no number to move. Its Cardinals are builders, and each runs the script of the lane that it is in.
    pub fn for_building() -> Self {
        let world = Self::new();
        world.edit_config("[measure]\ncommand = \"bash bench.sh\"\npattern = 'score=(\\S+)'\n", "");
        world.edit_config("pause_between_s = 3600", "pause_between_s = 0");
        for builder in ["a", "b", "c"] {
            world.script(builder, &format!("bash {}/$CONCLAVE_NAME", world.path("stage").display()));
        }
        world
    }

    /// Returns the exit status of `conclave`, and all that it printed.
    pub fn exit(&self, args: &[&str]) -> (i32, String) {
        let Output { status, stdout, stderr } = self.try_run(args);
        (status.code().unwrap(), String::from_utf8([stdout, stderr].concat()).unwrap())
    }

    /// Starts a session of a lane, and returns its number.
    #[track_caller]
    pub fn begin(&self, lane: &str, script: &str) -> u32 {
        self.script(lane, script);
        let before = self.status()["cardinals"]
            .as_array()
            .unwrap()
            .iter()
            .find(|it| it["name"] == lane)
            .map(|it| it["sessions"].clone());
        self.run(&["start", lane]);
        before.and_then(|sessions| sessions.as_u64()).unwrap_or_default() as u32 + 1
    }

    /// Starts a session, and returns once it has posted "ready" to the board.
    #[track_caller]
    pub fn begin_until_ready(&self, lane: &str, before: &str, after: &str) {
        let ready = format!("ready {}", marker());
        self.begin(lane, &format!("{before}\nconclave board Claims '{ready}'\n{after}"));
        self.until(|it| it.posts.iter().any(|post| post.text == ready));
    }

    #[track_caller]
    pub fn ended(&self, lane: &str, number: u32) -> Lane {
        let has_ended = |lane: &Lane| lane.sessions() > number || lane.sessions() == number && lane.running().is_none();
        self.until(|it| it.lane(lane).is_some_and(has_ended)).lane(lane).unwrap().clone()
    }

    /// Runs one session of a lane, which must go well.
    #[track_caller]
    pub fn work(&self, lane: &str, script: &str) -> Lane {
        let ended = self.ended(lane, self.begin(lane, script));
        assert_eq!(ended.last_end().unwrap().outcome, Outcome::Finished, "{}", self.run(&["logs", lane, "-n", "20"]));
        ended
    }

    /// Runs one session that offers a win, and returns that win with its verdict.
    #[track_caller]
    pub fn win(&self, lane: &str, script: &str) -> Win {
        self.work(lane, script);
        self.settled().wins.into_iter().rfind(|win| win.lane == lane).unwrap()
    }

    #[track_caller]
    pub fn proved(&self, lane: &str, script: &str) -> Win {
        let win = self.win(lane, script);
        assert_eq!(win.state, WinState::Proved, "{:?}", win.reason);
        win
    }

    /// Waits until the engine has seen the base as it is, and has nothing left to check or merge.
    #[track_caller]
    pub fn settled(&self) -> Snapshot {
        let base = |it: &Snapshot| self.sh(&format!("git rev-parse refs/heads/{}", it.run.base_branch));
        self.until(|it| {
            let is_busy = |win: &Win| win.state.is_open() && !win.awaits_ruling();
            it.is_green() && !it.wins.iter().any(is_busy) && it.run.base.commit.0 == base(it)
        })
    }

    /// The brief of a lane's next session.
    pub fn next_brief(&self, lane: &str) -> String {
        self.work(lane, "true");
        self.run(&["logs", lane, "-n", "1000"])
    }

    /// The score of a commit in the user's repository.
    pub fn score(&self, commit: &str) -> u32 {
        self.sh(&format!("git grep -h '^cost' {commit} -- src | awk '{{ sum += $2 }} END {{ print sum }}'"))
            .parse()
            .unwrap_or(0)
    }

    /// For what shows in no event: branches, processes and files.
    #[track_caller]
    pub fn eventually(&self, holds: impl Fn() -> bool) {
        poll(Duration::from_secs(10), holds);
    }

    /// For what takes Slurm or a timeout to come about.
    #[track_caller]
    pub fn patiently(&self, holds: impl Fn() -> bool) {
        poll(PATIENCE, holds);
    }

    pub fn holds(&self, script: &str) -> bool {
        self.command("/bin/bash").args(["-c", script]).output().unwrap().status.success()
    }
}

impl Drop for World {
    fn drop(&mut self) {
        self.try_run(&["shutdown"]);
        self.server.take().map(|mut server| server.kill().and_then(|()| server.wait()));
    }
}

#[track_caller]
fn poll(limit: Duration, holds: impl Fn() -> bool) {
    let started = Instant::now();
    while !holds() {
        assert!(started.elapsed() < limit, "it did not come to that in {limit:?}");
        std::thread::sleep(limit / 500);
    }
}

#[track_caller]
fn succeeded(output: Output) -> String {
    let stdout = String::from_utf8_lossy(&output.stdout);
    assert!(output.status.success(), "{}\n{stdout}", String::from_utf8_lossy(&output.stderr));
    stdout.trim_end().into()
}

#[track_caller]
pub fn assert_contains(text: &str, part: &str) {
    assert!(text.contains(part), "`{part}` is not in:\n{text}");
}

#[track_caller]
pub fn assert_lacks(text: &str, part: &str) {
    assert!(!text.contains(part), "`{part}` is in:\n{text}");
}

pub fn values(win: &Win) -> (f64, f64) {
    win.proof.comparison.as_ref().map(|it| (it.before, it.after)).unwrap()
}

pub fn reason(win: &Win) -> &str {
    win.reason.as_deref().unwrap_or_default()
}
