//! Creating the tables and bringing them up to date, while other replicas may be doing the same.

use deadpool_postgres::Client;
use tokio_postgres::types::Type;
use tokio_postgres::{IsolationLevel, Transaction};

use super::fault::Fault;
use crate::agent::store::{StoreError, StoreErrorKind};

/// Script N takes the schema from version N to N + 1. A released script never changes.
const MIGRATIONS: [&str; 1] = [include_str!("v1.sql")];
/// "toolwrig" in ASCII.
const LOCK: i64 = 0x746F_6F6C_7772_6967;

/// Where there is nothing to do, it needs no right to create anything.
pub(super) async fn bring_up_to_date(mut client: Client) -> Result<(), Fault> {
    check_encoding(&client).await?;
    // A stricter level would hide what the replica that held the lock before has done.
    let transaction = client.build_transaction().isolation_level(IsolationLevel::ReadCommitted).start().await?;
    transaction.query_typed("SELECT pg_advisory_xact_lock($1)", &[(&LOCK, Type::INT8)]).await?;

    let version = version(&transaction).await?;
    let Some(scripts) = MIGRATIONS.get(version..) else {
        let known = MIGRATIONS.len();
        let message = format!("the tables have version {version}, and this toolwright reads up to {known}; upgrade it");
        return Err(StoreError::new(StoreErrorKind::Newer, message).into());
    };
    for (script, new_version) in scripts.iter().zip(version as i32 + 1..) {
        transaction.batch_execute(script).await?;
        let sql = "INSERT INTO toolwright.migrations (version) VALUES ($1)";
        transaction.query_typed(sql, &[(&new_version, Type::INT4)]).await?;
    }
    Ok(transaction.commit().await?)
}

/// In any other, a result could turn out not to be storable once its call has run.
async fn check_encoding(client: &Client) -> Result<(), Fault> {
    let encoding: String = client.query_typed_one("SHOW server_encoding", &[]).await?.try_get(0)?;
    if encoding != "UTF8" {
        return Err(StoreError::rejected(format!("the database's encoding is {encoding}, and must be UTF8")).into());
    }
    Ok(())
}

async fn version(transaction: &Transaction<'_>) -> Result<usize, Fault> {
    let sql = "SELECT FROM pg_catalog.pg_tables WHERE (schemaname, tablename) = ('toolwright', 'migrations')";
    if transaction.query_typed(sql, &[]).await?.is_empty() {
        return Ok(0);
    }
    let sql = "SELECT coalesce(max(version), 0) FROM toolwright.migrations";
    let version: i32 = transaction.query_typed_one(sql, &[]).await?.try_get(0)?;
    Ok(version.unsigned_abs() as usize)
}
