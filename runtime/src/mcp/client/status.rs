//! How things stand with a server: what its calls wait on, and its supervisor writes.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use tokio::sync::Notify;
use tokio::time::Instant;

use super::wire::{Link, Mirror};
use crate::call::ToolError;
use crate::json::OwnedJson;
use crate::sync::{Raced, Watched, lock, race};

#[derive(Default)]
pub(super) struct Status {
    pub(super) phase: Phase,
    pub(super) failed_attempts: u64,
    /// Why the last attempt failed, or the last session ended.
    pub(super) last_error: Option<ToolError>,
}

#[derive(Default)]
pub(super) enum Phase {
    /// No supervisor runs: not yet, or no longer since its runtime has shut down.
    #[default]
    Unsupervised,
    Connecting,
    Open(Arc<Session>),
    /// The next attempt is made at this moment, and no sooner.
    BackingOff(Instant),
    /// The next attempt is made as soon as the server is wanted.
    Parked,
}

/// A server that has been greeted and has listed its tools.
pub(super) struct Session {
    pub(super) link: Arc<Link>,
    pub(super) capabilities: OwnedJson,
    pub(super) list: Watched<List>,
    /// A call waits for the list, so the pause before it is read again is cut short.
    pub(super) list_is_wanted: Notify,
    usefulness: Mutex<Usefulness>,
}

/// The most that a session has done.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Usefulness {
    Unused,
    WasCalled,
    AnsweredACall,
}

#[derive(Default)]
pub(super) struct List {
    /// By the server's own names. A call may hold a tool of an earlier list, which has since been withheld.
    pub(super) callable: HashMap<String, Vec<Mirror>>,
    /// How many changes had been announced when the list was last asked for.
    pub(super) changes_seen: u64,
    /// Why it could not be read then.
    pub(super) error: Option<ToolError>,
}

impl List {
    fn outcome(&self) -> Result<(), ToolError> {
        match &self.error {
            Some(error) => Err(error.clone()),
            None => Ok(()),
        }
    }
}

impl Session {
    pub(super) fn new(link: Arc<Link>, capabilities: OwnedJson) -> Self {
        let usefulness = Mutex::new(Usefulness::Unused);
        Self { link, capabilities, list: Watched::default(), list_is_wanted: Notify::new(), usefulness }
    }

    pub(super) fn usefulness(&self) -> Usefulness {
        *lock(&self.usefulness)
    }

    pub(super) fn note(&self, usefulness: Usefulness) {
        let mut most = lock(&self.usefulness);
        *most = usefulness.max(*most);
    }

    /// Waits until the list has been read since the last change that was announced.
    pub(super) async fn catch_up(&self) -> Result<(), ToolError> {
        match race(self.until_list_is_current(), self.link.inbox.closed()).await {
            Raced::Finished(outcome) if self.link.inbox.why_closed().is_none() => outcome,
            // A session that has ended takes no call, so its list does not matter.
            _ => Ok(()),
        }
    }

    async fn until_list_is_current(&self) -> Result<(), ToolError> {
        let announced = || self.link.inbox.list_changes.read(|count| *count);
        if self.list.read(|list| list.changes_seen) < announced() {
            self.list_is_wanted.notify_one();
        }
        loop {
            let changes = announced();
            let once_read = |list: &List| if list.changes_seen >= changes { Some(list.outcome()) } else { None };
            self.list.until(once_read).await?;
            if announced() == changes {
                return Ok(());
            }
        }
    }
}
