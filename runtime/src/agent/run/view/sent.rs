//! A view's messages, kept from one request to the next so that only the new ones are worked out.

use super::View;
use crate::model::{Message, Settings};

/// Not saved, since it follows from the view and the history.
#[derive(Clone, Default)]
pub(in crate::agent::run) struct Sent {
    pub(super) messages: Vec<Message>,
    /// The view that they were made under, and the length of the history then.
    made_from: Option<Box<(View, usize)>>,
    /// Set while the messages ask for a summary.
    pub(super) summary_settings: Option<Box<Settings>>,
}

impl Sent {
    pub(super) fn for_summary(messages: Vec<Message>, settings: Settings) -> Self {
        Self { messages, made_from: None, summary_settings: Some(Box::new(settings)) }
    }

    pub(super) fn bring_up_to(&mut self, view: &View, history: &[Message]) {
        let known = match self.made_from.as_deref() {
            Some((earlier, length)) if earlier == view => *length,
            _ => {
                *self = Self { messages: Vec::from_iter(view.head(history)), ..Self::default() };
                view.start
            }
        };
        self.messages.extend(view.messages(history, known..history.len()));
        self.made_from = Some(Box::new((view.clone(), history.len())));
    }
}
