//! SQLite. Only the engine's writer stores state; any task may read.

mod ledger;
mod read;
mod settings;

use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use conclave_engine::{Call, Changes, State};
use conclave_protocol::{Event, Section, Snapshot, Task};
use sqlx::SqlitePool;
use sqlx::sqlite::{SqliteConnectOptions, SqliteJournalMode, SqlitePoolOptions, SqliteSynchronous};
use sqlx::types::Json;

pub use self::settings::{LOGIN_DAYS, Setting};

pub const FILE: &str = "conclave.db";

static MIGRATIONS: sqlx::migrate::Migrator = sqlx::migrate!("../migrations");

/// Adds what to do about an error of SQLite's.
pub fn explain(error: anyhow::Error) -> anyhow::Error {
    let code = error
        .chain()
        .find_map(|cause| cause.downcast_ref::<sqlx::Error>()?.as_database_error()?.code()?.parse::<u32>().ok());
    match code.map(|code| code & 0xff) {
        Some(5 | 6) => error.context("another program has it locked; close that"),
        Some(10 | 13) => error.context("the disk is full or failing; make room, and the run goes on"),
        Some(11 | 26) => error
            .context("it is damaged, and has been left as it is; `conclave restore FOLDER` puts a backup in its place"),
        _ => error,
    }
}

#[derive(Clone)]
pub struct Store {
    writer: SqlitePool,
    readers: SqlitePool,
    last_snapshot: Arc<tokio::sync::Mutex<Snapshot>>,
}

impl Store {
    pub async fn open(folder: &Path) -> Result<Self> {
        let path = folder.join(FILE);
        let options = SqliteConnectOptions::new()
            .filename(&path)
            .create_if_missing(true)
            .journal_mode(SqliteJournalMode::Wal)
            .synchronous(SqliteSynchronous::Full);
        let pool = |size| SqlitePoolOptions::new().max_connections(size).test_before_acquire(false);
        let opened = async {
            let writer = pool(1).connect_with(options.clone()).await?;
            let version = sqlx::query_scalar("SELECT max(version) FROM _sqlx_migrations").fetch_one(&writer).await;
            let (version, known): (i64, _) = (version.unwrap_or(0), MIGRATIONS.iter().map(|it| it.version).max());
            ensure!(
                Some(version) <= known,
                "a newer Conclave has written it, in format {version}. Install that version"
            );
            MIGRATIONS.run(&writer).await?;
            Ok(writer)
        };
        let writer =
            opened.await.map_err(explain).with_context(|| format!("cannot open the database {}", path.display()))?;
        Ok(Self { writer, readers: pool(4).connect_lazy_with(options.read_only(true)), last_snapshot: Arc::default() })
    }

    /// For reading while no server runs. Where none ever has, it is empty, and nothing is created.
    pub async fn read(folder: &Path) -> Result<Self> {
        if folder.join(FILE).exists() {
            return Self::open(folder).await;
        }
        let pool = SqlitePoolOptions::new().max_connections(1).connect("sqlite::memory:").await?;
        MIGRATIONS.run(&pool).await?;
        Ok(Self { writer: pool.clone(), readers: pool, last_snapshot: Arc::default() })
    }

    /// A whole copy of one moment, while others go on writing.
    pub async fn copy_to(&self, folder: &Path) -> Result<()> {
        let copy = sqlx::query("VACUUM INTO ?").bind(folder.join(FILE).to_string_lossy().into_owned());
        Ok(copy.execute(&self.writer).await.map(drop)?)
    }

    pub async fn require_sound(&self) -> Result<()> {
        let found: String = sqlx::query_scalar("PRAGMA quick_check(1)").fetch_one(&self.writer).await?;
        ensure!(found == "ok", "its database is damaged: {found}");
        self.load().await.map(drop)
    }

    pub async fn close(self) {
        self.readers.close().await;
        self.writer.close().await;
    }

    /// The state as the last server left it, and the number of its last event.
    pub async fn load(&self) -> Result<(State, i64)> {
        let snapshot = self.snapshot().await?;
        let ids: Option<Json<_>> = sqlx::query_scalar("SELECT body FROM ids").fetch_optional(&self.readers).await?;
        let calls: Vec<Json<Call>> =
            sqlx::query_scalar("SELECT body FROM calls WHERE open").fetch_all(&self.readers).await?;
        let state = State {
            ids: ids.map(|ids| ids.0).unwrap_or_default(),
            config: Arc::new(self.config(snapshot.run.id).await?),
            advisers: self.open_advisers(snapshot.run.id).await?.into_iter().map(|it| (it.id, it)).collect(),
            rounds: snapshot.round.into_iter().filter(|round| round.file.is_none()).map(|it| (it.id, it)).collect(),
            ideas: snapshot.ideas.into_iter().filter(|idea| idea.state.is_open()).map(|it| (it.id, it)).collect(),
            counsels: snapshot.counsels.into_iter().filter(|it| it.is_open()).map(|it| (it.id, it)).collect(),
            drive: snapshot.drive,
            run: snapshot.run,
            lanes: snapshot.lanes,
            wins: snapshot.wins.into_iter().filter(|win| win.is_in_play()).map(|win| (win.id, win)).collect(),
            calls: calls.into_iter().map(|call| (call.id, call.0)).collect(),
            ..State::default()
        };
        Ok((state, snapshot.seq))
    }

    /// Stores the changes in one transaction, numbering the events from `last_seq + 1`.
    pub async fn commit(&self, changes: &Changes, last_seq: i64) -> Result<()> {
        let mut transaction = self.writer.begin().await?;
        for (event, seq) in changes.events.iter().zip(last_seq + 1..) {
            let (kind, id, run, lane, tag) = match event {
                Event::Run(run) => ("run", run.id.0, run.id, "", ""),
                Event::Lane(lane) => ("lane", lane.id.0, lane.run, "", ""),
                Event::Win(win) => ("win", win.id.0, win.run, win.lane.as_str(), win.state.word()),
                Event::Session(it) if it.task == Task::Work => ("session", it.id.0, it.run, it.seat.name.as_str(), ""),
                Event::Session(it) => ("session", it.id.0, it.run, "", if it.end.is_none() { "open" } else { "" }),
                Event::Round(round) => ("round", round.id.0, round.run, "", ""),
                Event::Drive(drive) => ("drive", drive.id.0, drive.run, "", ""),
                Event::Idea(idea) => ("idea", idea.id.0, idea.run, "", idea.state.word()),
                Event::Counsel(it) => ("counsel", it.id.0, it.run, "", if it.is_open() { "open" } else { "" }),
                Event::Post(it) if it.is_withdrawn => ("post", it.id.0, it.run, "", ""),
                Event::Post(it) if it.section == Section::Claims => {
                    ("post", it.id.0, it.run, it.sender.as_str(), it.section.noun())
                }
                Event::Post(post) => ("post", post.id.0, post.run, "", post.section.noun()),
            };
            let insert = sqlx::query("INSERT OR REPLACE INTO records VALUES (?, ?, ?, ?, ?, ?, ?)");
            let insert = insert.bind(seq).bind(kind).bind(id).bind(run.0).bind(lane).bind(tag).bind(Json(event));
            insert.execute(&mut *transaction).await?;
        }
        ledger::store(&mut transaction, &changes.calls).await?;
        if let Some(ids) = changes.ids {
            sqlx::query("INSERT OR REPLACE INTO ids VALUES (1, ?)").bind(Json(ids)).execute(&mut *transaction).await?;
        }
        if let Some((run, config)) = &changes.config {
            let insert = sqlx::query("INSERT OR REPLACE INTO configs VALUES (?, ?)").bind(run.0).bind(Json(&**config));
            insert.execute(&mut *transaction).await?;
        }
        Ok(transaction.commit().await?)
    }
}
