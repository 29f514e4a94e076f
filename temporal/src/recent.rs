//! The conversations that a worker stepped last, so that their next step reads only what is new.

use std::collections::VecDeque;
use std::sync::{Mutex, PoisonError};

use toolwright::Conversation;

pub(crate) struct Recent {
    /// Oldest first.
    conversations: Mutex<VecDeque<Conversation>>,
    most: usize,
}

impl Recent {
    pub(crate) fn new(most: usize) -> Self {
        Self { conversations: Mutex::default(), most }
    }

    pub(crate) fn take(&self, id: &str) -> Option<Conversation> {
        let mut conversations = self.conversations.lock().unwrap_or_else(PoisonError::into_inner);
        let position = conversations.iter().position(|kept| kept.run().conversation_id() == id)?;
        conversations.remove(position)
    }

    pub(crate) fn keep(&self, conversation: Conversation) {
        let mut conversations = self.conversations.lock().unwrap_or_else(PoisonError::into_inner);
        conversations.push_back(conversation);
        if conversations.len() > self.most {
            conversations.pop_front();
        }
    }
}
