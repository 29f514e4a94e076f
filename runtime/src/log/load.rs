//! Reading a conversation back.

use std::time::Duration;

use rusqlite::{Connection, Row, params};
use serde::de::DeserializeOwned;

use super::{Fault, LogErrorKind, Result};
use crate::agent::{DeclaredTool, Recovered, Recovery, Run};
use crate::call::{Attachment, ToolCall, ToolError, ToolOutput, ToolResult};
use crate::json::quoted;
use crate::model::{Message, Prompt, Reply, Usage};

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

pub(super) fn conversation(log: &Connection, id: &str) -> Result<Run> {
    let last_run = "SELECT r.*, c.profile FROM runs r JOIN conversations c ON c.id = r.conversation_id WHERE c.id = ? ORDER BY r.rowid DESC LIMIT 1";
    let found = rows(log, last_run, [id], |row| {
        Ok(Recovery {
            conversation: id.to_owned(),
            run: row.get("id")?,
            profile: row.get("profile")?,
            instructions: row.get("instructions")?,
            stop: json(row, "stop")?,
            tools: tools(log, id)?,
            history: Vec::new(),
            first: usize::MAX,
            open: None,
            mail: mail(log, id)?,
        })
    })?;
    let missing = || Fault(LogErrorKind::NotFound, format!("there is no conversation {}", quoted(id)));
    let mut recovery = found.into_iter().next().ok_or_else(missing)?;
    rows(log, "SELECT * FROM messages WHERE conversation_id = ? ORDER BY position", [id], |row| {
        add_message(log, row, &mut recovery)
    })?;
    Run::recover(recovery).map_err(Fault::damaged)
}

fn add_message(log: &Connection, row: &Row<'_>, recovery: &mut Recovery) -> Result<()> {
    let (id, position): (_, i64) = (&recovery.conversation, row.get("position")?);
    if position != recovery.history.len() as i64 || recovery.open.is_some() {
        return Err(Fault::damaged(format_args!("something before message {position} is missing")));
    }
    if row.get::<_, String>("run_id")? == recovery.run {
        recovery.first = recovery.first.min(recovery.history.len());
    }
    if row.get::<_, String>("role")? == "user" {
        let prompt = attachments(log, id, Some(position), None)?
            .into_iter()
            .fold(Prompt::new(row.get::<_, String>("text")?), Prompt::with_attachment);
        recovery.history.push(Message::User(prompt));
        return Ok(());
    }
    let (calls, states): (Vec<_>, Vec<_>) = calls(log, id, position)?.into_iter().unzip();
    let reply = reply(row)?.with_calls(calls);
    let done = |state: &Recovered| if let Recovered::Done(result) = state { Some(result.clone()) } else { None };
    match states.iter().map(done).collect::<Option<Vec<_>>>() {
        None => recovery.open = Some((reply, states)),
        Some(results) => {
            recovery.history.push(Message::Assistant(reply));
            recovery.history.extend((!results.is_empty()).then(|| Message::Results(results.into())));
        }
    }
    Ok(())
}

fn mail(log: &Connection, id: &str) -> Result<Vec<ToolResult>> {
    let sql = "SELECT result FROM mail WHERE conversation_id = ?1
               AND call_id NOT IN (SELECT id FROM calls WHERE conversation_id = ?1) ORDER BY rowid";
    rows(log, sql, [id], |row| Ok(serde_json::from_str(&row.get::<_, String>(0)?)?))
}

fn tools(log: &Connection, id: &str) -> Result<Vec<DeclaredTool>> {
    rows(
        log,
        "SELECT * FROM declarations JOIN tools ON id = tool_id WHERE conversation_id = ? ORDER BY ordinal",
        [id],
        |row| {
            Ok(DeclaredTool {
                name: row.get("name")?,
                description: row.get("description")?,
                version: row.get("version")?,
                schema: row.get("schema")?,
                hosted_by: json(row, "hosted_by")?,
                open: row.get("is_open")?,
                added_after: row.get::<_, Option<u32>>("added_after")?.map(|after| after as usize),
                gone: row.get("is_gone")?,
            })
        },
    )
}

pub(super) fn reply(row: &Row<'_>) -> Result<Reply> {
    let text = |column| row.get::<_, Option<String>>(column);
    let tokens = |kind: &str| {
        row.get::<_, Option<i64>>(format!("{kind}_tokens").as_str()).map(|count| count.map(|count| count.max(0) as u64))
    };
    let usage = tokens("input")?.zip(tokens("output")?).map(|(input, output)| Usage::new(input, output));
    let (read, written) = (tokens("cache_read")?.unwrap_or(0), tokens("cache_write")?.unwrap_or(0));
    let mut reply = Reply::new(row.get::<_, String>("text")?)
        .with_reasoning(text("reasoning")?.unwrap_or_default())
        .with_model(text("model")?.unwrap_or_default())
        .with_finish(json(row, "finish")?.unwrap_or_default())
        .with_usage(usage.map(|usage| usage.with_cache(read, written)));
    if let Some((format, native)) = text("native_format")?.zip(text("native")?) {
        reply = reply.with_native(format, native);
    }
    Ok(if text("role")?.as_deref() == Some("background") { reply.background() } else { reply })
}

pub(super) fn calls(log: &Connection, id: &str, position: i64) -> Result<Vec<(ToolCall, Recovered)>> {
    let sql = "SELECT * FROM calls c LEFT JOIN results r ON r.conversation_id = c.conversation_id AND r.call_id = c.id
               WHERE c.conversation_id = ? AND position = ? ORDER BY ordinal";
    rows(log, sql, params![id, position], |row| {
        let sent = |arguments| Ok::<_, Fault>(ToolCall::identified(row.get("id")?, row.get("tool")?, arguments));
        let call = match row.get::<_, Option<String>>("original_arguments")? {
            Some(original) => {
                sent(original)?.mended(row.get("arguments")?, &json::<Vec<_>>(row, "repairs")?.unwrap_or_default())
            }
            None => sent(row.get("arguments")?)?,
        };
        let state = match (row.get::<_, Option<String>>("text")?, row.get::<_, Option<String>>("started_at")?) {
            (Some(text), _) => Recovered::Done(result(log, id, row, call.clone(), text)?),
            (None, Some(_)) => Recovered::Started,
            (None, None) => Recovered::NotStarted,
        };
        Ok((call, state))
    })
}

fn result(log: &Connection, id: &str, row: &Row<'_>, call: ToolCall, text: String) -> Result<ToolResult> {
    let mut output = attachments(log, id, None, Some(call.id()))?
        .into_iter()
        .fold(ToolOutput::new(&*text), ToolOutput::with_attachment);
    output.json = row.get("is_json")?;
    let detail: Option<String> = row.get("error_detail")?;
    let error = json::<ToolError>(row, "error")?.map(|error| detail.into_iter().fold(error, ToolError::with_source));
    let mut result =
        ToolResult::of(call, error.map_or(Ok(output), Err)).with_updates(json(row, "updates")?.unwrap_or_default());
    if let Some(full_text) = row.get("full_text")? {
        result = result.with_cut_text(text, full_text);
    }
    result.latency = Duration::try_from_secs_f64(row.get::<_, f64>("latency_ms")? / 1e3).unwrap_or_default();
    result.attempts = row.get("attempts")?;
    Ok(if row.get("is_interim")? { result.interim() } else { result })
}

fn attachments(log: &Connection, id: &str, position: Option<i64>, call: Option<&str>) -> Result<Vec<Attachment>> {
    let sql = "SELECT * FROM attachments WHERE conversation_id = ? AND position IS ? AND call_id IS ? ORDER BY rowid";
    rows(log, sql, params![id, position, call], |row| {
        let media_type: String = row.get("media_type")?;
        let attachment = match row.get::<_, Option<String>>("url")? {
            Some(url) => Attachment::from_url(media_type, url),
            None => Attachment::from_bytes(media_type, row.get::<_, Vec<u8>>("content")?),
        };
        Ok(row.get::<_, Option<String>>("name")?.into_iter().fold(attachment, Attachment::with_name))
    })
}
