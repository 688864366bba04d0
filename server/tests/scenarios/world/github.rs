//! A bare remote, and the real `gh` pointed at end2end/github_server.py.

use std::fs;
use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Child, Stdio};

use serde_json::Value;

use super::{World, tools};

pub struct GitHub {
    pub folder: PathBuf,
    server: Child,
}

impl GitHub {
    /// Also has the run deliver by pull request.
    pub fn start(world: &World) -> Self {
        let (folder, remote) = (world.path("github"), world.path("remote.git"));
        fs::create_dir(&folder).unwrap();
        fs::write(folder.join("config.yml"), format!("version: 1\nhttp_unix_socket: {}/socket\n", folder.display()))
            .unwrap();
        fs::write(folder.join("remarks.json"), "{}").unwrap();
        let (gh, config) = (tools().join("gh/bin/gh"), folder.display());
        world.install(
            "gh",
            // gh reads the address that it is given, once that looks like one of GitHub's.
            &format!(
                "GH_CONFIG_DIR={config} GH_TOKEN=dummy GH_REPO=${{GH_REPO/*\\//git@github.com:pope/}} exec {} \"$@\"",
                gh.display()
            ),
        );
        world.sh(&format!(
            "git init -q --bare {0}; git remote add origin {0}; git push -qu origin main",
            remote.display()
        ));
        world.set("delivery", "via = 'pr'\npoll_s = 0.5");
        let mut command = world.command("/usr/bin/python3");
        command.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/../end2end/github_server.py")).args([&folder, &remote]);
        let mut server = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        BufReader::new(server.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Self { folder, server }
    }

    pub fn pulls(&self) -> Vec<Value> {
        serde_json::from_slice(&fs::read(self.folder.join("pulls.json")).unwrap_or("[]".into())).unwrap()
    }

    pub fn remark(&self, remarks: Value) {
        fs::write(self.folder.join("new.json"), remarks.to_string()).unwrap();
        fs::rename(self.folder.join("new.json"), self.folder.join("remarks.json")).unwrap();
    }
}

impl Drop for GitHub {
    fn drop(&mut self) {
        self.server.kill().and_then(|()| self.server.wait()).unwrap();
    }
}
