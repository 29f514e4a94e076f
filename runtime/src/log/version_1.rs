//! Turning a conversation that version 1 kept only in the tables into entries.

use rusqlite::{Connection, Row};

use super::rows::{AttachedTo, attachments, calls, read_json, reply, rows};
use super::{LogFault, Result};
use crate::agent::store::{Entry, StoredConversation, entries_of};
use crate::agent::{CallState, Header, OpenStep, Stop};
use crate::call::{Need, ToolResult};
use crate::model::{DeclaredTool, Message, Prompt, Settings};

/// Empty if the tables have no such conversation. The same tables always give the same entries.
pub(super) fn entries(log: &Connection, conversation: &str) -> Result<Vec<Entry>> {
    let Some(mut stored) = last_run(log, conversation)? else { return Ok(Vec::new()) };
    stored.tools = Some(tools(log, conversation)?.into());
    stored.inbox = waiting_results(log, conversation)?;
    rows(log, "SELECT * FROM messages WHERE conversation_id = ? ORDER BY position", [conversation], |row| {
        add_message(log, conversation, row, &mut stored)
    })?;
    if stored.status.stop == Some(Stop::Answer) {
        stored.status.tally.answer = last_text(&stored.history);
    }
    match stored.to_run(conversation)? {
        Some(run) => Ok(entries_of(&run, "version 1")?),
        None => Ok(Vec::new()),
    }
}

fn last_run(log: &Connection, conversation: &str) -> Result<Option<StoredConversation>> {
    let sql = "SELECT r.*, c.profile FROM runs r JOIN conversations c ON c.id = r.conversation_id
               WHERE c.id = ? ORDER BY r.rowid DESC LIMIT 1";
    let read = |row: &Row<'_>| -> Result<StoredConversation> {
        let instructions: Option<String> = row.get("instructions")?;
        let mut stored = StoredConversation::default();
        stored.header = Some(Header {
            id: row.get("id")?,
            profile: row.get("profile")?,
            first: row.get::<_, u32>("position")? as usize,
            settings: Settings { instructions: instructions.map(Into::into), ..Settings::new() },
            ..Header::default()
        });
        stored.status.stop = read_json(row, "stop")?;
        Ok(stored)
    };
    Ok(rows(log, sql, [conversation], read)?.pop())
}

fn add_message(log: &Connection, conversation: &str, row: &Row<'_>, stored: &mut StoredConversation) -> Result<()> {
    let position: i64 = row.get("position")?;
    if position != stored.history.len() as i64 || stored.open.is_some() {
        return Err(LogFault::damaged(format_args!("something before message {position} is missing")));
    }
    if row.get::<_, String>("role")? == "user" {
        let mut prompt = Prompt::new(row.get::<_, String>("text")?);
        for attachment in attachments(log, conversation, AttachedTo::Prompt { position })? {
            prompt = prompt.with_attachment(attachment);
        }
        stored.history.push(Message::User(prompt));
        return Ok(());
    }
    let (calls, states) = calls(log, conversation, position)?.into_iter().unzip();
    let mut step = OpenStep::with_states(reply(row)?.with_calls(calls), states);
    match step.closed() {
        Some(closed) if closed.results().is_empty() => stored.history.push(Message::Assistant(step.reply)),
        Some(closed) => {
            stored.history.push(Message::Assistant(step.reply));
            stored.history.push(Message::Results(closed.results().into()));
        }
        None => {
            if stored.status.stop == Some(Stop::Paused) {
                mark_handed_out(&mut step);
            }
            stored.open = Some(step);
        }
    }
    Ok(())
}

/// Version 1 recorded a call that was to be answered elsewhere as having started.
fn mark_handed_out(step: &mut OpenStep) {
    for (call, state) in step.reply.calls().iter().zip(&mut step.states) {
        if *state == CallState::Started {
            *state = CallState::Waiting { call: call.clone(), need: Need::Answer };
        }
    }
}

fn last_text(history: &[Message]) -> Option<String> {
    history.iter().rev().find_map(|message| match message {
        Message::Assistant(reply) if !reply.is_background() => Some(reply.text().to_owned()),
        _ => None,
    })
}

fn waiting_results(log: &Connection, conversation: &str) -> Result<Vec<ToolResult>> {
    let sql = "SELECT result FROM mail WHERE conversation_id = ?1
               AND call_id NOT IN (SELECT id FROM calls WHERE conversation_id = ?1) ORDER BY rowid";
    rows(log, sql, [conversation], |row| Ok(serde_json::from_str(&row.get::<_, String>(0)?)?))
}

fn tools(log: &Connection, conversation: &str) -> Result<Vec<DeclaredTool>> {
    let sql = "SELECT * FROM declarations JOIN tools ON id = tool_id WHERE conversation_id = ? ORDER BY ordinal";
    rows(log, sql, [conversation], |row| {
        Ok(DeclaredTool {
            name: row.get("name")?,
            description: row.get("description")?,
            version: row.get("version")?,
            schema: row.get("schema")?,
            is_search: false,
            found_by: None,
            hosted_by: read_json(row, "hosted_by")?,
            distinct_null: None,
            open: row.get("is_open")?,
            added_after: row.get::<_, Option<u32>>("added_after")?.map(|after| after as usize),
            gone: row.get("is_gone")?,
            changed_to: None,
            ends_run: false,
            max_calls_per_run: None,
        })
    })
}
