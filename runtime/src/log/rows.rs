//! Reading replies, calls and results from the tables.

use std::time::Duration;

use rusqlite::{Connection, Row, params};
use serde::de::DeserializeOwned;

use super::Result;
use crate::agent::CallState;
use crate::call::{Attachment, ToolCall, ToolError, ToolOutput, ToolResult};
use crate::model::{Reply, Usage};

pub(super) fn rows<T>(
    log: &Connection,
    sql: &str,
    values: impl rusqlite::Params,
    read: impl FnMut(&Row<'_>) -> Result<T>,
) -> Result<Vec<T>> {
    log.prepare_cached(sql)?.query_and_then(values, read)?.collect()
}

pub(super) fn read_json<T: DeserializeOwned>(row: &Row<'_>, column: &str) -> Result<Option<T>> {
    let Some(text) = row.get::<_, Option<String>>(column)? else { return Ok(None) };
    Ok(Some(serde_json::from_str(&text)?))
}

pub(super) fn usage(row: &Row<'_>) -> Result<Option<Usage>> {
    let input = tokens(row, "input_tokens")?;
    let output = tokens(row, "output_tokens")?;
    let (Some(input), Some(output)) = (input, output) else { return Ok(None) };
    let cache_read = tokens(row, "cache_read_tokens")?.unwrap_or(0);
    let cache_write = tokens(row, "cache_write_tokens")?.unwrap_or(0);
    Ok(Some(Usage::new(input, output).with_cache(cache_read, cache_write)))
}

fn tokens(row: &Row<'_>, column: &str) -> Result<Option<u64>> {
    let count: Option<i64> = row.get(column)?;
    Ok(count.map(|count| count.max(0) as u64))
}

pub(super) fn reply(row: &Row<'_>) -> Result<Reply> {
    let text = |column| row.get::<_, Option<String>>(column);
    let mut reply = Reply::new(row.get::<_, String>("text")?)
        .with_reasoning(text("reasoning")?.unwrap_or_default())
        .with_model(text("model")?.unwrap_or_default())
        .with_finish(read_json(row, "finish")?.unwrap_or_default())
        .with_usage(usage(row)?);
    if let (Some(format), Some(native)) = (text("native_format")?, text("native")?) {
        reply = reply.with_native(format, native);
    }
    Ok(if text("role")?.as_deref() == Some("background") { reply.background() } else { reply })
}

pub(super) fn calls(log: &Connection, conversation: &str, position: i64) -> Result<Vec<(ToolCall, CallState)>> {
    let sql = "SELECT * FROM calls c LEFT JOIN results r ON r.conversation_id = c.conversation_id AND r.call_id = c.id
               WHERE c.conversation_id = ? AND position = ? ORDER BY ordinal";
    rows(log, sql, params![conversation, position], |row| {
        let call = call(row)?;
        let state = match (row.get::<_, Option<String>>("text")?, row.get::<_, Option<String>>("started_at")?) {
            (Some(text), _) => CallState::Done(result(log, conversation, row, call.clone(), text)?),
            (None, Some(_)) => CallState::Started,
            (None, None) => CallState::Due,
        };
        Ok((call, state))
    })
}

/// With its mended arguments, and those that the model sent.
fn call(row: &Row<'_>) -> Result<ToolCall> {
    let arguments = row.get("arguments")?;
    let Some(original) = row.get("original_arguments")? else {
        return Ok(ToolCall::identified(row.get("id")?, row.get("tool")?, arguments));
    };
    let repairs: Vec<_> = read_json(row, "repairs")?.unwrap_or_default();
    Ok(ToolCall::identified(row.get("id")?, row.get("tool")?, original).mended(arguments, &repairs))
}

fn result(log: &Connection, conversation: &str, row: &Row<'_>, call: ToolCall, text: String) -> Result<ToolResult> {
    let mut output = ToolOutput::new(&*text);
    for attachment in attachments(log, conversation, AttachedTo::Result { call: call.id() })? {
        output = output.with_attachment(attachment);
    }
    output.json = row.get("is_json")?;
    let outcome = match read_json::<ToolError>(row, "error")? {
        Some(error) => Err(error),
        None => Ok(output),
    };
    let mut result = ToolResult::of(call, outcome).with_updates(read_json(row, "updates")?.unwrap_or_default());
    if let Some(detail) = row.get("error_detail")? {
        result = result.with_error_detail(detail);
    }
    if let Some(full_text) = row.get("full_text")? {
        result = result.with_cut_text(text, full_text);
    }
    result.latency = Duration::try_from_secs_f64(row.get::<_, f64>("latency_ms")? / 1e3).unwrap_or_default();
    result.attempts = row.get("attempts")?;
    Ok(if row.get("is_interim")? { result.interim() } else { result })
}

/// What a row of `attachments` belongs to. Of its columns `position` and `call_id`, one is NULL.
#[derive(Clone, Copy)]
pub(super) enum AttachedTo<'a> {
    Prompt { position: i64 },
    Result { call: &'a str },
}

impl<'a> AttachedTo<'a> {
    pub(super) fn position(self) -> Option<i64> {
        if let Self::Prompt { position } = self { Some(position) } else { None }
    }

    pub(super) fn call_id(self) -> Option<&'a str> {
        if let Self::Result { call } = self { Some(call) } else { None }
    }
}

pub(super) fn attachments(log: &Connection, conversation: &str, owner: AttachedTo<'_>) -> Result<Vec<Attachment>> {
    let sql = "SELECT * FROM attachments WHERE conversation_id = ? AND position IS ? AND call_id IS ? ORDER BY rowid";
    rows(log, sql, params![conversation, owner.position(), owner.call_id()], |row| {
        let media_type: String = row.get("media_type")?;
        let attachment = match row.get::<_, Option<String>>("url")? {
            Some(url) => Attachment::from_url(media_type, url),
            None => Attachment::from_bytes(media_type, row.get::<_, Vec<u8>>("content")?),
        };
        Ok(match row.get::<_, Option<String>>("name")? {
            Some(name) => attachment.with_name(name),
            None => attachment,
        })
    })
}
