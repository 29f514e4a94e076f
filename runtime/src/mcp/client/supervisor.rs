//! The task that connects to a server, keeps the toolset in step with its list, and connects again when it dies.

use std::collections::HashSet;
use std::convert::Infallible;
use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::task::spawn_blocking;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::McpWarning;
use super::call::Caller;
use super::handshake::{Greeted, greet};
use super::import::Importer;
use super::listing::list_all_pages;
use super::options::ClientOptions;
use super::status::{Phase, Session, Status};
use super::wire::{Failure, Link};
use crate::call::{ErrorKind, ToolError};
use crate::json::{Json, OwnedJson};
use crate::mcp::revision::Revision;
use crate::sync::{Raced, Watched, alongside, back_off, lock, race};
use crate::toolset::Toolset;

const FIRST_WAIT: Duration = Duration::from_millis(100);
const LONGEST_WAIT: Duration = Duration::from_secs(60);
/// However often a server says that its list has changed, it is in the end read only this often.
const LONGEST_PAUSE_BETWEEN_LISTS: Duration = Duration::from_secs(5);

/// The toolset that takes the tools, and what they call through, for as long as anyone wants them.
pub(super) type Outlet = Box<dyn Fn() -> Option<(Toolset, Caller)> + Send + Sync>;

pub(super) struct Supervisor {
    options: Arc<ClientOptions>,
    status: Arc<Watched<Status>>,
    outlet: Outlet,
    /// What has been reported and still holds, so that it is said once.
    tool_warnings: HashSet<McpWarning>,
    server_warning: Option<McpWarning>,
}

/// A session, with what only its supervisor needs.
struct Supervised {
    session: Arc<Session>,
    capabilities: OwnedJson,
    /// Tells a list from the one before it.
    hasher: RandomState,
    list_hash: Option<u64>,
}

impl Supervisor {
    pub(super) fn new(options: Arc<ClientOptions>, status: Arc<Watched<Status>>, outlet: Outlet) -> Self {
        Self { options, status, outlet, tool_warnings: HashSet::new(), server_warning: None }
    }

    pub(super) async fn run(mut self) {
        let mut has_connected = false;
        let mut setbacks = 0;
        loop {
            let limit = self.options.connect_timeout;
            let (error, failed_attempts) = match within(limit, self.connect()).await {
                Ok(supervised) => {
                    has_connected = true;
                    let (opened, session) = (Instant::now(), supervised.session.clone());
                    let error = self.attend(supervised).await;
                    if session.has_answered_a_call.load(Ordering::Relaxed) || opened.elapsed() > LONGEST_WAIT {
                        setbacks = 0;
                    }
                    (error, 0)
                }
                Err(error) => (error, 1),
            };
            // A server that is needed and never came up fails its `prepare`, and is tried again by the next.
            if !has_connected && !self.options.is_optional {
                self.set_back(Phase::Parked, error, failed_attempts);
                self.status.until(|status| matches!(status.phase, Phase::Connecting).then_some(())).await;
                continue;
            }
            self.warn_of(&error);
            let next_attempt = Instant::now() + back_off(FIRST_WAIT, LONGEST_WAIT, setbacks);
            setbacks = setbacks.saturating_add(1);
            self.set_back(Phase::BackingOff(next_attempt), error, failed_attempts);
            sleep_until(next_attempt).await;
            self.enter(Phase::Connecting);
        }
    }

    async fn connect(&mut self) -> Result<Supervised, ToolError> {
        let Greeted { link, capabilities } = greet(&self.options).await?;
        let session = Session { link, callable: Mutex::default(), has_answered_a_call: false.into() };
        let mut supervised =
            Supervised { session: Arc::new(session), capabilities, hasher: RandomState::new(), list_hash: None };
        self.refresh(&mut supervised).await?;
        Ok(supervised)
    }

    /// Lets calls use the session and follows its list, until it ends.
    async fn attend(&mut self, mut supervised: Supervised) -> ToolError {
        self.server_warning = None;
        self.enter(Phase::Open(supervised.session.clone()));
        let link = supervised.session.link.clone();
        let announces_changes = *supervised.capabilities.at("tools").at("listChanged") == Json::Bool(true);
        let listening = async {
            // A server with sessions may also ping on that stream.
            if announces_changes || link.revision() == Revision::Stateful {
                keep_listening(&link).await;
            }
        };
        let following = alongside(self.follow_changes(&mut supervised), listening);
        let Raced::Finished(reason) = race(link.inbox.closed(), following).await;
        self.options.error(Failure::Lost(reason))
    }

    async fn follow_changes(&mut self, supervised: &mut Supervised) -> Infallible {
        let link = supervised.session.link.clone();
        let mut streak = 0;
        loop {
            let idle_since = Instant::now();
            link.inbox.list_changed.notified().await;
            if idle_since.elapsed() > LONGEST_PAUSE_BETWEEN_LISTS {
                streak = 0;
            }
            if let Err(error) = within(self.options.connect_timeout, self.refresh(supervised)).await {
                // The old list stays until the new one can be read.
                self.warn_of(&error);
                link.inbox.list_changed.notify_one();
            }
            sleep(back_off(FIRST_WAIT, LONGEST_PAUSE_BETWEEN_LISTS, streak)).await;
            streak = streak.saturating_add(1);
        }
    }

    async fn refresh(&mut self, supervised: &mut Supervised) -> Result<(), ToolError> {
        let link = &supervised.session.link;
        let listed = match list_all_pages(link).await {
            Ok(listed) => listed,
            // It serves only resources or prompts.
            Err(Failure::Refused(_)) if !supervised.capabilities.has("tools") => Vec::new(),
            Err(Failure::Unreadable(why)) => return Err(ToolError::failed(why)),
            Err(failure) => return Err(self.options.error(failure)),
        };
        let list_hash = Some(supervised.hasher.hash_one(&listed));
        if list_hash == supervised.list_hash {
            return Ok(());
        }
        let Some((toolset, caller)) = (self.outlet)() else { return Ok(()) };
        let importer = Importer::new(self.options.clone(), caller, link.mirrors());
        // Reading another's schemas can be costly.
        let imported = spawn_blocking(move || importer.import_all(&listed)).await.map_err(ToolError::internal)?;
        for warning in &imported.warnings {
            if !self.tool_warnings.contains(warning) {
                self.options.warn(warning);
            }
        }
        self.tool_warnings = imported.warnings.into_iter().collect();
        *lock(&supervised.session.callable) = imported.callable;
        toolset.replace_tools(imported.tools);
        supervised.list_hash = list_hash;
        Ok(())
    }

    fn warn_of(&mut self, error: &ToolError) {
        let warning = McpWarning::unavailable(&self.options.name, error);
        if self.server_warning.as_ref() != Some(&warning) {
            self.options.warn(&warning);
            self.server_warning = Some(warning);
        }
    }

    fn set_back(&self, phase: Phase, error: ToolError, failed_attempts: u64) {
        // Named, so that a session is dropped after the lock is released.
        let _earlier = self.status.update(|status| {
            status.failed_attempts += failed_attempts;
            status.last_error = Some(error);
            std::mem::replace(&mut status.phase, phase)
        });
    }

    fn enter(&self, phase: Phase) {
        let _earlier = self.status.update(|status| std::mem::replace(&mut status.phase, phase));
    }
}

impl Drop for Supervisor {
    fn drop(&mut self) {
        self.enter(Phase::Unsupervised);
    }
}

/// A load balancer or a restart ends the stream, so it is opened again, unless the server has none to give.
async fn keep_listening(link: &Link) {
    let mut setbacks = 0;
    loop {
        let opened = Instant::now();
        match link.listen().await {
            Err(Failure::Refused(_) | Failure::Unreadable(_)) => return,
            Err(failure) if failure.has_status(&[400, 404, 405, 406, 501]) => return,
            Ok(()) | Err(_) => {}
        }
        if opened.elapsed() > LONGEST_WAIT {
            setbacks = 0;
        }
        sleep(back_off(FIRST_WAIT, LONGEST_WAIT, setbacks)).await;
        setbacks = setbacks.saturating_add(1);
    }
}

async fn within<T>(limit: Duration, work: impl Future<Output = Result<T, ToolError>>) -> Result<T, ToolError> {
    match timeout(limit, work).await {
        Ok(outcome) => outcome,
        Err(_) => Err(ToolError::new(ErrorKind::Timeout, format_args!("the server did not answer in {limit:?}"))),
    }
}
