//! The sandboxes that have no namespaces: Landlock, Seatbelt, and none at all. Files keep their own paths, and
//! a process of Conclave's, the warden, ends what a command leaves behind.

#[cfg(target_os = "linux")]
mod landlock;
mod seatbelt;
mod stages;

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use conclave_protocol::Confinement;
use serde::{Deserialize, Serialize};
use tokio::process::Command;

pub use self::stages::{Args, adopt_orphans, end_children, run};
use super::{GIVEN, Launch, Network, Place, Sandbox, gpus, toolchains};

/// Not `pts` or `shm`: with no namespace, those hold the user's own terminals and whatever an earlier run left.
const DEVICES: [&str; 5] = ["null", "zero", "full", "random", "urandom"];

/// All that a confined command may touch.
#[derive(Serialize, Deserialize)]
struct Policy {
    confinement: Confinement,
    read: Vec<PathBuf>,
    write: Vec<PathBuf>,
    /// The only TCP ports that it may connect to, where the network is cut.
    ports: Option<Vec<u16>>,
}

/// Tools look in the folders above a checkout for workspaces, packages and settings. With no mount to hide those, a
/// checkout must be in neither the repository nor the home folder.
pub(super) fn places(private: &Path) -> Result<PathBuf> {
    let pointer = private.join("places");
    let is_ours =
        |folder: &PathBuf| folder.symlink_metadata().is_ok_and(|it| it.uid() == rustix::process::geteuid().as_raw());
    if let Some(folder) = fs::read_link(&pointer).ok().filter(is_ours) {
        return Ok(folder);
    }
    let temporary = std::env::var_os("TMPDIR").unwrap_or("/var/tmp".into());
    let folder = tempfile::Builder::new()
        .prefix("conclave-")
        .permissions(Permissions::from_mode(0o700))
        .tempdir_in(temporary)?
        .keep();
    fs::remove_file(&pointer).ok();
    symlink(&folder, pointer)?;
    Ok(folder)
}

impl Sandbox {
    pub(super) fn warden(
        &self,
        confinement: Confinement,
        place: &Place,
        launch: &Launch,
        environment: &mut BTreeMap<String, OsString>,
    ) -> Result<Command> {
        let (root, real_home) = (&self.project.root, &self.toolchains.home);
        // Folders of their own for each launch, as several can run in one place. The links only ever lead here.
        let (given, own) =
            (place.path.join("given"), place.path.join(format!("own-{}", &crate::token::new_token()[..8])));
        let (home, temporary) = (own.join("home"), own.join("tmp"));
        [&home, &temporary].into_iter().try_for_each(fs::create_dir_all)?;
        let link = |target: &Path, at: PathBuf| -> Result<()> {
            at.parent().map(fs::create_dir_all).transpose()?;
            if fs::read_link(&at).ok().as_deref() != Some(target) {
                fs::remove_file(&at).ok();
                symlink(target, at)?;
            }
            Ok(())
        };
        link(&place.cache(), given.join("cache"))?;
        let mut read = self.toolchains.visible.clone();
        for (outside, inside) in &launch.mounts {
            match (inside.strip_prefix(GIVEN), inside.strip_prefix(real_home)) {
                (Ok(name), _) => link(outside, given.join(name))?,
                (_, Ok(name)) if inside != outside => link(outside, home.join(name))?,
                _ => {}
            }
            read.push(outside.clone());
        }
        // Toolchains are looked for in the home folder, under their usual names.
        for (path, name) in
            self.toolchains.visible.iter().filter_map(|path| Some((path, path.strip_prefix(real_home).ok()?)))
        {
            link(path, home.join(name))?;
        }
        read.extend(toolchains::virtualenvs(root).map(|name| root.join(name)).chain([
            given.clone(),
            place.checkout(),
            "/proc".into(),
        ]));
        let opens_state = read
            .iter()
            .chain(&launch.writable)
            .find(|path| self.project.private.starts_with(path) || place.path.starts_with(path));
        ensure!(
            confinement == Confinement::None || opens_state.is_none(),
            "it cannot hide Conclave's state inside {}, which must be readable",
            opens_state.map_or(root, |path| path).display()
        );
        let mut write = vec![place.cache(), own.clone()];
        write.extend((!launch.read_only).then(|| place.checkout()).into_iter().chain(launch.writable.clone()));
        write.extend(DEVICES.iter().map(|name| Path::new("/dev").join(name)).chain(gpus()));
        let ports = match launch.network {
            Network::Full => None,
            Network::Engine => Some(vec![self.engine.0]),
            Network::None => Some(
                environment.get("CONCLAVE_PORT").and_then(|port| port.to_str()?.parse().ok()).into_iter().collect(),
            ),
        };

        let moved = |text: &std::ffi::OsStr| match text.to_str().and_then(|text| text.strip_prefix(GIVEN)) {
            Some(rest) if rest.is_empty() || rest.starts_with('/') => format!("{}{rest}", given.display()).into(),
            _ => text.to_owned(),
        };
        environment.values_mut().for_each(|value| *value = moved(value));
        let places = [
            ("HOME", home),
            ("TMPDIR", temporary.clone()),
            ("CLAUDE_CODE_TMPDIR", temporary),
            ("CONCLAVE_ROOT", place.checkout()),
        ];
        environment.extend(places.map(|(name, path)| (name.into(), path.into())));

        let policy = serde_json::to_string(&Policy { confinement, read, write, ports })?;
        let mut command = Command::new(&self.program);
        command
            .args(["warden", "handle", "--parent", &std::process::id().to_string(), "--policy", &policy, "--own"])
            .arg(own);
        command.arg("--").args(launch.argv.iter().map(|arg| moved(arg.as_ref()))).current_dir(place.checkout());
        Ok(command)
    }
}
