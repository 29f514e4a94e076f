//! A view's messages, kept from one request to the next so that only the new ones are worked out.

use super::View;
use crate::model::{Message, Settings};

/// Not saved, since it follows from the view and the history.
#[derive(Clone, Default)]
pub(in crate::agent::run) struct Sent {
    pub(super) messages: Vec<Message>,
    made_from: Option<Box<Source>>,
    /// Set while the messages ask for a summary.
    pub(super) summary_settings: Option<Box<Settings>>,
}

/// What the messages were made from.
#[derive(Clone)]
struct Source {
    view: View,
    history_length: usize,
}

impl Sent {
    pub(super) fn for_summary(messages: Vec<Message>, settings: Settings) -> Self {
        Self { messages, made_from: None, summary_settings: Some(Box::new(settings)) }
    }

    pub(super) fn bring_up_to(&mut self, view: &View, history: &[Message]) {
        let known = match self.made_from.as_deref() {
            Some(source) if source.view == *view => source.history_length,
            _ => {
                *self = Self { messages: Vec::from_iter(view.head(history)), ..Self::default() };
                view.start
            }
        };
        self.messages.extend(view.messages(history, known..history.len()));
        self.made_from = Some(Box::new(Source { view: view.clone(), history_length: history.len() }));
    }
}
