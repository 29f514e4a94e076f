//! What a server's tools share. When the last of them is dropped, so is the server.

use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use tokio::time::Instant;

use super::call::{Call, MakeCall};
use super::follower::{Destination, WeakDestination};
use super::options::ClientOptions;
use super::status::{Phase, Session, Status};
use super::supervisor::Supervisor;
use crate::call::ToolError;
use crate::sync::{AbortOnDrop, Watched, lock};
use crate::toolset::Toolset;

/// A call fails at once if the next attempt to connect is further off.
const LONGEST_WAIT_FOR_AN_ATTEMPT: Duration = Duration::from_secs(5);

type WeakToolset = Box<dyn Fn() -> Option<Toolset> + Send + Sync>;

pub(super) struct Connection {
    options: Arc<ClientOptions>,
    status: Arc<Watched<Status>>,
    /// Weak, since the toolset's tools keep the connection.
    toolset: OnceLock<WeakToolset>,
    supervisor: Mutex<Option<AbortOnDrop>>,
}

impl Connection {
    pub(super) fn new(options: ClientOptions) -> Self {
        Self {
            options: Arc::new(options),
            status: Arc::default(),
            toolset: OnceLock::new(),
            supervisor: Mutex::default(),
        }
    }

    /// Names the toolset that is to hold the server's tools.
    pub(super) fn attach(&self, toolset: &Toolset) {
        _ = self.toolset.set(Box::new(toolset.downgrade()));
    }

    /// Waits for the first attempt. The supervisor puts the tools in the toolset, then and after each change.
    pub(super) async fn prepare(self: &Arc<Self>) -> Result<(), ToolError> {
        match self.session().await {
            Err(error) if !self.options.is_optional => Err(error),
            _ => Ok(()),
        }
    }

    /// The open session. If there is none, this waits for one attempt to connect, unless that is far off.
    async fn session(self: &Arc<Self>) -> Result<Arc<Session>, ToolError> {
        let failed_before = self.status.read(|status| status.failed_attempts);
        let mut has_woken_it = false;
        loop {
            has_woken_it |= self.wake_supervisor();
            match self.status.until(|status| prospect(status, failed_before)).await {
                Prospect::Open(session) => return Ok(session),
                Prospect::Failed(error) => return Err(error),
                // The session that was opened for this has ended already.
                Prospect::Parked if has_woken_it => return Err(self.status.read(last_error)),
                Prospect::Parked => {}
            }
        }
    }

    /// Starts the supervisor, or ends its parking. False if it was at work already.
    fn wake_supervisor(self: &Arc<Self>) -> bool {
        let is_asleep = |status: &Status| matches!(status.phase, Phase::Unsupervised | Phase::Parked);
        if !self.status.read(is_asleep) {
            return false;
        }
        let has_no_supervisor = self.status.update(|status| {
            let has_no_supervisor = matches!(status.phase, Phase::Unsupervised);
            // Another call may have been quicker.
            if is_asleep(status) {
                status.phase = Phase::Connecting;
            }
            has_no_supervisor
        });
        if has_no_supervisor {
            let supervisor = Supervisor::new(self.options.clone(), self.status.clone(), self.destination());
            *lock(&self.supervisor) = Some(AbortOnDrop::spawn(supervisor.run()));
        }
        true
    }

    /// It holds the connection weakly, since the connection holds the supervisor.
    fn destination(self: &Arc<Self>) -> WeakDestination {
        let connection = Arc::downgrade(self);
        Box::new(move || {
            let connection = connection.upgrade()?;
            let upgrade_toolset = connection.toolset.get()?;
            Some(Destination { toolset: upgrade_toolset()?, make_call: connection.make_call() })
        })
    }

    fn make_call(self: Arc<Self>) -> MakeCall {
        Arc::new(move |tool, arguments, context| {
            let connection = self.clone();
            Box::pin(async move {
                let call = Call { options: &connection.options, tool, arguments, context };
                call.make(|| connection.session()).await
            })
        })
    }
}

/// What a call that wants a session finds.
enum Prospect {
    Open(Arc<Session>),
    Failed(ToolError),
    /// The supervisor waits to be woken.
    Parked,
}

/// None while there is something to wait for.
fn prospect(status: &Status, failed_before: u64) -> Option<Prospect> {
    let failed = || Some(Prospect::Failed(last_error(status)));
    match &status.phase {
        Phase::Open(session) if session.link.inbox.why_closed().is_none() => Some(Prospect::Open(session.clone())),
        _ if status.failed_attempts > failed_before => failed(),
        Phase::BackingOff(until) if *until > Instant::now() + LONGEST_WAIT_FOR_AN_ATTEMPT => failed(),
        Phase::Unsupervised => failed(),
        Phase::Parked => Some(Prospect::Parked),
        Phase::Open(_) | Phase::Connecting | Phase::BackingOff(_) => None,
    }
}

fn last_error(status: &Status) -> ToolError {
    status.last_error.clone().unwrap_or_else(|| ToolError::cancelled("its runtime has shut down"))
}
