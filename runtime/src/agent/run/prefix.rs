//! Noticing when the start that a conversation's requests share has changed.

use serde::{Deserialize, Serialize};

use super::Run;
use crate::model::{Message, Settings};

/// What became of the start that a conversation's requests share: its instructions and its declarations.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Prefix {
    /// The next request is to declare the tools anew.
    pub(super) wants_refresh: bool,
    /// It has changed since a provider signed a reply.
    pub(super) has_changed: bool,
}

impl Run {
    pub(super) fn note_instructions(&mut self, new: &Settings) {
        if new.instructions != self.header.settings.instructions {
            self.note_changed_prefix();
        }
    }

    pub(super) fn note_changed_prefix(&mut self) {
        let is_signed = |step: &Message| matches!(step, Message::Assistant(reply) if reply.any_native().is_some());
        let open_is_signed = self.open_step().is_some_and(|step| step.reply.any_native().is_some());
        if open_is_signed || self.history.iter().any(is_signed) {
            self.prefix.has_changed = true;
        }
    }
}
