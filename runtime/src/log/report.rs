//! Past runs, for people to read.

use rusqlite::{Connection, params};
use serde::{Deserialize, Serialize};

use super::Result;
use super::rows::{calls, read_json, reply, rows, usage};
use crate::agent::{CallState, Stop};
use crate::call::{ToolCall, ToolResult};
use crate::model::Usage;

/// One past run, from [`RunLog::runs`](super::RunLog::runs).
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LoggedRun {
    /// The run's id.
    pub id: String,
    /// The id to [load](super::RunLog::load) its conversation by.
    pub conversation: String,
    /// When it began, in RFC 3339 and UTC.
    pub started_at: String,
    /// The prompt's text.
    pub prompt: String,
    /// The model that replied last.
    pub model: Option<String>,
    /// The text of the last reply.
    pub text: String,
    /// The results of its calls, each with its call.
    pub results: Vec<ToolResult>,
    /// The calls without a result: pending, running, or cut off with their process.
    pub unfinished: Vec<ToolCall>,
    /// The tokens that it used, with those of its sub-agents.
    pub usage: Usage,
    /// Why it stopped, if it did.
    pub stop: Option<Stop>,
    /// The error that ended it.
    pub error: Option<String>,
}

pub(super) fn runs(
    log: &Connection,
    conversation: Option<&str>,
    most: usize,
    tools: &[String],
) -> Result<Vec<LoggedRun>> {
    let sql = "SELECT * FROM runs WHERE (?3 IS NULL OR conversation_id = ?3) AND (?1 = '[]' OR EXISTS (
                   SELECT 1 FROM messages m JOIN calls c USING (conversation_id, position)
                   WHERE (m.conversation_id, m.run_id) = (runs.conversation_id, runs.id)
                     AND c.tool IN (SELECT value FROM json_each(?1))))
               ORDER BY rowid DESC LIMIT ?2";
    let (tools, most) = (serde_json::to_string(tools)?, i64::try_from(most).unwrap_or(i64::MAX));
    let mut runs = rows(log, sql, params![tools, most, conversation], |row| {
        Ok(LoggedRun {
            id: row.get("id")?,
            conversation: row.get("conversation_id")?,
            started_at: row.get("created_at")?,
            stop: read_json(row, "stop")?,
            error: row.get("error")?,
            prompt: String::new(),
            model: None,
            text: String::new(),
            results: Vec::new(),
            unfinished: Vec::new(),
            usage: Usage::default(),
        })
    })?;
    runs.reverse();
    for run in &mut runs {
        fill(log, run)?;
    }
    Ok(runs)
}

fn fill(log: &Connection, run: &mut LoggedRun) -> Result<()> {
    let sql = "SELECT * FROM messages WHERE conversation_id = ? AND run_id = ? ORDER BY position";
    rows(log, sql, [run.conversation.clone(), run.id.clone()], |row| {
        let message = reply(row)?;
        match row.get::<_, String>("role")?.as_str() {
            "user" if run.prompt.is_empty() => message.text().clone_into(&mut run.prompt),
            "assistant" => {
                message.text().clone_into(&mut run.text);
                run.model = message.model().map(str::to_owned);
            }
            _ => {}
        }
        run.usage = run.usage + message.usage().unwrap_or_default();
        for (call, state) in calls(log, &run.conversation, row.get("position")?)? {
            run.usage = run.usage + nested_usage(log, &run.conversation, call.id())?;
            match state {
                CallState::Done(result) => run.results.push(result),
                _ => run.unfinished.push(call),
            }
        }
        Ok(())
    })?;
    Ok(())
}

fn nested_usage(log: &Connection, conversation: &str, call: &str) -> Result<Usage> {
    let sql = "SELECT * FROM nested_usage WHERE conversation_id = ? AND call_id = ?";
    Ok(rows(log, sql, [conversation, call], usage)?.into_iter().flatten().sum())
}
