//! Appending and reading a conversation's entries.

use rusqlite::{Connection, params};

use super::rows::rows;
use super::tables::Tables;
use super::{LogFault, Result, conversations, version_1};
use crate::agent::store::{Entry, Listing, StoreError};

pub(super) fn read(log: &Connection, conversation: &str, position: u64) -> Result<Vec<Entry>> {
    let length = length(log, conversation)?;
    if length == 0 {
        let converted = version_1::entries(log, conversation)?;
        return Ok(converted.into_iter().skip(position.try_into().unwrap_or(usize::MAX)).collect());
    }
    let sql = "SELECT entry FROM entries WHERE conversation_id = ? AND position >= ? ORDER BY position";
    let entries = rows(log, sql, params![conversation, position.min(length) as i64], |row| {
        Ok(Entry::from_json(&row.get::<_, String>(0)?)?)
    })?;
    if entries.len() as u64 != length.saturating_sub(position) {
        return Err(LogFault::damaged("an entry is missing"));
    }
    Ok(entries)
}

/// The caller holds the write lock.
pub(super) fn append(log: &Connection, conversation: &str, position: u64, entries: &[Entry]) -> Result<()> {
    let mut length = length(log, conversation)?;
    if length == 0 {
        if conversations::was_deleted(log, conversation)? {
            return Err(StoreError::deleted().into());
        }
        // The tables have these already.
        for entry in version_1::entries(log, conversation)? {
            insert(log, conversation, length, &entry)?;
            length += 1;
        }
    }
    if length != position {
        return Err(StoreError::conflict().into());
    }
    let tables = Tables { log, conversation };
    for (entry, position) in entries.iter().zip(position..) {
        insert(log, conversation, position, entry)?;
        tables.apply(&entry.change)?;
    }
    match Listing::from_entries(conversation, entries) {
        Some(listing) => conversations::write(log, &listing),
        None => Ok(()),
    }
}

fn length(log: &Connection, conversation: &str) -> Result<u64> {
    let sql = "SELECT max(position) FROM entries WHERE conversation_id = ?";
    let last: Option<u32> = log.prepare_cached(sql)?.query_row([conversation], |row| row.get(0))?;
    Ok(last.map_or(0, |last| u64::from(last) + 1))
}

fn insert(log: &Connection, conversation: &str, position: u64, entry: &Entry) -> Result<()> {
    let sql = "INSERT INTO entries (conversation_id, position, entry) VALUES (?, ?, ?)";
    log.prepare_cached(sql)?.execute(params![conversation, position as i64, entry.to_json()])?;
    Ok(())
}
