//! A tool's progress and updates, on their way to its supervisor and to listeners.

use std::collections::VecDeque;
use std::sync::Arc;

use super::emit::Emitter;
use super::inbox::MAX_WAITING_UPDATES;
use super::jobs::{Background, BackgroundPlace};
use crate::call::{Progress, Secrets};
use crate::sync::Watched;
use crate::tool::{Link, MAX_LISTED_UPDATES};

/// Where a call's updates go.
#[derive(Clone, Copy, PartialEq)]
enum Delivery {
    /// To the model: the first answers the call, and the others follow as results of their own.
    AsResults,
    /// Into a list on the final result, since the turn cannot be released.
    Listed,
}

pub(super) struct Update {
    pub(super) role: UpdateRole,
    pub(super) message: String,
}

/// How one update reaches the model.
pub(super) enum UpdateRole {
    /// In the list on the final result.
    Listed,
    /// As the call's own result.
    Answer,
    /// As a later result, with this id.
    FollowUp(String),
}

impl Update {
    /// The id of the result that carries it, if it has one of its own.
    pub(super) fn id(&self, call_id: &str) -> Option<String> {
        match &self.role {
            UpdateRole::Listed => None,
            UpdateRole::Answer => Some(call_id.to_owned()),
            UpdateRole::FollowUp(id) => Some(id.clone()),
        }
    }
}

#[derive(Default)]
pub(super) struct Outbox {
    pub(super) waiting: VecDeque<Update>,
    sent: u64,
    /// Taken at the first update, if that is to release the turn.
    pub(super) place: Option<BackgroundPlace>,
}

/// The executor's end of a tool's context.
pub(super) struct Reporter {
    pub(super) call_id: String,
    /// None if the turn cannot be released.
    pub(super) background: Option<Background>,
    pub(super) outbox: Arc<Watched<Outbox>>,
    pub(super) emitter: Emitter,
    pub(super) secrets: Secrets,
    /// With `after_call` hooks, listeners hear an update only from the supervisor, once those have seen it.
    pub(super) has_after_hooks: bool,
}

impl Link for Reporter {
    fn progress(&self, mut progress: Progress) {
        self.secrets.mask_progress(&mut progress);
        self.emitter.progressed(&self.call_id, progress);
    }

    fn update(&self, mut message: String) {
        self.secrets.mask(&mut message);
        // All under one lock, so that updates from several threads keep the order of their numbers.
        self.outbox.update(|outbox| {
            if outbox.sent == 0 {
                outbox.place = self.background.as_ref().and_then(Background::take_place);
            }
            let delivery = if outbox.place.is_some() { Delivery::AsResults } else { Delivery::Listed };
            let update = Update { role: self.role_of_update(delivery, outbox.sent), message };
            outbox.sent += 1;
            if !self.has_after_hooks {
                self.emitter.updated(&self.call_id, update.id(&self.call_id), update.message.clone());
            }
            match delivery {
                // The first may be the one that answers the call.
                Delivery::AsResults if outbox.waiting.len() >= MAX_WAITING_UPDATES => _ = outbox.waiting.remove(1),
                Delivery::AsResults => {}
                Delivery::Listed => outbox.waiting.truncate(MAX_LISTED_UPDATES - 1),
            }
            outbox.waiting.push_back(update);
        });
    }
}

impl Reporter {
    fn role_of_update(&self, delivery: Delivery, number: u64) -> UpdateRole {
        match delivery {
            Delivery::Listed => UpdateRole::Listed,
            Delivery::AsResults if number == 0 => UpdateRole::Answer,
            Delivery::AsResults => UpdateRole::FollowUp(format!("{}_update_{number}", self.call_id)),
        }
    }
}
