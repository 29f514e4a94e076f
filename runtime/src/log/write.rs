//! Writing a run's entries. Writing one twice changes nothing.

use rusqlite::{Connection, OptionalExtension, params};
use serde::Serialize;

use super::{Fault, LogErrorKind, Result};
use crate::agent::{DeclaredTool, Entry, Snapshot};
use crate::call::{Attachment, ToolCall, ToolResult};
use crate::model::{Message, Reply};

pub(super) fn entry(log: &Connection, conversation: &str, entry: &Entry) -> Result<()> {
    let writer = Writer { log, conversation };
    match entry {
        Entry::Snapshot(snapshot) => writer.snapshot(snapshot),
        Entry::Mail(result) => writer
            .run(
                "INSERT OR REPLACE INTO mail VALUES (?, ?, ?)",
                params![conversation, result.call().id(), json(Some(result))?],
            )
            .map(drop),
        Entry::Starting(call) => writer.starting(call),
        // A result from the tool itself replaces one that a loader made up while the call was in flight.
        Entry::Settled(result) => writer.result(result, result.attempts() > 0),
    }
}

struct Writer<'w> {
    log: &'w Connection,
    conversation: &'w str,
}

fn json(value: Option<impl Serialize>) -> Result<Option<String>> {
    Ok(value.map(|value| serde_json::to_string(&value)).transpose()?)
}

fn conflict(what: &str) -> Fault {
    Fault(LogErrorKind::Conflict, format!("{what}; load the conversation from the log again"))
}

impl Writer<'_> {
    fn run(&self, sql: &str, values: impl rusqlite::Params) -> Result<usize> {
        Ok(self.log.prepare_cached(sql)?.execute(values)?)
    }

    fn snapshot(&self, snapshot: &Snapshot) -> Result<()> {
        self.run(
            "INSERT OR IGNORE INTO conversations (id, profile) VALUES (?, ?)",
            params![self.conversation, snapshot.profile],
        )?;
        self.run(
            "INSERT INTO runs (id, conversation_id, instructions, stop, error) VALUES (?1, ?2, ?3, ?4, ?5)
             ON CONFLICT DO UPDATE SET instructions = ?3, stop = ?4, error = ?5",
            params![
                snapshot.run,
                self.conversation,
                snapshot.instructions,
                json(snapshot.stop.as_ref())?,
                snapshot.error
            ],
        )?;
        snapshot.tools.iter().flatten().zip(0..).try_for_each(|(tool, ordinal)| self.declaration(tool, ordinal))?;
        for (message, position) in snapshot.messages.iter().zip(snapshot.from as i64..) {
            match message {
                Message::User(prompt) => {
                    if self.message(snapshot, position, "user", prompt.text())? {
                        self.attachments(Some(position), None, prompt.attachments())?;
                    }
                }
                Message::Assistant(reply) => self.reply(snapshot, position, reply)?,
                Message::Results(results) => results.iter().try_for_each(|result| self.result(result, false))?,
            }
        }
        Ok(())
    }

    fn declaration(&self, tool: &DeclaredTool, ordinal: i64) -> Result<()> {
        let host = json(tool.hosted_by)?;
        let definition = params![tool.name, tool.description, tool.version, tool.schema, host, tool.open];
        let find =
            "SELECT id FROM tools WHERE (name, description, version, schema, hosted_by, is_open) IS (?, ?, ?, ?, ?, ?)";
        let id = match self.log.prepare_cached(find)?.query_row(definition, |row| row.get(0)).optional()? {
            Some(id) => id,
            None => {
                self.run("INSERT INTO tools (name, description, version, schema, hosted_by, is_open) VALUES (?, ?, ?, ?, ?, ?)", definition)?;
                self.log.last_insert_rowid()
            }
        };
        let added_after = tool.added_after.map(|after| after as i64);
        self.run(
            "INSERT OR REPLACE INTO declarations VALUES (?, ?, ?, ?, ?)",
            params![self.conversation, ordinal, id, added_after, tool.gone],
        )
        .map(drop)
    }

    /// True when the message is new.
    fn message(&self, snapshot: &Snapshot, position: i64, role: &str, text: &str) -> Result<bool> {
        // Another run that began here is another run, even with the same prompt.
        let own_run = (position == snapshot.first as i64).then_some(&snapshot.run);
        let values = params![self.conversation, position, role, text, own_run];
        let find = "SELECT role = ?3 AND text = ?4 AND run_id = coalesce(?5, run_id)
                    FROM messages WHERE conversation_id = ?1 AND position = ?2";
        match self.log.prepare_cached(find)?.query_row(values, |row| row.get(0)).optional()? {
            Some(true) => Ok(false),
            Some(false) => Err(conflict("the conversation has gone on elsewhere")),
            None => {
                let insert =
                    "INSERT INTO messages (conversation_id, position, role, text, run_id) VALUES (?, ?, ?, ?, ?)";
                self.run(insert, params![self.conversation, position, role, text, snapshot.run]).map(|_| true)
            }
        }
    }

    fn reply(&self, snapshot: &Snapshot, position: i64, reply: &Reply) -> Result<()> {
        if !self.message(
            snapshot,
            position,
            if reply.is_background() { "background" } else { "assistant" },
            reply.text(),
        )? {
            let mut ids = self
                .log
                .prepare_cached("SELECT id FROM calls WHERE conversation_id = ? AND position = ? ORDER BY ordinal")?;
            let ids: Vec<String> =
                ids.query_map(params![self.conversation, position], |row| row.get(0))?.collect::<Result<_, _>>()?;
            let is_same = ids.iter().eq(reply.calls().iter().map(ToolCall::id));
            return if is_same { Ok(()) } else { Err(conflict("the conversation has gone on elsewhere")) };
        }
        let tokens = reply.usage().map(|usage| [usage.input, usage.cache_read, usage.cache_write, usage.output]);
        let [input, read, written, output] =
            [0, 1, 2, 3].map(|index| tokens.map(|tokens| i64::try_from(tokens[index]).unwrap_or(i64::MAX)));
        let (format, native) = reply.any_native().map(|native| (&native.format, &native.json)).unzip();
        let (finish, callable) = (json(Some(reply.finish()))?, json(snapshot.callable.as_ref())?);
        self.run(
            "UPDATE messages SET (reasoning, model, finish, input_tokens, cache_read_tokens, cache_write_tokens, output_tokens,
                                  callable, native_format, native) = (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
             WHERE conversation_id = ? AND position = ?",
            params![reply.reasoning(), reply.model(), finish, input, read, written, output, callable, format, native, self.conversation, position],
        )?;
        for (call, ordinal) in reply.calls().iter().zip(0_i64..) {
            let insert =
                "INSERT INTO calls (conversation_id, id, position, ordinal, tool, arguments) VALUES (?, ?, ?, ?, ?, ?)";
            self.run(insert, params![self.conversation, call.id(), position, ordinal, call.name(), call.arguments()])?;
        }
        Ok(())
    }

    fn starting(&self, call: &ToolCall) -> Result<()> {
        let claimed = self.run(
            "UPDATE calls SET started_at = strftime('%Y-%m-%dT%H:%M:%fZ')
             WHERE conversation_id = ?1 AND id = ?2 AND started_at IS NULL
               AND NOT EXISTS (SELECT 1 FROM results WHERE conversation_id = ?1 AND call_id = ?2)",
            [self.conversation, call.id()],
        )?;
        if claimed == 0 { Err(conflict("the call has been started or settled before")) } else { self.mended(call) }
    }

    fn mended(&self, call: &ToolCall) -> Result<()> {
        let original = Some(call.original_arguments()).filter(|original| *original != call.arguments());
        let update = "UPDATE calls SET (arguments, original_arguments, repairs) = (?, ?, ?) WHERE conversation_id = ? AND id = ?";
        let repairs = json(Some(call.repairs()).filter(|repairs| !repairs.is_empty()))?;
        self.run(update, params![call.arguments(), original, repairs, self.conversation, call.id()]).map(drop)
    }

    fn result(&self, result: &ToolResult, replaces: bool) -> Result<()> {
        let id = result.call().id();
        self.run("DELETE FROM mail WHERE conversation_id = ? AND call_id = ?", [self.conversation, id])?;
        if replaces {
            self.run("DELETE FROM results WHERE conversation_id = ? AND call_id = ?", [self.conversation, id])?;
            self.run(
                "DELETE FROM attachments WHERE conversation_id = ? AND position IS NULL AND call_id = ?",
                [self.conversation, id],
            )?;
        }
        let full_text = Some(result.full_text()).filter(|full| *full != result.text());
        let (error, updates) =
            (json(result.error())?, json(Some(result.updates()).filter(|updates| !updates.is_empty()))?);
        let detail = result.error().and_then(|error| error.source()).map(ToString::to_string);
        let (is_json, is_interim, latency) =
            (result.is_json(), result.is_interim(), result.latency().as_secs_f64() * 1e3);
        let is_new = self.run(
            "INSERT OR IGNORE INTO results (conversation_id, call_id, text, full_text, is_json, is_interim, error, error_detail,
                                            updates, latency_ms, attempts) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            params![self.conversation, id, result.text(), full_text, is_json, is_interim, error, detail, updates, latency, result.attempts()],
        )?;
        if is_new == 0 {
            Ok(())
        } else {
            self.mended(result.call()).and_then(|()| self.attachments(None, Some(id), result.attachments()))
        }
    }

    fn attachments(&self, position: Option<i64>, call: Option<&str>, attachments: &[Attachment]) -> Result<()> {
        attachments.iter().try_for_each(|it| {
            let values = params![self.conversation, position, call, it.media_type(), it.name(), it.url(), it.bytes()];
            self.run("INSERT INTO attachments VALUES (?, ?, ?, ?, ?, ?, ?)", values).map(drop)
        })
    }
}
