//! The task that connects to a server, keeps the toolset in step with its list, and connects again when it dies.

use std::collections::HashSet;
use std::convert::Infallible;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::task::spawn_blocking;
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::McpWarning;
use super::call::Caller;
use super::handshake::{Greeted, Greeter};
use super::import::Importer;
use super::listing::list_all_pages;
use super::options::ClientOptions;
use super::status::{Phase, Session, Status};
use super::wire::{Failure, Link};
use crate::call::ToolError;
use crate::json::{Json, OwnedJson};
use crate::mcp::revision::Revision;
use crate::sync::{Raced, Watched, alongside, back_off, race};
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
    greeter: Greeter,
    /// What has been reported and still holds, so that it is said once.
    tool_warnings: HashSet<McpWarning>,
    server_warning: Option<McpWarning>,
}

#[derive(Default)]
struct BackOff {
    waits: u32,
}

impl BackOff {
    fn next_wait(&mut self) -> Duration {
        let wait = back_off(FIRST_WAIT, LONGEST_WAIT, self.waits);
        self.waits = self.waits.saturating_add(1);
        wait
    }
}

/// How an attempt ended, which decides when the next is made.
#[derive(Clone, Copy, PartialEq)]
enum Ending {
    NeverOpened,
    /// It answered calls, or lasted long. The back-off starts over.
    AfterGoodService,
    OnItsFirstCalls,
    /// Sessions expire on a healthy server too, so a call need not wait for the back-off.
    WhileUnused,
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
        let greeter = Greeter::new(options.clone());
        Self { options, status, outlet, greeter, tool_warnings: HashSet::new(), server_warning: None }
    }

    pub(super) async fn run(mut self) {
        let mut has_connected = false;
        let mut setbacks = BackOff::default();
        let mut unused_sessions = BackOff::default();
        loop {
            let (ending, error) = self.attempt().await;
            has_connected |= ending != Ending::NeverOpened;
            // A server that is needed and never came up fails its `prepare`, and is tried again by the next.
            if !has_connected && !self.options.is_optional {
                self.set_back(Phase::Parked, ending, error);
                self.until_wanted().await;
                continue;
            }
            self.warn_of(&error);
            if ending == Ending::AfterGoodService {
                setbacks = BackOff::default();
                unused_sessions = BackOff::default();
            }
            if ending == Ending::WhileUnused {
                self.set_back(Phase::Parked, ending, error);
                race(sleep(unused_sessions.next_wait()), self.until_wanted()).await;
            } else {
                let next_attempt = Instant::now() + setbacks.next_wait();
                self.set_back(Phase::BackingOff(next_attempt), ending, error);
                sleep_until(next_attempt).await;
            }
            self.enter(Phase::Connecting);
        }
    }

    /// Connects, and attends the session to its end.
    async fn attempt(&mut self) -> (Ending, ToolError) {
        let supervised = match self.connect().await {
            Ok(supervised) => supervised,
            Err(error) => return (Ending::NeverOpened, error),
        };
        let (opened, session) = (Instant::now(), supervised.session.clone());
        let error = self.attend(supervised).await;
        let ending = if session.has_answered_a_call.load(Ordering::Relaxed) || opened.elapsed() > LONGEST_WAIT {
            Ending::AfterGoodService
        } else if session.was_called.load(Ordering::Relaxed) {
            Ending::OnItsFirstCalls
        } else {
            Ending::WhileUnused
        };
        (ending, error)
    }

    async fn until_wanted(&self) {
        self.status.until(|status| matches!(status.phase, Phase::Connecting).then_some(())).await;
    }

    async fn connect(&mut self) -> Result<Supervised, ToolError> {
        let Greeted { link, capabilities, started } = self.greeter.greet().await?;
        let session = Arc::new(Session::new(link));
        let mut supervised = Supervised { session, capabilities, hasher: RandomState::new(), list_hash: None };
        self.refresh(&mut supervised, self.options.connect_timeout.saturating_sub(started.elapsed())).await?;
        match supervised.session.link.inbox.why_closed() {
            Some(reason) => Err(self.options.error(Failure::Lost(reason))),
            None => Ok(supervised),
        }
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
        let mut streak = BackOff::default();
        loop {
            let idle_since = Instant::now();
            let seen = supervised.session.list.read(|list| list.changes_seen);
            link.inbox.list_changes.until(|count| (*count > seen).then_some(())).await;
            if idle_since.elapsed() > LONGEST_PAUSE_BETWEEN_LISTS {
                streak = BackOff::default();
            }
            if let Err(error) = self.refresh(supervised, self.options.connect_timeout).await {
                // The old list stays until the new one can be read.
                self.warn_of(&error);
                link.inbox.doubt_the_list();
            }
            let pause = streak.next_wait().min(LONGEST_PAUSE_BETWEEN_LISTS);
            race(sleep(pause), supervised.session.list_is_wanted.notified()).await;
        }
    }

    async fn refresh(&mut self, supervised: &mut Supervised, limit: Duration) -> Result<(), ToolError> {
        let changes = supervised.session.link.inbox.list_changes.read(|count| *count);
        let outcome = match timeout(limit, self.read_list(supervised)).await {
            Ok(outcome) => outcome,
            Err(_) => Err(self.options.slow_to_connect()),
        };
        supervised.session.list.update(|list| {
            list.changes_seen = changes;
            list.error = outcome.clone().err();
        });
        outcome
    }

    async fn read_list(&mut self, supervised: &mut Supervised) -> Result<(), ToolError> {
        let link = &supervised.session.link;
        let listed = match list_all_pages(link).await {
            Ok(listed) => listed,
            // It serves only resources or prompts.
            Err(Failure::Refused { .. }) if !supervised.capabilities.has("tools") => Vec::new(),
            Err(Failure::Unreadable(why)) => return Err(ToolError::failed(why)),
            Err(failure) => {
                // Nothing else ends a link without a session, and the server may need another greeting.
                if link.is_stateless_http() && failure.suggests_another_revision() {
                    link.inbox.close(failure.to_string());
                }
                return Err(self.options.error(failure));
            }
        };
        let list_hash = Some(supervised.hasher.hash_one(&listed));
        if list_hash == supervised.list_hash {
            return Ok(());
        }
        let Some((toolset, caller)) = (self.outlet)() else { return Ok(()) };
        let importer = Importer::new(self.options.clone(), caller, link.is_stateless_http());
        // Reading another's schemas can be costly.
        let imported = spawn_blocking(move || importer.import_all(&listed)).await.map_err(ToolError::internal)?;
        for warning in &imported.warnings {
            if !self.tool_warnings.contains(warning) {
                self.options.warn(warning);
            }
        }
        self.tool_warnings = imported.warnings.into_iter().collect();
        supervised.session.list.update(|list| list.callable = imported.callable);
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

    fn set_back(&self, phase: Phase, ending: Ending, error: ToolError) {
        // Named, so that a session is dropped after the lock is released.
        let _earlier = self.status.update(|status| {
            if ending == Ending::NeverOpened {
                status.failed_attempts += 1;
            }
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
    let mut setbacks = BackOff::default();
    loop {
        let opened = Instant::now();
        let is_refused = match link.listen().await {
            Err(Failure::Refused { .. } | Failure::Unreadable(_)) => true,
            Err(failure) => failure.has_status(&[400, 404, 405, 406, 501]),
            Ok(()) => false,
        };
        if link.inbox.has_had_a_stream() {
            // A change may be missed until the next one opens.
            link.inbox.doubt_the_list();
        } else if is_refused {
            return;
        }
        if opened.elapsed() > Duration::from_secs(1) {
            setbacks = BackOff::default();
        }
        sleep(setbacks.next_wait()).await;
    }
}
