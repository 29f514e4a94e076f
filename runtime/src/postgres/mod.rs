//! A store in PostgreSQL, which any number of replicas can share.

mod builder;
mod fault;
mod migrations;
mod queries;
mod tls;

use std::fmt;
use std::time::Duration;

use deadpool_postgres::{Client, Pool};
use tokio::time::{Instant, sleep};

pub use builder::PostgresStoreBuilder;

use crate::agent::store::{Entry, Filter, Listing, Store, StoreError};
use crate::sync::back_off;
use fault::Fault;

/// A [`Store`] in PostgreSQL, in the schema `toolwright`. Clones share their pool of connections.
///
/// When the server cannot be reached, each use is tried again until its [time-out](PostgresStoreBuilder::timeout).
///
/// ```no_run
/// use toolwright::postgres::PostgresStore;
/// # use toolwright::{Agent, model::Echo};
///
/// # async fn example() -> Result<(), Box<dyn std::error::Error>> {
/// let store = PostgresStore::connect("postgres://app@db.example.com/app?sslmode=require").await?;
/// let agent = Agent::builder(Echo).store(store).build()?;
/// # Ok(()) }
/// ```
#[derive(Clone)]
pub struct PostgresStore {
    pool: Pool,
    timeout: Duration,
    lease: Duration,
}

impl PostgresStore {
    /// Connects with the default settings. See [`PostgresStoreBuilder::connect`].
    pub async fn connect(url: &str) -> Result<Self, StoreError> {
        Self::builder(url).connect().await
    }

    /// Starts the settings for a `postgres://` URL, or a connection string such as `host=db user=app`.
    pub fn builder(url: &str) -> PostgresStoreBuilder {
        PostgresStoreBuilder::new(url)
    }

    /// Trying an append again is safe: if the first try did land, the second is a conflict with its own entries, which
    /// a recorder knows by their writer.
    async fn with_retries<T, F>(&self, work: impl Fn(Client) -> F) -> Result<T, StoreError>
    where
        F: Future<Output = Result<T, Fault>>,
    {
        let started = Instant::now();
        let mut retry = 0;
        loop {
            let error = match self.attempt(self.timeout.saturating_sub(started.elapsed()), &work).await {
                Ok(value) => return Ok(value),
                Err(Fault::Lasting(error)) => return Err(error),
                Err(Fault::Passing(error)) => error,
            };
            // The idle connections lead to the same server, so they are probably no better.
            self.pool.retain(|_, _| false);
            let pause = back_off(Duration::from_millis(20), Duration::from_millis(500), retry);
            if started.elapsed() + 2 * pause >= self.timeout {
                return Err(error);
            }
            sleep(pause).await;
            retry += 1;
        }
    }

    async fn attempt<T, F>(&self, time_left: Duration, work: impl Fn(Client) -> F) -> Result<T, Fault>
    where
        F: Future<Output = Result<T, Fault>>,
    {
        match tokio::time::timeout(time_left, async { work(self.pool.get().await?).await }).await {
            Ok(outcome) => outcome,
            Err(_) => Err(Fault::timed_out(self.timeout)),
        }
    }
}

impl Store for PostgresStore {
    async fn append(&self, conversation: &str, position: u64, entries: &[Entry]) -> Result<(), StoreError> {
        self.with_retries(|client| queries::append(client, conversation, position, entries, self.lease)).await
    }

    async fn read(&self, conversation: &str, position: u64) -> Result<Vec<Entry>, StoreError> {
        self.with_retries(|client| queries::read(client, conversation, position)).await
    }

    async fn list(&self, filter: &Filter) -> Result<Vec<Listing>, StoreError> {
        self.with_retries(|client| queries::list(client, filter)).await
    }

    async fn delete(&self, conversation: &str) -> Result<bool, StoreError> {
        self.with_retries(|client| queries::delete(client, conversation)).await
    }

    fn lease(&self) -> Option<Duration> {
        Some(self.lease)
    }

    async fn renew(&self, conversation: &str) -> Result<(), StoreError> {
        self.with_retries(|client| queries::renew(client, conversation, self.lease)).await
    }
}

impl fmt::Debug for PostgresStore {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PostgresStore")
            .field("timeout", &self.timeout)
            .field("lease", &self.lease)
            .finish_non_exhaustive()
    }
}
