//! Reading replies, calls and results from the tables.

use std::time::Duration;

use rusqlite::{Connection, Row, params};
use serde::de::DeserializeOwned;

use super::{LogFault, Result};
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

pub(super) fn json<T: DeserializeOwned>(row: &Row<'_>, column: &str) -> Result<Option<T>> {
    Ok(row.get::<_, Option<String>>(column)?.map(|text| serde_json::from_str(&text)).transpose()?)
}

pub(super) fn usage(row: &Row<'_>) -> Result<Option<Usage>> {
    let tokens = |kind: &str| {
        row.get::<_, Option<i64>>(format!("{kind}_tokens").as_str()).map(|count| count.map(|count| count.max(0) as u64))
    };
    let (Some(input), Some(output)) = (tokens("input")?, tokens("output")?) else { return Ok(None) };
    let (read, written) = (tokens("cache_read")?.unwrap_or(0), tokens("cache_write")?.unwrap_or(0));
    Ok(Some(Usage::new(input, output).with_cache(read, written)))
}

pub(super) fn reply(row: &Row<'_>) -> Result<Reply> {
    let text = |column| row.get::<_, Option<String>>(column);
    let mut reply = Reply::new(row.get::<_, String>("text")?)
        .with_reasoning(text("reasoning")?.unwrap_or_default())
        .with_model(text("model")?.unwrap_or_default())
        .with_finish(json(row, "finish")?.unwrap_or_default())
        .with_usage(usage(row)?);
    if let Some((format, native)) = text("native_format")?.zip(text("native")?) {
        reply = reply.with_native(format, native);
    }
    Ok(if text("role")?.as_deref() == Some("background") { reply.background() } else { reply })
}

pub(super) fn calls(log: &Connection, id: &str, position: i64) -> Result<Vec<(ToolCall, CallState)>> {
    let sql = "SELECT * FROM calls c LEFT JOIN results r ON r.conversation_id = c.conversation_id AND r.call_id = c.id
               WHERE c.conversation_id = ? AND position = ? ORDER BY ordinal";
    rows(log, sql, params![id, position], |row| {
        let sent = |arguments| Ok::<_, LogFault>(ToolCall::identified(row.get("id")?, row.get("tool")?, arguments));
        let call = match row.get::<_, Option<String>>("original_arguments")? {
            Some(original) => {
                sent(original)?.mended(row.get("arguments")?, &json::<Vec<_>>(row, "repairs")?.unwrap_or_default())
            }
            None => sent(row.get("arguments")?)?,
        };
        let state = match (row.get::<_, Option<String>>("text")?, row.get::<_, Option<String>>("started_at")?) {
            (Some(text), _) => CallState::Done(result(log, id, row, call.clone(), text)?),
            (None, Some(_)) => CallState::Started,
            (None, None) => CallState::Due,
        };
        Ok((call, state))
    })
}

fn result(log: &Connection, id: &str, row: &Row<'_>, call: ToolCall, text: String) -> Result<ToolResult> {
    let mut output = attachments(log, id, None, Some(call.id()))?
        .into_iter()
        .fold(ToolOutput::new(&*text), ToolOutput::with_attachment);
    output.json = row.get("is_json")?;
    let outcome = match json::<ToolError>(row, "error")? {
        Some(error) => Err(error),
        None => Ok(output),
    };
    let mut result = ToolResult::of(call, outcome).with_updates(json(row, "updates")?.unwrap_or_default());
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

pub(super) fn attachments(
    log: &Connection,
    id: &str,
    position: Option<i64>,
    call: Option<&str>,
) -> Result<Vec<Attachment>> {
    let sql = "SELECT * FROM attachments WHERE conversation_id = ? AND position IS ? AND call_id IS ? ORDER BY rowid";
    rows(log, sql, params![id, position, call], |row| {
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
