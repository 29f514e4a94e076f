//! How things stand with a server: what its calls wait on, and its supervisor writes.

use std::collections::HashMap;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

use tokio::time::Instant;

use super::wire::{Link, Mirror};
use crate::call::ToolError;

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
    /// The next attempt is made at this moment.
    BackingOff(Instant),
    /// The next attempt is made when the server is wanted.
    Parked,
}

/// A server that has been greeted and has listed its tools.
pub(super) struct Session {
    pub(super) link: Arc<Link>,
    /// By the server's own names. A call may hold a tool of an earlier list, which has since been withheld.
    pub(super) callable: Mutex<HashMap<String, Vec<Mirror>>>,
    pub(super) has_answered_a_call: AtomicBool,
}
