//! Keeping the toolset in step with the server's list, for the length of one session.

use std::convert::Infallible;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::Duration;

use tokio::task::spawn_blocking;
use tokio::time::{Instant, sleep, timeout};

use super::back_off::BackOff;
use super::call::MakeCall;
use super::import::Importer;
use super::listing::list_all_pages;
use super::options::ClientOptions;
use super::reporter::Reporter;
use super::status::Session;
use super::wire::{Failure, Link};
use crate::call::ToolError;
use crate::json::Json;
use crate::mcp::revision::Revision;
use crate::sync::{alongside, race};
use crate::toolset::Toolset;

/// However often a server says that its list has changed, it is in the end read only this often.
const LONGEST_PAUSE_BETWEEN_LISTS: Duration = Duration::from_secs(5);

/// Where a server's tools go.
pub(super) struct Destination {
    pub(super) toolset: Toolset,
    /// What the tools call through.
    pub(super) make_call: MakeCall,
}

/// Gives the destination for as long as anyone wants the tools, without keeping it alive.
pub(super) type WeakDestination = Box<dyn Fn() -> Option<Destination> + Send + Sync>;

pub(super) struct Follower<'s> {
    options: &'s Arc<ClientOptions>,
    destination: &'s WeakDestination,
    reporter: &'s Reporter,
    session: &'s Session,
    /// Tells a list from the one before it.
    hasher: RandomState,
    list_hash: Option<u64>,
}

impl<'s> Follower<'s> {
    pub(super) fn new(
        options: &'s Arc<ClientOptions>,
        destination: &'s WeakDestination,
        reporter: &'s Reporter,
        session: &'s Session,
    ) -> Self {
        Self { options, destination, reporter, session, hasher: RandomState::new(), list_hash: None }
    }

    /// Listens for changes, and reads the list after each.
    pub(super) async fn follow(&mut self) -> Infallible {
        let Session { link, capabilities, .. } = self.session;
        let announces_changes = *capabilities.at("tools").at("listChanged") == Json::Bool(true);
        let listening = async {
            // A server with sessions may also ping on that stream.
            if announces_changes || link.revision() == Revision::Stateful {
                keep_listening(link).await;
            }
        };
        alongside(self.refresh_after_each_change(), listening).await
    }

    async fn refresh_after_each_change(&mut self) -> Infallible {
        let session = self.session;
        let mut pauses = BackOff::default();
        loop {
            let idle_since = Instant::now();
            let seen = session.list.read(|list| list.changes_seen);
            session.link.inbox.list_changes.until_true(|count| *count > seen).await;
            if idle_since.elapsed() > LONGEST_PAUSE_BETWEEN_LISTS {
                pauses = BackOff::default();
            }
            if let Err(error) = self.refresh(self.options.connect_timeout).await {
                // The old list stays until the new one can be read.
                self.reporter.server_has_failed(&error);
                session.link.inbox.doubt_the_list();
            }
            let pause = pauses.next_wait().min(LONGEST_PAUSE_BETWEEN_LISTS);
            race(sleep(pause), session.list_is_wanted.notified()).await;
        }
    }

    /// Reads the list, and tells the calls that wait for it how that went.
    pub(super) async fn refresh(&mut self, limit: Duration) -> Result<(), ToolError> {
        let changes = self.session.link.inbox.list_changes.read(|count| *count);
        let outcome = match timeout(limit, self.read_list()).await {
            Ok(outcome) => outcome,
            Err(_) => Err(self.options.slow_to_connect()),
        };
        self.session.list.update(|list| {
            list.changes_seen = changes;
            list.error = outcome.clone().err();
        });
        outcome
    }

    async fn read_list(&mut self) -> Result<(), ToolError> {
        let link = &self.session.link;
        let listed = match list_all_pages(link).await {
            Ok(listed) => listed,
            // It serves only resources or prompts.
            Err(Failure::Refused { .. }) if !self.session.capabilities.has("tools") => Vec::new(),
            Err(Failure::Unreadable(why)) => return Err(ToolError::failed(why)),
            Err(failure) => {
                // Nothing else ends a link without a session, and the server may need another greeting.
                if link.is_stateless_http() && failure.suggests_another_revision() {
                    link.inbox.close(failure.to_string());
                }
                return Err(self.options.error(failure));
            }
        };
        let list_hash = Some(self.hasher.hash_one(&listed));
        if list_hash == self.list_hash {
            return Ok(());
        }
        let Some(Destination { toolset, make_call }) = (self.destination)() else { return Ok(()) };
        let importer = Importer::new(self.options.clone(), make_call, link.is_stateless_http());
        // Reading another's schemas can be costly.
        let imported = spawn_blocking(move || importer.import_all(&listed)).await.map_err(ToolError::internal)?;
        self.reporter.tools_are_missing(&imported.warnings);
        self.session.list.update(|list| list.callable = imported.callable);
        toolset.replace_tools(imported.tools);
        self.list_hash = list_hash;
        Ok(())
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
