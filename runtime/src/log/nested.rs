//! The tables of the calls that tools make, and of the tokens that sub-agents use.

use rusqlite::params;

use super::Result;
use super::tables::{Tables, json_text, token_columns};
use crate::call::CallState;
use crate::executor::{Record, RecordKind};

impl Tables<'_> {
    pub(super) fn write_nested(&self, outermost: &str, record: &Record) -> Result<()> {
        let Record { id, kind } = record;
        match kind {
            RecordKind::Made(call) => self.execute(
                "INSERT INTO nested_calls (conversation_id, id, call_id, parent_id, tool, arguments)
                 VALUES (?, ?, ?, ?, ?, ?)",
                [self.conversation, call.id(), outermost, id, call.name(), call.arguments()],
            ),
            RecordKind::State(CallState::Done(result)) => self.execute(
                "UPDATE nested_calls SET (arguments, text, error) = (?3, ?4, ?5) WHERE conversation_id = ?1 AND id = ?2",
                params![
                    self.conversation,
                    id,
                    result.call().arguments(),
                    result.full_text(),
                    json_text(result.error())?
                ],
            ),
            RecordKind::State(state) if state.may_have_started() => self.execute(
                "UPDATE nested_calls SET started_at = coalesce(started_at, strftime('%Y-%m-%dT%H:%M:%fZ'))
                 WHERE conversation_id = ? AND id = ?",
                [self.conversation, id],
            ),
            RecordKind::Spent(spending) => {
                let [input, cache_read, cache_write, output] = token_columns(spending.usage);
                self.execute(
                    "INSERT INTO nested_usage VALUES (?, ?, ?, ?, ?, ?, ?)",
                    params![self.conversation, outermost, id, input, cache_read, cache_write, output],
                )
            }
            RecordKind::State(_) | RecordKind::Contract(_) | RecordKind::Checkpoint(_) => Ok(()),
        }
    }
}
