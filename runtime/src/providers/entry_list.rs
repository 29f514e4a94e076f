//! The entries of a history as a JSON list, written straight into a request's body.

use super::history::{Entry, Part};
use super::recipient::Recipient;
use crate::json::Json;

const ANNOUNCEMENT: Around = Around { open: r#"{"role":"system","content":["#, close: "]}" };

pub(super) struct EntryList<'e, 'w> {
    pub(super) entries: &'e [Entry<'w>],
    pub(super) around_replies: Around,
}

/// What stands before and after a message's parts, which have commas between them.
#[derive(Clone, Copy)]
pub(super) struct Around {
    pub(super) open: &'static str,
    pub(super) close: &'static str,
}

impl EntryList<'_, '_> {
    /// The text of a body that has a [gap](Json::GAP) for the list.
    pub(super) fn written_into(&self, body: Json<'_>, recipient: &Recipient) -> String {
        recipient.with_body_fields(body).to_text_filling_gap(self.bytes(), |text| self.write(text))
    }

    /// The most bytes that it takes.
    fn bytes(&self) -> usize {
        let mut bytes = "[]".len() + self.entries.len();
        for entry in self.entries {
            bytes += match entry {
                Entry::User(json) | Entry::Results(json) | Entry::System(json) => json.len(),
                Entry::Reply(parts) => self.around_replies.bytes(parts),
                Entry::Announcement(parts) => ANNOUNCEMENT.bytes(parts),
            };
        }
        bytes
    }

    fn write(&self, text: &mut String) {
        text.push('[');
        for (index, entry) in self.entries.iter().enumerate() {
            if index > 0 {
                text.push(',');
            }
            match entry {
                Entry::User(json) | Entry::Results(json) | Entry::System(json) => text.push_str(json),
                Entry::Reply(parts) => self.around_replies.write(parts, text),
                Entry::Announcement(parts) => ANNOUNCEMENT.write(parts, text),
            }
        }
        text.push(']');
    }
}

impl Around {
    fn bytes(self, parts: &[&Part]) -> usize {
        let inside: usize = parts.iter().map(|part| part.json.len() + ",".len()).sum();
        self.open.len() + inside + self.close.len()
    }

    fn write(self, parts: &[&Part], text: &mut String) {
        text.push_str(self.open);
        for (index, part) in parts.iter().enumerate() {
            if index > 0 {
                text.push(',');
            }
            text.push_str(&part.json);
        }
        text.push_str(self.close);
    }
}
