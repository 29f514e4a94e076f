//! A Postgres store's settings, and its first connection.

use std::fmt;
use std::time::Duration;

use deadpool_postgres::{Manager, Pool};
use tokio_postgres::Config;

use super::fault::{Fault, with_causes};
use super::{PostgresStore, migrations, tls};
use crate::agent::store::{DEFAULT_LEASE, StoreError, usable_lease};

/// Builds a [`PostgresStore`].
#[must_use]
pub struct PostgresStoreBuilder {
    url: String,
    root_certificates: Vec<Vec<u8>>,
    max_connections: usize,
    timeout: Duration,
    lease: Duration,
}

impl PostgresStoreBuilder {
    pub(super) fn new(url: &str) -> Self {
        Self {
            url: url.to_owned(),
            root_certificates: Vec::new(),
            max_connections: 10,
            timeout: Duration::from_secs(10),
            lease: DEFAULT_LEASE,
        }
    }

    /// Trusts the certificates in this PEM text, besides the system's.
    pub fn root_certificates(mut self, pem: impl Into<Vec<u8>>) -> Self {
        self.root_certificates.push(pem.into());
        self
    }

    /// Sets the size of the pool: at least 1, by default 10. A connection is held for one query, not for a turn.
    pub fn max_connections(self, most: usize) -> Self {
        Self { max_connections: most.clamp(1, 10_000), ..self }
    }

    /// Sets how long each read or write may take, with its retries. The default is 10 s.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Sets how long a run counts as live after its process was last heard from: from 0.1 s to a day, by default 15 s.
    pub fn lease(self, lease: Duration) -> Self {
        Self { lease: usable_lease(lease), ..self }
    }

    /// Connects, and creates the tables or brings them up to date. Replicas can do that at the same time.
    ///
    /// It tries once, so that a wrong URL, password or certificate is reported at once.
    pub async fn connect(self) -> Result<PostgresStore, StoreError> {
        let manager = Manager::new(self.config()?, tls::connector(&self.root_certificates)?);
        let pool = Pool::builder(manager).max_size(self.max_connections).build().map_err(StoreError::unavailable)?;
        let store = PostgresStore { pool, timeout: self.timeout, lease: self.lease };
        match store.attempt(self.timeout, migrations::bring_up_to_date).await {
            Ok(()) => Ok(store),
            Err(Fault::Passing(error) | Fault::Lasting(error)) => Err(error),
        }
    }

    fn config(&self) -> Result<Config, StoreError> {
        // The driver lacks these two modes, and our `require` checks all that they do.
        let url =
            self.url.replace("sslmode=verify-full", "sslmode=require").replace("sslmode=verify-ca", "sslmode=require");
        url.parse().map_err(|error| StoreError::rejected(format!("the Postgres URL is wrong: {}", with_causes(&error))))
    }
}

/// Without the URL, which may hold a password.
impl fmt::Debug for PostgresStoreBuilder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PostgresStoreBuilder").finish_non_exhaustive()
    }
}
