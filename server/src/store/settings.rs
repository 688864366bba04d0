//! What the server keeps beside the engine's state: logged-in browsers, scripts' tokens and a few settings.

use anyhow::Result;
use conclave_protocol::{Device, PostId, Time, Token};

use super::Store;
use crate::clock;

pub const LOGIN_DAYS: i64 = 90;

#[derive(Clone, Copy)]
pub enum Setting {
    /// Where a phone reaches the dashboard.
    Origin,
    /// The origin, once a logged-in page has come through it.
    Reached,
    /// The address that the server listens on besides loopback.
    Listen,
    /// The private key by which push services know this server.
    PushKey,
    /// The post of the last ping that went out by `notify`.
    LastPing,
}

impl Setting {
    fn key(self) -> &'static str {
        match self {
            Self::Origin => "origin",
            Self::Reached => "reached",
            Self::Listen => "listen",
            Self::PushKey => "push_key",
            Self::LastPing => "last_ping",
        }
    }
}

impl Store {
    pub async fn setting(&self, setting: Setting) -> Result<Option<String>> {
        let query = sqlx::query_scalar("SELECT value FROM settings WHERE key = ? AND value != ''");
        Ok(query.bind(setting.key()).fetch_optional(&self.readers).await?)
    }

    /// An empty value unsets it.
    pub async fn set(&self, setting: Setting, value: &str) -> Result<()> {
        sqlx::query("INSERT OR REPLACE INTO settings VALUES (?, ?)")
            .bind(setting.key())
            .bind(value)
            .execute(&self.writer)
            .await?;
        Ok(())
    }

    pub async fn add_login(&self, hash: &str, name: &str) -> Result<()> {
        let insert = sqlx::query("INSERT INTO logins (hash, name, created_at) VALUES (?, ?, ?)");
        insert.bind(hash).bind(name).bind(clock::now().0).execute(&self.writer).await?;
        Ok(())
    }

    pub async fn login(&self, hash: &str) -> Result<Option<u32>> {
        let query = sqlx::query_scalar("SELECT id FROM logins WHERE hash = ? AND created_at >= ?");
        Ok(query.bind(hash).bind(oldest_login()).fetch_optional(&self.readers).await?)
    }

    /// The latest first.
    pub async fn devices(&self) -> Result<Vec<Device>> {
        let query = sqlx::query_as(
            "SELECT id, name, created_at, push NOTNULL FROM logins WHERE created_at >= ? ORDER BY id DESC",
        );
        let rows = query.bind(oldest_login()).fetch_all(&self.readers).await?;
        Ok(rows
            .into_iter()
            .map(|(id, name, at, gets_pings)| Device { id, name, since: Time(at), gets_pings })
            .collect())
    }

    /// A browser that has logged in twice is still one subscriber.
    pub async fn set_push(&self, device: u32, subscription: Option<&str>, last_ping: PostId) -> Result<()> {
        let update =
            sqlx::query("UPDATE logins SET push = iif(id = ?1, ?2, NULL), last_ping = ?3 WHERE id = ?1 OR push = ?2");
        update.bind(device).bind(subscription).bind(last_ping.0).execute(&self.writer).await?;
        Ok(())
    }

    pub async fn pushed(&self, device: u32, last_ping: PostId) -> Result<()> {
        let update = sqlx::query("UPDATE logins SET last_ping = ? WHERE id = ?");
        update.bind(last_ping.0).bind(device).execute(&self.writer).await?;
        Ok(())
    }

    /// Each device that gets pings, with its subscription and the last ping that it was sent.
    pub async fn subscribers(&self) -> Result<Vec<(u32, String, u32)>> {
        let query = sqlx::query_as("SELECT id, push, last_ping FROM logins WHERE push NOTNULL AND created_at >= ?");
        Ok(query.bind(oldest_login()).fetch_all(&self.readers).await?)
    }

    pub async fn add_token(&self, hash: &str, name: &str, may_act: bool) -> Result<()> {
        let insert = sqlx::query("INSERT INTO tokens (hash, name, may_act, created_at) VALUES (?, ?, ?, ?)");
        insert.bind(hash).bind(name).bind(may_act).bind(clock::now().0).execute(&self.writer).await?;
        Ok(())
    }

    /// Whether it may act, if there is such a token.
    pub async fn token(&self, hash: &str) -> Result<Option<bool>> {
        Ok(sqlx::query_scalar("SELECT may_act FROM tokens WHERE hash = ?")
            .bind(hash)
            .fetch_optional(&self.readers)
            .await?)
    }

    pub async fn tokens(&self) -> Result<Vec<Token>> {
        let rows = sqlx::query_as("SELECT id, name, may_act, created_at FROM tokens ORDER BY id")
            .fetch_all(&self.readers)
            .await?;
        Ok(rows.into_iter().map(|(id, name, may_act, at)| Token { id, name, may_act, since: Time(at) }).collect())
    }

    pub async fn forget_logins_and_tokens(&self) -> Result<()> {
        Ok(sqlx::query("DELETE FROM logins; DELETE FROM tokens").execute(&self.writer).await.map(drop)?)
    }

    /// Whether there was one.
    pub async fn remove_token(&self, id: u32) -> Result<bool> {
        Ok(sqlx::query("DELETE FROM tokens WHERE id = ?").bind(id).execute(&self.writer).await?.rows_affected() > 0)
    }

    /// Whether there was one.
    pub async fn remove_login(&self, id: u32) -> Result<bool> {
        Ok(sqlx::query("DELETE FROM logins WHERE id = ?").bind(id).execute(&self.writer).await?.rows_affected() > 0)
    }
}

fn oldest_login() -> i64 {
    clock::now().plus_seconds(-86400.0 * LOGIN_DAYS as f64).0
}
