//! Keeping the tables that people query up to date with the entries.

use std::collections::HashSet;

use rusqlite::{Connection, OptionalExtension, params};
use serde::Serialize;

use super::Result;
use super::rows::{AttachedTo, rows};
use crate::agent::store::Change;
use crate::agent::{CallState, Header};
use crate::call::{Attachment, ToolCall, ToolResult};
use crate::model::{DeclaredTool, Prompt, Reply, Usage};

/// The id of the newest run of the conversation `?1`.
macro_rules! current_run {
    () => {
        "(SELECT id FROM runs WHERE conversation_id = ?1 ORDER BY rowid DESC LIMIT 1)"
    };
}

pub(super) struct Tables<'t> {
    pub(super) log: &'t Connection,
    pub(super) conversation: &'t str,
}

impl Tables<'_> {
    pub(super) fn apply(&self, change: &Change) -> Result<()> {
        match change {
            Change::Run(header) => self.write_run(header),
            Change::Tools { position, tools } => {
                self.write_declarations(*position as i64, tools.as_deref().unwrap_or_default())
            }
            Change::Callable(names) => self.execute(
                "UPDATE conversations SET callable = ?2 WHERE id = ?1",
                params![self.conversation, json_text(names.as_ref())?],
            ),
            Change::Prompt { position, prompt } => self.write_prompt(*position as i64, prompt),
            Change::Reply { position, reply } => self.write_reply(*position as i64, reply),
            Change::Edit(call) => self.write_arguments(call),
            Change::Call { state: CallState::Done(result), detail, .. } => self.write_result(result, detail.as_deref()),
            Change::Call { id, state, .. } if state.may_have_started() => self.write_start(id),
            Change::Nested { id, records } => records.iter().try_for_each(|record| self.write_nested(id, record)),
            Change::Call { .. } | Change::Repeat(_) | Change::StepEnded | Change::Standing(_) | Change::View(_) => {
                Ok(())
            }
            Change::Status(status) => self.execute(
                concat!("UPDATE runs SET stop = ?2, error = NULL WHERE conversation_id = ?1 AND id = ", current_run!()),
                params![self.conversation, json_text(status.stop.as_ref())?],
            ),
            Change::Failed(message) => self.execute(
                concat!("UPDATE runs SET error = ?2 WHERE conversation_id = ?1 AND id = ", current_run!()),
                params![self.conversation, message],
            ),
            Change::Waiting(results) => results.iter().try_for_each(|result| self.write_waiting(result)),
            Change::Arrived(result) => self.write_waiting(result),
        }
    }

    pub(super) fn execute(&self, sql: &str, values: impl rusqlite::Params) -> Result<()> {
        self.log.prepare_cached(sql)?.execute(values)?;
        Ok(())
    }

    fn write_run(&self, header: &Header) -> Result<()> {
        self.execute(
            "INSERT OR IGNORE INTO conversations (id, profile) VALUES (?, ?)",
            params![self.conversation, header.profile],
        )?;
        // A new prompt cancels what the last run was waiting on.
        self.execute(
            concat!(r#"UPDATE runs SET stop = '"cancelled"' WHERE conversation_id = ?1 AND stop = '"paused"' AND id != ?2 AND id = "#, current_run!()),
            [self.conversation, &header.id],
        )?;
        self.execute(
            "INSERT INTO runs (conversation_id, id, instructions, position) VALUES (?1, ?2, ?3, ?4)
             ON CONFLICT DO UPDATE SET instructions = ?3",
            params![self.conversation, header.id, header.settings.instructions.as_deref(), header.first as i64],
        )
    }

    fn write_declarations(&self, position: i64, tools: &[DeclaredTool]) -> Result<()> {
        let sql = "SELECT tool_id FROM declarations WHERE conversation_id = ? AND retired_after IS NULL";
        let earlier: Vec<i64> = rows(self.log, sql, [self.conversation], |row| Ok(row.get(0)?))?;
        let mut to_retire: HashSet<_> = earlier.iter().copied().collect();
        for (tool, ordinal) in tools.iter().zip(0_i64..) {
            let id = self.tool_id(tool)?;
            if to_retire.remove(&id) {
                self.execute(
                    "UPDATE declarations SET ordinal = ?3, is_gone = ?4
                     WHERE conversation_id = ?1 AND tool_id = ?2 AND retired_after IS NULL",
                    params![self.conversation, id, ordinal, tool.gone],
                )?;
                continue;
            }
            let added_after = match tool.added_after {
                Some(after) => Some(after as i64),
                None if earlier.is_empty() => None,
                None => Some(position),
            };
            self.execute(
                "INSERT INTO declarations (conversation_id, tool_id, ordinal, is_gone, added_after) VALUES (?, ?, ?, ?, ?)",
                params![self.conversation, id, ordinal, tool.gone, added_after],
            )?;
        }
        for id in to_retire {
            self.execute(
                "UPDATE declarations SET retired_after = ?3
                 WHERE conversation_id = ?1 AND tool_id = ?2 AND retired_after IS NULL",
                params![self.conversation, id, position],
            )?;
        }
        Ok(())
    }

    /// Each distinct definition is stored once.
    fn tool_id(&self, tool: &DeclaredTool) -> Result<i64> {
        let host = json_text(tool.hosted_by)?;
        let definition = params![tool.name, tool.description, tool.version, tool.schema, host, tool.open];
        let find =
            "SELECT id FROM tools WHERE (name, description, version, schema, hosted_by, is_open) IS (?, ?, ?, ?, ?, ?)";
        if let Some(id) = self.log.prepare_cached(find)?.query_row(definition, |row| row.get(0)).optional()? {
            return Ok(id);
        }
        let insert =
            "INSERT INTO tools (name, description, version, schema, hosted_by, is_open) VALUES (?, ?, ?, ?, ?, ?)";
        self.execute(insert, definition)?;
        Ok(self.log.last_insert_rowid())
    }

    fn write_message(&self, position: i64, role: &str, text: &str) -> Result<()> {
        self.execute(
            concat!(
                "INSERT INTO messages (conversation_id, position, role, text, run_id) VALUES (?1, ?2, ?3, ?4, ",
                current_run!(),
                ")"
            ),
            params![self.conversation, position, role, text],
        )
    }

    fn write_prompt(&self, position: i64, prompt: &Prompt) -> Result<()> {
        self.write_message(position, "user", prompt.text())?;
        self.write_attachments(AttachedTo::Prompt { position }, prompt.attachments())
    }

    fn write_reply(&self, position: i64, reply: &Reply) -> Result<()> {
        self.write_message(position, if reply.is_background() { "background" } else { "assistant" }, reply.text())?;
        let native = reply.any_native();
        self.execute(
            "UPDATE messages SET (reasoning, model, finish, native_format, native) = (?3, ?4, ?5, ?6, ?7),
                                 callable = (SELECT callable FROM conversations WHERE id = ?1)
             WHERE conversation_id = ?1 AND position = ?2",
            params![
                self.conversation,
                position,
                reply.reasoning(),
                reply.model(),
                json_text(Some(reply.finish()))?,
                native.map(|native| &native.format),
                native.map(|native| &native.json),
            ],
        )?;
        if let Some(usage) = reply.usage() {
            let [input, cache_read, cache_write, output] = token_columns(usage);
            self.execute(
                "UPDATE messages SET (input_tokens, cache_read_tokens, cache_write_tokens, output_tokens) = (?3, ?4, ?5, ?6)
                 WHERE conversation_id = ?1 AND position = ?2",
                params![self.conversation, position, input, cache_read, cache_write, output],
            )?;
        }
        for (call, ordinal) in reply.calls().iter().zip(0_i64..) {
            self.execute(
                "INSERT INTO calls (conversation_id, id, position, ordinal, tool, arguments) VALUES (?, ?, ?, ?, ?, ?)",
                params![self.conversation, call.id(), position, ordinal, call.name(), call.arguments()],
            )?;
        }
        Ok(())
    }

    fn write_start(&self, id: &str) -> Result<()> {
        self.execute(
            "UPDATE calls SET started_at = strftime('%Y-%m-%dT%H:%M:%fZ') WHERE conversation_id = ? AND id = ?",
            [self.conversation, id],
        )
    }

    fn write_arguments(&self, call: &ToolCall) -> Result<()> {
        let original =
            if call.original_arguments() == call.arguments() { None } else { Some(call.original_arguments()) };
        self.execute(
            "UPDATE calls SET (arguments, original_arguments, repairs) = (?, ?, ?) WHERE conversation_id = ? AND id = ?",
            params![call.arguments(), original, json_list(call.repairs())?, self.conversation, call.id()],
        )
    }

    fn write_result(&self, result: &ToolResult, error_detail: Option<&str>) -> Result<()> {
        let id = result.call().id();
        let full_text = if result.full_text() == result.text() { None } else { Some(result.full_text()) };
        self.execute("DELETE FROM mail WHERE conversation_id = ? AND call_id = ?", [self.conversation, id])?;
        self.execute(
            "INSERT INTO results (conversation_id, call_id, text, full_text, is_json, is_interim, error, error_detail,
                                  updates, latency_ms, attempts) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            params![
                self.conversation,
                id,
                result.text(),
                full_text,
                result.is_json(),
                result.is_interim(),
                json_text(result.error())?,
                error_detail,
                json_list(result.updates())?,
                result.latency().as_secs_f64() * 1e3,
                result.attempts(),
            ],
        )?;
        self.write_arguments(result.call())?;
        self.write_attachments(AttachedTo::Result { call: id }, result.full_attachments())
    }

    fn write_waiting(&self, result: &ToolResult) -> Result<()> {
        self.execute(
            "INSERT OR IGNORE INTO mail SELECT ?1, ?2, ?3
             WHERE NOT EXISTS (SELECT 1 FROM calls WHERE conversation_id = ?1 AND id = ?2)",
            params![self.conversation, result.call().id(), json_text(Some(result))?],
        )
    }

    fn write_attachments(&self, owner: AttachedTo<'_>, attachments: &[Attachment]) -> Result<()> {
        for attachment in attachments {
            self.execute(
                "INSERT INTO attachments VALUES (?, ?, ?, ?, ?, ?, ?)",
                params![
                    self.conversation,
                    owner.position(),
                    owner.call_id(),
                    attachment.media_type(),
                    attachment.name(),
                    attachment.url(),
                    attachment.bytes()
                ],
            )?;
        }
        Ok(())
    }
}

pub(super) fn token_columns(usage: Usage) -> [i64; 4] {
    [usage.input, usage.cache_read, usage.cache_write, usage.output]
        .map(|count| i64::try_from(count).unwrap_or(i64::MAX))
}

pub(super) fn json_text(value: Option<impl Serialize>) -> Result<Option<String>> {
    let Some(value) = value else { return Ok(None) };
    Ok(Some(serde_json::to_string(&value)?))
}

/// NULL for an empty list.
fn json_list(items: &[impl Serialize]) -> Result<Option<String>> {
    if items.is_empty() { Ok(None) } else { json_text(Some(items)) }
}
