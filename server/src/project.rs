//! Where a repository's config and Conclave's private state are.

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, anyhow, bail, ensure};
use conclave_engine::config::{self, CONFIG_FILE, Config};

use crate::git::Git;

/// A missing or bad conclave.toml.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct BadConfig(pub String);

#[derive(Clone, Debug)]
pub struct Project {
    /// The top of the user's checkout, which holds conclave.toml.
    pub root: PathBuf,
    pub git_dir: PathBuf,
    /// Inside git's own folder, where `git clean` does not reach.
    pub private: PathBuf,
}

impl Project {
    /// The project that `$CONCLAVE_ROOT` names, or else the one that the working folder is in.
    pub async fn find() -> Result<Option<Self>> {
        match Self::find_root()? {
            Some(root) => Self::at(&root).await.map(Some),
            None => Ok(None),
        }
    }

    pub fn find_root() -> Result<Option<PathBuf>> {
        let here = env::current_dir().context("the working folder no longer exists")?;
        let named = env::var_os("CONCLAVE_ROOT").map(PathBuf::from);
        Ok(named
            .iter()
            .map(PathBuf::as_path)
            .chain(here.ancestors())
            .find(|it| it.join(CONFIG_FILE).exists())
            .map(Into::into))
    }

    pub async fn require() -> Result<Self> {
        let missing =
            || BadConfig(format!("There is no {CONFIG_FILE} here or in a folder above. Run `conclave init`."));
        Ok(Self::find().await?.ok_or_else(missing)?)
    }

    async fn at(root: &Path) -> Result<Self> {
        let project = Self::containing(root).await?;
        if project.root != root.canonicalize()? {
            let (root, top) = (root.display(), project.root.display());
            bail!(BadConfig(format!("{CONFIG_FILE} is in {root}. Move it to the top of the repository, {top}.")));
        }
        Ok(project)
    }

    /// The repository that a folder is in, whether or not it has a conclave.toml yet.
    pub async fn containing(folder: &Path) -> Result<Self> {
        ensure!(folder.is_dir(), "There is no folder {}.", folder.display());
        let paths =
            Git::at(folder).args(["rev-parse", "--path-format=absolute", "--show-toplevel", "--git-common-dir"]);
        let paths = paths.text().await.map_err(|error| {
            anyhow!(
                "{} is not a git checkout. Run `git init` there, and commit your files. ({error})",
                folder.display()
            )
        })?;
        let (root, git_dir) = paths.split_once('\n').context("git did not name the repository's folders")?;
        Ok(Self { root: root.into(), git_dir: git_dir.into(), private: Path::new(git_dir).join("conclave") })
    }

    /// For what only reads, in a folder that git does not know.
    pub fn outside_git(root: PathBuf) -> Self {
        Self { git_dir: root.join(".git"), private: root.join(".git/conclave"), root }
    }

    pub fn config_path(&self) -> PathBuf {
        self.root.join(CONFIG_FILE)
    }

    pub fn config_text(&self) -> Result<String, BadConfig> {
        let path = self.config_path();
        let bad = |cause: String| BadConfig(format!("{}: {cause}", path.display()));
        if fs::metadata(&path).is_ok_and(|file| file.len() > config::MAX_BYTES as u64) {
            return Err(bad(format!("it is larger than the limit of {} MB", config::MAX_BYTES >> 20)));
        }
        fs::read_to_string(&path).map_err(|error| match error.kind() {
            std::io::ErrorKind::InvalidData => bad("it is not UTF-8 text. Save it again as UTF-8.".into()),
            _ => bad(error.to_string()),
        })
    }

    pub fn config(&self) -> Result<Config, BadConfig> {
        config::parse(&self.config_text()?)
            .map_err(|error| BadConfig(format!("{}:{error}", self.config_path().display())))
    }

    /// The data that only the engine's runs may see.
    pub fn hidden(&self, config: &Config) -> Option<PathBuf> {
        let path = self.root.join(expand_home(config.verify.hidden.as_ref()?));
        Some(path.canonicalize().unwrap_or(path))
    }

    pub fn folder_name(&self) -> String {
        self.root.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    /// `.conclave/`, for what people read. Git is told to ignore it, without a change to the user's own rules.
    pub fn visible_folder(&self) -> Result<PathBuf> {
        let folder = self.root.join(".conclave");
        fs::create_dir_all(&folder)?;
        if !folder.join(".gitignore").exists() {
            fs::write(folder.join(".gitignore"), "*\n")?;
        }
        Ok(folder)
    }

    pub fn transcript_path(&self, session: conclave_protocol::SessionId) -> PathBuf {
        self.private.join("transcripts").join(format!("{session}.jsonl"))
    }
}

/// Where Conclave keeps what belongs to no repository: the chooser's login, and demos.
pub fn user_folder() -> Result<PathBuf> {
    let state =
        env::var_os("XDG_STATE_HOME").map(PathBuf::from).or_else(|| Some(env::home_dir()?.join(".local/state")));
    Ok(state.context("HOME is not set")?.join("conclave"))
}

/// A path as a person types it, which may start with `~`.
pub fn expand_home(path: &str) -> PathBuf {
    match Path::new(path).strip_prefix("~").ok().zip(env::home_dir()) {
        Some((rest, home)) => home.join(rest),
        None => path.into(),
    }
}
