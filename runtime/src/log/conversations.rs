//! Listing conversations, their leases, and deleting them.

use std::time::{Duration, SystemTime};

use rusqlite::types::Value;
use rusqlite::{Connection, Row, params, params_from_iter};

use super::Result;
use super::rows::rows;
use crate::agent::store::{Filter, Listing, RunState};

/// Those that hold a conversation's content, each before any that it refers to.
const TABLES: [&str; 11] = [
    "entries",
    "chosen_tools",
    "nested_calls",
    "nested_usage",
    "mail",
    "attachments",
    "results",
    "calls",
    "messages",
    "declarations",
    "runs",
];

pub(super) fn write(log: &Connection, listing: &Listing) -> Result<()> {
    let Listing { conversation, owner, state, pending, updated_at } = listing;
    let sql = "UPDATE conversations SET (owner, state, pending, updated_ms) = (?, ?, ?, ?) WHERE id = ?";
    let pending = serde_json::to_string(pending)?;
    log.prepare_cached(sql)?.execute(params![
        owner,
        state.as_str(),
        pending,
        milliseconds(*updated_at),
        conversation
    ])?;
    Ok(())
}

pub(super) fn renew(log: &Connection, conversation: &str, lease: Duration) -> Result<()> {
    let sql = "UPDATE conversations SET lease_ends_ms = ? WHERE id = ?";
    log.prepare_cached(sql)?.execute(params![milliseconds(SystemTime::now() + lease), conversation])?;
    Ok(())
}

pub(super) fn list(log: &Connection, filter: &Filter) -> Result<Vec<Listing>> {
    let mut sql = "SELECT id, owner, pending, updated_ms,
                          iif(state = 'running' AND lease_ends_ms <= ?, 'interrupted', state) AS listed_state
                   FROM conversations WHERE true"
        .to_owned();
    let mut values = vec![Value::from(milliseconds(SystemTime::now()))];
    if let Some(id) = &filter.conversation {
        sql += " AND id = ?";
        values.push(id.clone().into());
    }
    if let Some(owner) = &filter.owner {
        sql += " AND owner = ?";
        values.push(owner.clone().into());
    }
    if let Some(state) = filter.state {
        // The first test can use an index.
        sql += " AND state IN (?, ?) AND listed_state = ?";
        let stored_as = if state == RunState::Interrupted { RunState::Running } else { state };
        values.extend([stored_as, state, state].map(|state| state.as_str().to_owned().into()));
    }
    if let Some(last) = &filter.after {
        sql += " AND (updated_ms, id) < (?, ?)";
        values.extend([milliseconds(last.updated_at).into(), last.conversation.clone().into()]);
    }
    sql += " ORDER BY updated_ms DESC, id DESC LIMIT ?";
    values.push(filter.limit.into());
    rows(log, &sql, params_from_iter(values), listing)
}

fn listing(row: &Row<'_>) -> Result<Listing> {
    let since_1970 = Duration::from_millis(row.get::<_, i64>("updated_ms")?.max(0).unsigned_abs());
    Ok(Listing {
        conversation: row.get("id")?,
        owner: row.get("owner")?,
        state: RunState::named(&row.get::<_, String>("listed_state")?)?,
        pending: serde_json::from_str(&row.get::<_, String>("pending")?)?,
        updated_at: SystemTime::UNIX_EPOCH.checked_add(since_1970).unwrap_or(SystemTime::UNIX_EPOCH),
    })
}

pub(super) fn delete(log: &Connection, conversation: &str) -> Result<bool> {
    for table in TABLES {
        log.execute(&format!("DELETE FROM {table} WHERE conversation_id = ?"), [conversation])?;
    }
    let was_there = log.execute("DELETE FROM conversations WHERE id = ?", [conversation])? > 0;
    if was_there {
        log.execute("INSERT INTO deleted_conversations VALUES (?)", [conversation])?;
    }
    Ok(was_there)
}

pub(super) fn was_deleted(log: &Connection, conversation: &str) -> Result<bool> {
    Ok(log.prepare_cached("SELECT 1 FROM deleted_conversations WHERE id = ?")?.exists([conversation])?)
}

fn milliseconds(time: SystemTime) -> i64 {
    let since_1970 = time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default();
    i64::try_from(since_1970.as_millis()).unwrap_or(i64::MAX)
}
