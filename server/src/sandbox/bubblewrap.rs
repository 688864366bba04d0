//! The usual sandbox: namespaces of its own for files, processes and, where it is cut, the network.

use std::path::Path;

use anyhow::{Context, Result};
use tokio::process::Command;

use super::{GIVEN, Launch, Network, Place, Sandbox, gpus, toolchains};
use crate::project::Project;

/// The sandbox's process 1. `--die-with-parent` misses a server that dies as the sandbox starts, so nothing runs until
/// the server has answered a knock. Bubblewrap's own process 1 would tie its life to the server's only after that.
const KNOCK: &str = r#"echo && read -r _ && "$@"; exit $?"#;

impl Sandbox {
    /// Later mounts cover earlier ones, so the order is from the widest to the most private.
    pub(super) fn bubblewrap(&self, place: &Place, launch: &Launch) -> Result<Command> {
        let Project { root, git_dir, .. } = &self.project;
        let mut command = Command::new(which::which("bwrap").ok().context("it is not installed")?);
        command
            .args("--unshare-all --unshare-user --cap-drop ALL --die-with-parent --new-session --as-pid-1".split(' '));
        command.args((launch.network == Network::Full).then_some("--share-net"));
        command
            .args("--proc /proc --dev /dev --tmpfs /tmp --tmpfs /var/tmp --tmpfs".split(' '))
            .arg(&self.toolchains.home);
        let mut mount = |flag: &str, outside: &Path, inside: &Path| {
            command.arg(flag).args([outside, inside]);
        };

        gpus().for_each(|device| mount("--dev-bind-try", &device, &device));
        let visible = self.toolchains.visible.iter().map(|path| (path, path));
        let all = visible.chain(launch.mounts.iter().map(|(outside, inside)| (outside, inside)));
        all.filter(|(_, inside)| !inside.starts_with(root))
            .for_each(|(outside, inside)| mount("--ro-bind-try", outside, inside));
        launch.writable.iter().for_each(|path| mount("--bind", path, path));
        // At the repository's own path, so that editable installs and absolute paths find the code under test.
        mount(if launch.read_only { "--ro-bind" } else { "--bind" }, &place.checkout(), root);
        for name in toolchains::virtualenvs(root).filter(|_| launch.virtualenv && !launch.read_only) {
            // Bubblewrap would follow a link that the agent left in its place.
            if place.checkout().join(name).symlink_metadata().map_or(true, |there| there.is_dir()) {
                mount("--ro-bind", &root.join(name), &root.join(name));
            }
        }
        mount("--bind", &place.cache(), &Path::new(GIVEN).join("cache"));
        if launch.network == Network::Engine {
            mount("--ro-bind", &self.engine.1, &Path::new(GIVEN).join("engine"));
        }
        if !git_dir.starts_with(root) {
            command.arg("--tmpfs").arg(git_dir);
        }
        command.arg("--chdir").arg(root).args(["--remount-ro", "/", "--", "/bin/sh", "-c", KNOCK, "sh"]);
        if launch.network == Network::Engine {
            command.args(["conclave", "bridge", &self.engine.0.to_string(), "--"]);
        }
        command.args(&launch.argv);
        Ok(command)
    }
}
