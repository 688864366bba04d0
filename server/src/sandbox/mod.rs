//! The one launcher. Every session, setup, gate, measurement and git command in a lane starts here, and sees only
//! what is listed.

mod bridge;
mod bubblewrap;
mod place;
mod process;
mod running;
mod salvage;
mod steps;
mod toolchains;
pub mod warden;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};
use std::{env, fs};

use anyhow::{Result, bail};
use conclave_engine::config::{Config, SandboxKind};
use conclave_protocol::Confinement;
use serde::{Deserialize, Serialize};

pub use self::bridge::{Bridge, bridge};
pub use self::place::{Chore, Place, remove};
use self::process::Confined;
pub use self::process::{Ending, Ran, exit_code};
pub use self::running::{Heard, Running, Teller};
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

pub struct Sandbox {
    project: Project,
    mirror: Mirror,
    identity: Identity,
    program: PathBuf,
    toolchains: Toolchains,
    /// With the folder that holds its places.
    confinement: Mutex<(Confinement, PathBuf)>,
    /// The engine's port, and the folder of the socket by which a sandbox with no network reaches it.
    engine: (u16, PathBuf),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum Network {
    #[default]
    None,
    /// Only the engine and its gateway.
    Engine,
    Full,
}

/// What to run, and what it gets beyond the system, the toolchains and its place.
/// Its paths are looked up on the machine that it runs on, where they may start with `~`.
#[derive(Default, Serialize, Deserialize)]
pub struct Launch {
    pub argv: Vec<String>,
    pub env: BTreeMap<String, String>,
    /// Read-only, as pairs of the path outside, from the repository's root, and the path inside.
    pub mounts: Vec<(PathBuf, PathBuf)>,
    pub readable: Vec<PathBuf>,
    pub writable: Vec<PathBuf>,
    /// Any of these that is the path of a program is let in, with its toolchain.
    pub words: Vec<String>,
    /// Read-only, each after its path from the home folder.
    pub files: Vec<(PathBuf, String)>,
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
        let words = words.filter(|word| word.starts_with('/')).collect();
        let makes_its_own = |setup: &String| ["venv", "uv ", "poetry "].iter().any(|word| setup.contains(word));
        Self {
            argv,
            env: passed.collect(),
            words,
            readable: config.sandbox.read.iter().map(Into::into).collect(),
            writable: config.sandbox.write.iter().map(Into::into).collect(),
            network: if config.sandbox.network { Network::Full } else { Network::None },
            virtualenv: !config.verify.setup.as_ref().is_some_and(makes_its_own),
            ..Self::default()
        }
    }

    /// Afterwards `mounts` has all that is read-only.
    fn look_up(&mut self, root: &Path) {
        let whole = |path: &PathBuf| root.join(expand_home(&path.to_string_lossy()));
        let programs = self.words.iter().flat_map(|word| toolchains::named_program(word));
        let own = self.mounts.iter().map(|(outside, inside)| (whole(outside), inside.clone()));
        self.mounts =
            programs.chain(self.readable.iter().map(whole)).map(|path| (path.clone(), path)).chain(own).collect();
        self.writable = self.writable.iter().map(whole).filter(|path| path.exists()).collect();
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
            mirror: mirror.clone(),
            identity,
            program: env::current_exe()?,
            toolchains: Toolchains::find(&project.root),
            confinement: Mutex::default(),
            engine,
        })
    }

    /// Whether a session would find this program.
    pub fn finds(&self, program: &str) -> bool {
        which::which_in(program, Some(self.toolchains.search_path(&self.project.root)), &self.project.root).is_ok()
    }

    /// Whether every sandbox can read a path, or something inside it.
    pub fn exposes(&self, config: &Config, path: &Path) -> bool {
        let mut launch = Launch::configured(config, Vec::new());
        launch.look_up(&self.project.root);
        let Launch { mounts, writable, .. } = launch;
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
        let place = Place::here(self.project.private.join("probe"));
        let mut causes = String::new();
        for confinement in allowed {
            let probe = async {
                let launch = Launch { argv: vec!["true".into()], ..Launch::default() };
                process::finish(self.spawn_under(*confinement, &place, launch).await?, process::START_LIMIT, 4096).await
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
    /// its blocking ones do not.
    async fn spawn(&self, place: &Place, launch: Launch) -> Result<Confined> {
        self.spawn_under(self.confinement(), place, launch).await
    }

    async fn spawn_under(&self, confinement: Confinement, place: &Place, mut launch: Launch) -> Result<Confined> {
        let Project { git_dir, private, .. } = &self.project;
        [place.checkout(), place.cache()].iter().try_for_each(fs::create_dir_all)?;
        launch.look_up(&self.project.root);
        for (index, (inside, content)) in launch.files.iter().enumerate() {
            let outside = place.path.join(format!("given-{index}"));
            fs::write(&outside, content)?;
            launch.mounts.push((outside, self.toolchains.home.join(inside)));
        }
        let given = [
            (self.program.clone(), "bin/conclave"),
            (self.mirror.path().join("objects"), "objects"),
            (self.mirror.path().join("shallow"), "shallow"),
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
        Confined::start(command.env_clear().envs(environment), confinement == Confinement::Bubblewrap).await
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
