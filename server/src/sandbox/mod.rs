//! The one launcher. Every session, setup, gate, measurement and git command in a lane starts here, and sees only
//! what is listed.

mod bridge;
mod bubblewrap;
mod process;
mod steps;
mod toolchains;
pub mod warden;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;
use std::{env, fs};

use anyhow::{Result, bail};
use conclave_engine::config::{Config, SandboxKind};
use conclave_protocol::Confinement;

pub use self::bridge::{Bridge, bridge};
pub use self::process::{Confined, Ending, Ran, exit_code};
use self::toolchains::Toolchains;
use crate::git::{Identity, Mirror};
use crate::project::{Project, expand_home};

/// Where a sandbox finds what the engine gives it. Without a mount namespace, `$CONCLAVE_GIVEN` names the place, and
/// an argument or variable that starts with this path is changed to start with that.
pub const GIVEN: &str = "/conclave";
/// Never part of a win, whatever the repository's own rules say.
const ALWAYS_IGNORED: &str = "__pycache__/\nnode_modules/\n/.venv\n/venv\n*.untracked\n.aider*\n";
const CACHE_VARIABLES: [(&str, &str); 4] =
    [("XDG_CACHE_HOME", "xdg"), ("CARGO_HOME", "cargo"), ("npm_config_cache", "npm"), ("GOPATH", "go")];
const GPU_DEVICES: [&str; 4] = ["nvidia", "dri", "kfd", "dxg"];
const PROBE_LIMIT: Duration = Duration::from_secs(60);

pub struct Sandbox {
    project: Project,
    mirror: PathBuf,
    identity: Identity,
    program: PathBuf,
    toolchains: Toolchains,
    /// With the folder that holds its places.
    confinement: Mutex<(Confinement, PathBuf)>,
    /// The engine's port, and the folder of the socket by which a sandbox with no network reaches it.
    engine: (u16, PathBuf),
}

/// A folder that a sandbox may write: a checkout, and the caches of the tools that work on it.
#[derive(Clone, Debug)]
pub struct Place(pub PathBuf);

impl Place {
    pub fn checkout(&self) -> PathBuf {
        self.0.join("checkout")
    }

    pub fn cache(&self) -> PathBuf {
        self.0.join("cache")
    }

    pub fn create(&self) -> Result<()> {
        [self.checkout(), self.cache()].iter().try_for_each(fs::create_dir_all)?;
        Ok(())
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Network {
    #[default]
    None,
    /// Only the engine and its gateway.
    Engine,
    Full,
}

/// What to run, and what it gets beyond the system, the toolchains and its place.
#[derive(Default)]
pub struct Launch {
    pub argv: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// Read-only, as pairs of the path outside and the path inside.
    pub mounts: Vec<(PathBuf, PathBuf)>,
    pub writable: Vec<PathBuf>,
    pub network: Network,
    pub read_only: bool,
    /// Whether the repository's own virtualenv is put in the checkout.
    pub virtualenv: bool,
}

impl Launch {
    /// A command of the Pope's or of an agent's, with what conclave.toml lets in.
    pub fn configured(config: &Config, argv: Vec<String>) -> Self {
        let passed = config.sandbox.env.iter().filter_map(|name| Some((name.clone(), env::var(name).ok()?)));
        let commands = config.checks().chain(&config.verify.setup);
        let words = commands.filter_map(|command| shlex::split(command)).flatten().chain(argv.iter().cloned());
        let chosen = config.sandbox.read.iter().map(|path| expand_home(path));
        let paths = words.flat_map(|word| toolchains::named_program(&word)).chain(chosen);
        let mounts = paths.map(|path| (path.clone(), path)).collect();
        let makes_its_own = |setup: &String| ["venv", "uv ", "poetry "].iter().any(|word| setup.contains(word));
        Self {
            argv,
            env: passed.collect(),
            mounts,
            writable: config.sandbox.write.iter().map(|path| expand_home(path)).collect(),
            network: if config.sandbox.network { Network::Full } else { Network::None },
            read_only: false,
            virtualenv: !config.verify.setup.as_ref().is_some_and(makes_its_own),
        }
    }
}

impl Sandbox {
    pub fn new(
        project: &Project,
        mirror: &Mirror,
        identity: Identity,
        ignore_rules: &str,
        engine: (u16, PathBuf),
    ) -> Result<Self> {
        fs::write(project.private.join("exclude"), format!("{ALWAYS_IGNORED}{ignore_rules}\n"))?;
        Ok(Self {
            project: project.clone(),
            mirror: mirror.path().to_owned(),
            identity,
            program: env::current_exe()?,
            toolchains: Toolchains::find(&project.root),
            confinement: Mutex::default(),
            engine,
        })
    }

    /// The path of the home folder inside.
    pub fn home(&self) -> &Path {
        &self.toolchains.home
    }

    /// Whether a session would find this program.
    pub fn finds(&self, program: &str) -> bool {
        which::which_in(program, Some(self.toolchains.search_path(&self.project.root)), &self.project.root).is_ok()
    }

    /// Whether every sandbox can read a path, or something inside it.
    pub fn exposes(&self, config: &Config, path: &Path) -> bool {
        let Launch { mounts, writable, .. } = Launch::configured(config, Vec::new());
        let mut open = self.toolchains.visible.iter().chain(mounts.iter().map(|(outside, _)| outside)).chain(&writable);
        open.any(|open| path.starts_with(open) || open.starts_with(path))
    }

    pub fn confinement(&self) -> Confinement {
        self.confinement.lock().unwrap_or_else(PoisonError::into_inner).0
    }

    /// The folder for lanes' clones and for builds.
    pub fn places(&self) -> PathBuf {
        self.confinement.lock().unwrap_or_else(PoisonError::into_inner).1.clone()
    }

    pub fn adopt(&self, confinement: Confinement) -> Result<()> {
        let private = &self.project.private;
        let places = if confinement == Confinement::Bubblewrap { private.clone() } else { warden::places(private)? };
        *self.confinement.lock().unwrap_or_else(PoisonError::into_inner) = (confinement, places);
        Ok(())
    }

    /// The first that the config allows and that starts with the real command line, since a machine can have
    /// bubblewrap and still forbid it.
    pub async fn choose(&self, kind: SandboxKind) -> Result<Confinement> {
        let allowed: &[_] = match kind {
            SandboxKind::Auto if cfg!(target_os = "macos") => &[Confinement::Seatbelt],
            SandboxKind::Auto => &[Confinement::Bubblewrap, Confinement::Landlock],
            SandboxKind::Bubblewrap => &[Confinement::Bubblewrap],
            SandboxKind::Landlock => &[Confinement::Landlock],
            SandboxKind::None => &[Confinement::None],
        };
        let place = Place(self.project.private.join("probe"));
        place.create()?;
        let mut causes = String::new();
        for confinement in allowed {
            let probe = async {
                let child =
                    self.spawn_under(*confinement, &place, Launch { argv: vec!["true".into()], ..Launch::default() })?;
                process::finish(child, PROBE_LIMIT, 4096).await
            };
            match probe.await {
                Ok(Ran { ending: Ending::Exited(0), .. }) => return Ok(*confinement),
                Ok(ran) => causes += &format!("\n  {}: {}", confinement.name(), ran.stderr.trim()),
                Err(error) => causes += &format!("\n  {}: {error:#}", confinement.name()),
            }
        }
        bail!(
            "No sandbox can start, and Conclave runs nothing without one.{causes}\nInstall the package `bubblewrap`. It needs \
             unprivileged user namespaces: on Ubuntu 24.04, install `apparmor-profiles` and load its `bwrap-userns-restrict` \
             profile. On a machine that is itself a sandbox, set kind = \"none\" under [sandbox]."
        )
    }

    /// The process and all that it starts end when the child is killed or dropped, or when the server dies.
    ///
    /// The kernel ties that to the spawning thread. Tokio's async threads last as long as the server, which
    /// its blocking ones do not, so this is async although it never waits.
    pub async fn spawn(&self, place: &Place, launch: Launch) -> Result<Confined> {
        self.spawn_under(self.confinement(), place, launch)
    }

    fn spawn_under(&self, confinement: Confinement, place: &Place, mut launch: Launch) -> Result<Confined> {
        let Project { git_dir, private, .. } = &self.project;
        let given = [
            (self.program.clone(), "bin/conclave"),
            (self.mirror.join("objects"), "objects"),
            (self.mirror.join("shallow"), "shallow"),
            (git_dir.join("lfs/objects"), "lfs/objects"),
            (private.join("exclude"), "exclude"),
        ];
        launch.mounts.extend(given.map(|(outside, name)| (outside, Path::new(GIVEN).join(name))));
        let mut environment = self.environment();
        environment.extend(std::mem::take(&mut launch.env).into_iter().map(|(name, value)| (name, value.into())));
        let mut command = match confinement {
            Confinement::Bubblewrap => self.bubblewrap(place, &launch)?,
            _ => self.warden(confinement, place, &launch, &mut environment)?,
        };
        // Through the environment, since a command line shows to every user.
        command.env_clear().envs(environment);
        let child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0).spawn()?;
        Ok(Confined { child, leads_a_group: confinement == Confinement::Bubblewrap })
    }

    fn environment(&self) -> BTreeMap<String, OsString> {
        let mut variables = self.toolchains.environment(&self.project.root);
        variables.extend(CACHE_VARIABLES.map(|(name, folder)| (name.into(), format!("{GIVEN}/cache/{folder}").into())));
        let Identity { name, email } = &self.identity;
        let git =
            [("COUNT", "2"), ("KEY_0", "user.name"), ("VALUE_0", name), ("KEY_1", "user.email"), ("VALUE_1", email)];
        variables.extend(git.map(|(suffix, value)| (format!("GIT_CONFIG_{suffix}"), value.into())));
        variables.insert("CONCLAVE_ROOT".into(), self.project.root.clone().into());
        variables.insert("CONCLAVE_GIVEN".into(), GIVEN.into());
        variables
    }
}

fn gpus() -> impl Iterator<Item = PathBuf> {
    let devices = fs::read_dir("/dev").into_iter().flatten().flatten();
    devices
        .filter(|it| GPU_DEVICES.iter().any(|start| it.file_name().to_string_lossy().starts_with(start)))
        .map(|it| it.path())
}
