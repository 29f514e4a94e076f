//! A view's messages, kept from one request to the next so that only the new ones are worked out.

use super::View;
use crate::model::Message;

/// Not saved: all but `before_overflow` follows from the view and the history.
#[derive(Clone, Default)]
pub(in crate::agent::run) struct Sent {
    messages: Vec<Message>,
    /// The view that they were made under, and the length of the history then.
    made_from: Option<(View, usize)>,
    /// The view from before the overflows of this step, to go back to if no smaller one is accepted either.
    pub(super) before_overflow: Option<View>,
}

impl Sent {
    pub(super) fn messages(&self) -> &[Message] {
        &self.messages
    }

    pub(super) fn bring_up_to(&mut self, view: &View, history: &[Message]) {
        let known = match &self.made_from {
            Some((earlier, length)) if earlier == view => *length,
            _ => {
                self.messages = Vec::from_iter(view.head(history));
                view.start
            }
        };
        self.messages.extend(view.messages(history, known..history.len()));
        self.made_from = Some((view.clone(), history.len()));
    }

    /// Puts the messages of a request for a summary in the place of the view's.
    pub(super) fn replace(&mut self, messages: Vec<Message>) {
        self.messages = messages;
        self.made_from = None;
    }

    pub(in crate::agent::run) fn forget_overflows(&mut self) {
        self.before_overflow = None;
    }
}
