//! The store's statements. None is prepared by name, so that they also pass a pooler in transaction mode.

use std::time::Duration;

use deadpool_postgres::Client;
use tokio_postgres::Row;
use tokio_postgres::types::Type;

use super::fault::Fault;
use crate::agent::store::{Entry, Filter, Listing, RunState, StoreError};

/// One statement, so that a process which dies cannot leave a row locked. `$5` is NULL if the listing stays as it is.
///
/// `updated_at` is in whole milliseconds, as a listing's JSON and so a page's cursor are.
const APPEND: &str = "
    WITH created AS (
        INSERT INTO toolwright.conversations (id, length, lease, state, owner, pending, updated_at)
        SELECT $1, cardinality($3), make_interval(secs => $4), coalesce($5, 'ready'), $6, coalesce($7::json, '[]'),
               date_trunc('milliseconds', now())
        WHERE $2 = 0
        ON CONFLICT DO NOTHING
        RETURNING id
    ), extended AS (
        UPDATE toolwright.conversations
        SET length = length + cardinality($3),
            lease = make_interval(secs => $4),
            renewed_at = now(),
            state = coalesce($5, state),
            owner = CASE WHEN $5 IS NULL THEN owner ELSE $6 END,
            pending = coalesce($7::json, pending),
            updated_at = CASE WHEN $5 IS NULL THEN updated_at ELSE date_trunc('milliseconds', now()) END
        WHERE id = $1 AND length = $2 AND state != 'deleted'
        RETURNING id
    ), claimed AS (
        TABLE created UNION ALL TABLE extended
    ), added AS (
        INSERT INTO toolwright.entries (conversation_id, position, entry)
        SELECT id, $2 + number - 1, entry FROM claimed, unnest($3) WITH ORDINALITY AS new (entry, number)
    )
    SELECT EXISTS (TABLE claimed) AS is_appended,
           EXISTS (SELECT FROM toolwright.conversations WHERE id = $1 AND state = 'deleted') AS is_deleted";

const LIST: &str = "
    SELECT id, owner, state, pending::text, updated_at FROM toolwright.listings
    WHERE ($1 IS NULL OR id = $1)
      AND ($2 IS NULL OR owner = $2)
      AND ($3 IS NULL OR (state = $3 AND recorded_state IN ($3, 'running')))
      AND ($4 IS NULL OR (updated_at, id) < ($4, $5))
    ORDER BY updated_at DESC, id DESC
    LIMIT $6";

pub(super) async fn append(
    client: Client,
    conversation: &str,
    position: u64,
    entries: &[Entry],
    lease: Duration,
) -> Result<(), Fault> {
    let texts: Vec<String> = entries.iter().map(Entry::to_json).collect();
    let (state, owner, pending) = match Listing::from_entries(conversation, entries) {
        Some(listing) => (Some(listing.state.as_str()), listing.owner, serde_json::to_string(&listing.pending).ok()),
        None => (None, None, None),
    };
    let outcome = client
        .query_typed_one(
            APPEND,
            &[
                (&conversation, Type::TEXT),
                (&bigint(position), Type::INT8),
                (&texts, Type::TEXT_ARRAY),
                (&lease.as_secs_f64(), Type::FLOAT8),
                (&state, Type::TEXT),
                (&owner, Type::TEXT),
                (&pending, Type::TEXT),
            ],
        )
        .await?;
    if outcome.try_get("is_appended")? {
        Ok(())
    } else if outcome.try_get("is_deleted")? {
        Err(StoreError::deleted().into())
    } else {
        Err(StoreError::conflict().into())
    }
}

pub(super) async fn read(client: Client, conversation: &str, position: u64) -> Result<Vec<Entry>, Fault> {
    let sql = "SELECT position, entry FROM toolwright.entries
               WHERE conversation_id = $1 AND position >= $2 ORDER BY position";
    let rows = client.query_typed(sql, &[(&conversation, Type::TEXT), (&bigint(position), Type::INT8)]).await?;
    let mut entries = Vec::new();
    for row in rows {
        let expected = position + entries.len() as u64;
        if row.try_get::<_, i64>("position")? != bigint(expected) {
            return Err(StoreError::damaged(format_args!("entry {expected} is missing")).into());
        }
        entries.push(Entry::from_json(row.try_get("entry")?)?);
    }
    Ok(entries)
}

pub(super) async fn list(client: Client, filter: &Filter) -> Result<Vec<Listing>, Fault> {
    client.execute_typed("INSERT INTO toolwright.recovery DEFAULT VALUES ON CONFLICT DO NOTHING", &[]).await?;
    let last = filter.after.as_ref();
    let rows = client
        .query_typed(
            LIST,
            &[
                (&filter.conversation, Type::TEXT),
                (&filter.owner, Type::TEXT),
                (&filter.state.map(RunState::as_str), Type::TEXT),
                (&last.map(|last| last.updated_at), Type::TIMESTAMPTZ),
                (&last.map(|last| &last.conversation), Type::TEXT),
                (&i64::from(filter.limit), Type::INT8),
            ],
        )
        .await?;
    rows.iter().map(listing).collect()
}

fn listing(row: &Row) -> Result<Listing, Fault> {
    Ok(Listing {
        conversation: row.try_get("id")?,
        owner: row.try_get("owner")?,
        state: RunState::named(row.try_get("state")?)?,
        pending: serde_json::from_str(row.try_get("pending")?).map_err(StoreError::damaged)?,
        updated_at: row.try_get("updated_at")?,
    })
}

/// Two statements, since the second must see the entries of an append that the first has waited for.
pub(super) async fn delete(mut client: Client, conversation: &str) -> Result<bool, Fault> {
    let transaction = client.transaction().await?;
    let mark =
        "UPDATE toolwright.conversations SET (state, owner, pending, updated_at) = ('deleted', NULL, '[]', now())
                WHERE id = $1 AND state != 'deleted'";
    let marked = transaction.execute_typed(mark, &[(&conversation, Type::TEXT)]).await?;
    let empty = "DELETE FROM toolwright.entries WHERE conversation_id = $1";
    transaction.execute_typed(empty, &[(&conversation, Type::TEXT)]).await?;
    transaction.commit().await?;
    Ok(marked > 0)
}

pub(super) async fn renew(client: Client, conversation: &str, lease: Duration) -> Result<(), Fault> {
    let sql = "UPDATE toolwright.conversations SET renewed_at = now(), lease = make_interval(secs => $2) WHERE id = $1";
    client.execute_typed(sql, &[(&conversation, Type::TEXT), (&lease.as_secs_f64(), Type::FLOAT8)]).await?;
    Ok(())
}

fn bigint(position: u64) -> i64 {
    i64::try_from(position).unwrap_or(i64::MAX)
}
