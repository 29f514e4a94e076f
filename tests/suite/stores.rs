//! Running one test on each kind of store.

use toolwright::postgres::{PostgresStore, PostgresStoreBuilder};

/// Makes a test for each store out of `async fn name(store: impl Store + Clone)`.
///
/// Those on Postgres need a server, so they run only in `scripts/check-fleet`.
macro_rules! on_every_store {
    ($($name:ident,)*) => {$(
        mod $name {
            #[tokio::test]
            async fn in_memory() {
                super::$name(toolwright::testing::MemoryStore::new()).await;
            }

            #[tokio::test]
            async fn on_sqlite() {
                let folder = tempfile::tempdir().unwrap();
                super::$name(toolwright::log::RunLog::open(folder.path().join("log.sqlite")).unwrap()).await;
            }

            #[tokio::test]
            #[ignore = "needs a server"]
            async fn on_postgres() {
                super::$name(crate::stores::Database::new().await.store().await).await;
            }
        }
    )*};
}

pub(crate) use on_every_store;

/// A new database on the server that `TOOLWRIGHT_POSTGRES` names.
pub struct Database {
    pub url: String,
}

impl Database {
    pub async fn new() -> Self {
        Self::with("").await
    }

    pub async fn with(options: &str) -> Self {
        let server = Self { url: std::env::var("TOOLWRIGHT_POSTGRES").expect("scripts/check-fleet sets this") };
        let name = format!("test_{:016x}", fastrand::u64(..));
        server.execute(&format!("CREATE DATABASE {name} {options}")).await;
        Self { url: server.url.replace("/postgres?", &format!("/{name}?")) }
    }

    pub fn builder(&self) -> PostgresStoreBuilder {
        PostgresStore::builder(&self.url)
    }

    pub async fn store(&self) -> PostgresStore {
        self.builder().connect().await.unwrap()
    }

    pub async fn execute(&self, sql: &str) {
        self.client().await.batch_execute(sql).await.unwrap();
    }

    /// The first column of each row.
    pub async fn texts(&self, sql: &str) -> Vec<String> {
        self.client().await.query(sql, &[]).await.unwrap().iter().map(|row| row.get(0)).collect()
    }

    async fn client(&self) -> tokio_postgres::Client {
        let (client, connection) = tokio_postgres::connect(&self.url, tokio_postgres::NoTls).await.unwrap();
        tokio::spawn(connection);
        client
    }
}
