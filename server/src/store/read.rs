//! Queries. Each but the search and the marks is bounded and served by an index, so none slows down as history grows.

use anyhow::Result;
use conclave_protocol::*;
use sqlx::query::QueryAs;
use sqlx::sqlite::SqliteArguments;
use sqlx::types::Json;
use sqlx::{Sqlite, query_as};

use super::Store;

const CATCH_UP_PAGE: u32 = 500;

type Query<'a> = QueryAs<'a, Sqlite, (i64, Json<Event>), SqliteArguments>;

impl Store {
    async fn fetch(&self, query: Query<'_>) -> Result<Update> {
        let rows = query.fetch_all(&self.readers).await?;
        let seq = rows.iter().map(|(seq, _)| *seq).max().unwrap_or_default();
        Ok(Update { seq, events: rows.into_iter().map(|(_, event)| event.0).collect() })
    }

    /// It is read again only after an event, and once for all who ask together.
    pub async fn snapshot(&self) -> Result<Snapshot> {
        let seq = sqlx::query_scalar("SELECT coalesce(max(seq), 0) FROM records").fetch_one(&self.readers).await?;
        let mut last = self.last_snapshot.lock().await;
        if last.seq < seq {
            *last = self.read_snapshot().await?;
        }
        Ok(last.clone())
    }

    /// One statement, so that it shows one moment.
    async fn read_snapshot(&self) -> Result<Snapshot> {
        let query = query_as(
            "WITH present AS (SELECT max(id) AS id FROM records WHERE kind = 'run'),
                  wanted(seq) AS (
                SELECT max(seq) FROM records
                UNION SELECT seq FROM records WHERE kind = 'run' AND id = (SELECT id FROM present)
                UNION SELECT seq FROM records WHERE kind = 'lane' AND run = (SELECT id FROM present)
                UNION SELECT seq FROM records
                      WHERE kind IN ('win', 'idea', 'counsel') AND run = (SELECT id FROM present) AND tag IN ('open', 'sent', 'checking', 'proved')
                UNION SELECT * FROM (SELECT seq FROM records WHERE kind = 'round' ORDER BY id DESC LIMIT 1)
                 UNION SELECT * FROM (SELECT seq FROM records WHERE kind = 'drive' ORDER BY id DESC LIMIT 1)
                UNION SELECT * FROM (SELECT seq FROM records WHERE kind = 'counsel' ORDER BY id DESC LIMIT 10)
               UNION SELECT * FROM (SELECT seq FROM records WHERE kind = 'idea' ORDER BY id DESC LIMIT 30)
                UNION SELECT * FROM (SELECT seq FROM records
                      WHERE kind = 'win' AND run = (SELECT id FROM present) AND tag = 'merged' ORDER BY id DESC LIMIT ?1)
                UNION SELECT * FROM (SELECT seq FROM records WHERE kind = 'win' ORDER BY id DESC LIMIT ?1)
                UNION SELECT * FROM (SELECT seq FROM records WHERE kind = 'post' ORDER BY id DESC LIMIT ?1))
             SELECT seq, body FROM records WHERE seq IN wanted ORDER BY id",
        );
        let mut snapshot = Snapshot::default();
        snapshot.apply(self.fetch(query.bind(RECENT as u32)).await?);
        Ok(snapshot)
    }

    /// A run as it was left, with its lanes and its latest wins.
    pub async fn past(&self, run: RunId) -> Result<Option<Snapshot>> {
        let query = query_as(
            "SELECT seq, body FROM records WHERE kind IN ('run', 'lane') AND run = ?1
             UNION ALL SELECT * FROM (SELECT seq, body FROM records WHERE kind = 'win' AND run = ?1 ORDER BY id DESC LIMIT ?2)",
        );
        let mut snapshot = Snapshot::default();
        snapshot.apply(self.fetch(query.bind(run.0).bind(RECENT as u32)).await?);
        Ok(Some(snapshot).filter(|snapshot| snapshot.seq > 0))
    }

    pub async fn config(&self, run: RunId) -> Result<conclave_engine::config::Config> {
        let query = sqlx::query_scalar("SELECT body FROM configs WHERE run = ?").bind(run.0);
        Ok(query.fetch_optional(&self.readers).await?.map(|Json(config)| config).unwrap_or_default())
    }

    /// The latest that were started, the latest first.
    pub async fn runs(&self) -> Result<Vec<Run>> {
        self.search(|run: &Run| run.started_at.is_some()).await
    }

    /// Every checked win of a run. It is read in pages, so that only the marks are ever all in memory.
    pub async fn marks(&self, run: RunId) -> Result<Vec<Mark>> {
        let mut marks = Vec::new();
        self.each_win(run, |win| marks.extend(Mark::of(&win))).await?;
        Ok(marks)
    }

    pub async fn each_win(&self, run: RunId, mut take: impl FnMut(Win)) -> Result<()> {
        let first = sqlx::query_scalar("SELECT min(id) FROM records WHERE kind = 'win' AND run = ?").bind(run.0);
        let mut from: Option<u32> = first.fetch_one(&self.readers).await?;
        while let Some(id) = from {
            let query = query_as("SELECT seq, body FROM records WHERE kind = 'win' AND id >= ? ORDER BY id LIMIT ?");
            let page: Vec<Win> = self.all(query.bind(id).bind(CATCH_UP_PAGE)).await?;
            from = page.last().filter(|last| last.run == run).map(|last| last.id.0 + 1);
            page.into_iter().filter(|win| win.run == run).for_each(&mut take);
        }
        Ok(())
    }

    /// The next page of events above `seq`. It is empty once the caller has caught up.
    pub async fn events_after(&self, seq: i64) -> Result<Update> {
        let query = query_as("SELECT seq, body FROM records WHERE seq > ? ORDER BY seq LIMIT ?");
        self.fetch(query.bind(seq).bind(CATCH_UP_PAGE)).await
    }

    async fn all<T: Record>(&self, query: Query<'_>) -> Result<Vec<T>> {
        Ok(self.fetch(query).await?.events.into_iter().filter_map(T::from_event).collect())
    }

    async fn one<T: Record>(&self, id: u32) -> Result<Option<T>> {
        Ok(self
            .all(query_as("SELECT seq, body FROM records WHERE kind = ? AND id = ?").bind(T::KIND).bind(id))
            .await?
            .pop())
    }

    pub async fn win(&self, id: WinId) -> Result<Win> {
        Ok(self
            .one(id.0)
            .await?
            .ok_or_else(|| conclave_engine::Refusal::NotFound(format!("There is no win #{id}.")))?)
    }

    /// A lane's session is here only once it has ended.
    pub async fn session(&self, id: SessionId) -> Result<Option<Session>> {
        self.one(id.0).await
    }

    pub async fn round(&self, id: RoundId) -> Result<Option<Round>> {
        self.one(id.0).await
    }

    pub async fn drive(&self, id: DriveId) -> Result<Drive> {
        Ok(self
            .one(id.0)
            .await?
            .ok_or_else(|| conclave_engine::Refusal::NotFound(format!("There is no deliberation {id}.")))?)
    }

    pub async fn idea(&self, id: IdeaId) -> Result<Option<Idea>> {
        self.one(id.0).await
    }

    /// A lane's wins, the one that changed last first.
    pub async fn lane_wins(&self, run: RunId, lane: &str, limit: u32) -> Result<Vec<Win>> {
        self.of_lane(run, lane, limit).await
    }

    /// A lane's ended sessions, the latest first.
    pub async fn lane_sessions(&self, run: RunId, lane: &str, limit: u32) -> Result<Vec<Session>> {
        self.of_lane(run, lane, limit).await
    }

    async fn of_lane<T: Record>(&self, run: RunId, lane: &str, limit: u32) -> Result<Vec<T>> {
        let query = query_as(
            "SELECT seq, body FROM records WHERE kind = ? AND run = ? AND lane = ? AND lane != '' ORDER BY seq DESC LIMIT ?",
        );
        self.all(query.bind(T::KIND).bind(run.0).bind(lane).bind(limit)).await
    }

    pub async fn wins_in(&self, run: RunId, state: WinState, limit: u32) -> Result<Vec<Win>> {
        self.tagged(run, state.word(), limit).await
    }

    pub async fn posts_in(&self, run: RunId, section: Section, limit: u32) -> Result<Vec<Post>> {
        self.tagged(run, section.noun(), limit).await
    }

    pub async fn ideas_in(&self, run: RunId, state: IdeaState, limit: u32) -> Result<Vec<Idea>> {
        self.tagged(run, state.word(), limit).await
    }

    pub async fn rounds(&self, run: RunId, limit: u32) -> Result<Vec<Round>> {
        self.tagged(run, "", limit).await
    }

    pub(super) async fn open_advisers(&self, run: RunId) -> Result<Vec<Session>> {
        self.tagged(run, "open", u32::MAX).await
    }

    /// The latest with one tag, oldest first.
    async fn tagged<T: Record>(&self, run: RunId, tag: &str, limit: u32) -> Result<Vec<T>> {
        let query =
            query_as("SELECT seq, body FROM records WHERE kind = ? AND run = ? AND tag = ? ORDER BY id DESC LIMIT ?");
        let mut records = self.all(query.bind(T::KIND).bind(run.0).bind(tag).bind(limit)).await?;
        records.reverse();
        Ok(records)
    }

    pub async fn pings_after(&self, last: PostId) -> Result<Vec<Post>> {
        let query = query_as(
            "SELECT seq, body FROM records WHERE kind = 'post' AND id > ? AND body LIKE '%\"is_ping\":true%' ORDER BY id",
        );
        let posts: Vec<Post> = self.all(query.bind(last.0)).await?;
        Ok(posts.into_iter().filter(|post| post.is_ping).collect())
    }

    /// A page of the board, oldest first. One section leaves out what is withdrawn.
    pub async fn board(
        &self,
        run: RunId,
        section: Option<Section>,
        before: Option<PostId>,
        limit: u32,
    ) -> Result<Vec<Post>> {
        let query = query_as(match section {
            Some(_) => {
                "SELECT seq, body FROM records WHERE kind = 'post' AND id < ?1 AND run IN (?3, ?3 + 1) AND tag = ?4 ORDER BY id DESC LIMIT ?2"
            }
            None => "SELECT seq, body FROM records WHERE kind = 'post' AND id < ?1 ORDER BY id DESC LIMIT ?2",
        });
        let query = query.bind(before.map_or(u32::MAX, |id| id.0)).bind(limit);
        let page: Vec<Post> =
            self.all(if let Some(section) = section { query.bind(run.0).bind(section.noun()) } else { query }).await?;
        Ok(page.into_iter().rev().filter(|post| post.run >= run).collect())
    }

    pub async fn post(&self, id: PostId) -> Result<Option<Post>> {
        self.one(id.0).await
    }

    /// Those that are not released.
    pub async fn claims_of(&self, run: RunId, sender: &str) -> Result<Vec<Post>> {
        self.of_lane(run, sender, u32::MAX).await
    }

    /// The posts that have changed after an event, of the latest `kept`, each with the number of its change.
    pub async fn posts_since(&self, seq: i64, kept: u32) -> Result<Vec<(i64, Post)>> {
        let query: Query = query_as(match seq {
            0 => "SELECT seq, body FROM records WHERE kind = 'post' AND seq > ? ORDER BY id DESC LIMIT ?",
            _ => "SELECT seq, body FROM records WHERE +kind = 'post' AND seq > ? ORDER BY seq DESC LIMIT ?",
        });
        let rows = query.bind(seq).bind(kept).fetch_all(&self.readers).await?;
        Ok(rows.into_iter().filter_map(|(seq, event)| Some((seq, Post::from_event(event.0)?))).collect())
    }

    /// The latest ideas or wins, of any run, that `wanted` picks. It reads back until it has a page of them.
    pub async fn search<T: Record>(&self, wanted: impl Fn(&T) -> bool) -> Result<Vec<T>> {
        let (mut found, mut before) = (Vec::new(), u32::MAX);
        loop {
            let query = query_as("SELECT seq, body FROM records WHERE kind = ? AND id < ? ORDER BY id DESC LIMIT ?");
            let page: Vec<T> = self.all(query.bind(T::KIND).bind(before).bind(CATCH_UP_PAGE)).await?;
            let Some(last) = page.last().filter(|_| found.len() < RECENT) else {
                found.truncate(RECENT);
                return Ok(found);
            };
            before = last.id();
            found.extend(page.into_iter().filter(&wanted));
        }
    }
}

pub trait Record: Sized {
    const KIND: &str;
    fn from_event(event: Event) -> Option<Self>;
    fn id(&self) -> u32;
}

macro_rules! records {
    ($($name:ident: $kind:literal),*) => {$(
        impl Record for $name {
            const KIND: &str = $kind;

            fn from_event(event: Event) -> Option<Self> {
                if let Event::$name(record) = event { Some(*record) } else { None }
            }

            fn id(&self) -> u32 {
                self.id.0
            }
        }
    )*};
}

records!(Run: "run", Win: "win", Session: "session", Post: "post", Round: "round", Idea: "idea", Drive: "drive");
