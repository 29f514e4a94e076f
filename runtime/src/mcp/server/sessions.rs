//! rmcp's sessions, with an owner for each, a limit on their number, and streams that cannot hold each other up.

use std::collections::HashMap;
use std::pin::pin;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::http::request::Parts;
use futures_util::{Stream, StreamExt, stream};
use rmcp::model::{ClientJsonRpcMessage, GetExtensions, JsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::streamable_http_server::session::local::{LocalSessionManager, LocalSessionManagerError};
use rmcp::transport::streamable_http_server::session::{ServerSseMessage, SessionId, SessionManager};
use tokio::sync::mpsc;
use tokio::time::Instant;

use super::identity::Identity;
use crate::sync::{Raced, lock, race};

/// How many messages wait for the reader of one stream before its notifications are dropped.
const BACKLOG: usize = 512;
/// Kept free in that backlog for what must arrive: a request for approval, and the result.
const RESERVED: usize = 8;

type Result<T> = std::result::Result<T, LocalSessionManagerError>;

pub(super) struct Sessions {
    inner: LocalSessionManager,
    limit: usize,
    open: Mutex<HashMap<SessionId, Usage>>,
}

struct Usage {
    owner: String,
    last_used: Instant,
    requests: StreamCount,
    listeners: StreamCount,
}

/// Counts open streams, each of which holds a clone.
#[derive(Clone, Default)]
struct StreamCount(Arc<()>);

impl StreamCount {
    fn is_zero(&self) -> bool {
        Arc::strong_count(&self.0) == 1
    }
}

impl Sessions {
    pub(super) fn new(limit: usize) -> Self {
        Self { inner: LocalSessionManager::default(), limit, open: Mutex::default() }
    }

    pub(super) fn is_anothers(&self, session: &str, caller: &Identity) -> bool {
        lock(&self.open).get(session).is_some_and(|usage| usage.owner != caller.id)
    }

    /// Notes a new session, and gives the one that has to end for it.
    fn admit(&self, id: &SessionId, owner: String) -> Option<SessionId> {
        let mut open = lock(&self.open);
        let evicted = if open.len() >= self.limit { least_needed(&open) } else { None };
        if let Some(evicted) = &evicted {
            open.remove(evicted);
        }
        let usage = Usage {
            owner,
            last_used: Instant::now(),
            requests: StreamCount::default(),
            listeners: StreamCount::default(),
        };
        open.insert(id.clone(), usage);
        evicted
    }

    fn note_stream(&self, id: &SessionId, count_of: fn(&Usage) -> &StreamCount) -> Option<StreamCount> {
        let mut open = lock(&self.open);
        let usage = open.get_mut(id)?;
        usage.last_used = Instant::now();
        Some(count_of(usage).clone())
    }
}

/// How readily a session is ended for a new one. The fields are compared in order.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Expendability {
    /// Its owner has more than a tenth of the places, and more than one. So a flood ends its own, busy or not.
    is_of_a_flood: bool,
    has_no_request: bool,
    has_no_listener: bool,
    unused_for: Duration,
}

fn least_needed(open: &HashMap<SessionId, Usage>) -> Option<SessionId> {
    let mut counts = HashMap::<&str, usize>::new();
    for usage in open.values() {
        *counts.entry(&usage.owner).or_default() += 1;
    }
    let fair_share = (open.len() / 10).max(1);
    let now = Instant::now();
    let (id, _) = open.iter().max_by_key(|(_, usage)| Expendability {
        is_of_a_flood: counts[usage.owner.as_str()] > fair_share,
        has_no_request: usage.requests.is_zero(),
        has_no_listener: usage.listeners.is_zero(),
        unused_for: now - usage.last_used,
    })?;
    Some(id.clone())
}

fn owner_of(initialize: &ClientJsonRpcMessage) -> Option<String> {
    let JsonRpcMessage::Request(request) = initialize else { return None };
    let parts = request.request.extensions().get::<Parts>()?;
    Some(parts.extensions.get::<Identity>()?.id.clone())
}

/// Reads `messages` as they come. One task of rmcp's writes all of a session's streams, and would wait for this one.
fn never_blocking(
    messages: impl Stream<Item = ServerSseMessage> + Send + 'static,
    counted: Option<StreamCount>,
) -> impl Stream<Item = ServerSseMessage> + Send + Sync + 'static {
    let (sender, mut backlog) = mpsc::channel(BACKLOG);
    tokio::spawn(async move {
        let _counted = counted;
        let mut messages = pin!(messages);
        while let Raced::Finished(Some(event)) = race(messages.next(), sender.closed()).await {
            let is_notification = matches!(event.message.as_deref(), Some(JsonRpcMessage::Notification(_)));
            if !is_notification || sender.capacity() > RESERVED {
                _ = sender.try_send(event);
            }
        }
    });
    stream::poll_fn(move |context| backlog.poll_recv(context))
}

impl SessionManager for Sessions {
    type Error = LocalSessionManagerError;
    type Transport = <LocalSessionManager as SessionManager>::Transport;

    async fn create_session(&self) -> Result<(SessionId, Self::Transport)> {
        self.inner.create_session().await
    }

    async fn initialize_session(&self, id: &SessionId, message: ClientJsonRpcMessage) -> Result<ServerJsonRpcMessage> {
        if let Some(evicted) = self.admit(id, owner_of(&message).unwrap_or_default()) {
            _ = self.inner.close_session(&evicted).await;
        }
        self.inner.initialize_session(id, message).await
    }

    /// A session that has no owner on record is no one's to use.
    async fn has_session(&self, id: &SessionId) -> Result<bool> {
        Ok(lock(&self.open).contains_key(id))
    }

    async fn close_session(&self, id: &SessionId) -> Result<()> {
        lock(&self.open).remove(id);
        self.inner.close_session(id).await
    }

    async fn create_stream(
        &self,
        id: &SessionId,
        message: ClientJsonRpcMessage,
    ) -> Result<impl Stream<Item = ServerSseMessage> + Send + Sync + 'static> {
        let counted = self.note_stream(id, |usage| &usage.requests);
        Ok(never_blocking(self.inner.create_stream(id, message).await?, counted))
    }

    async fn accept_message(&self, id: &SessionId, message: ClientJsonRpcMessage) -> Result<()> {
        self.inner.accept_message(id, message).await
    }

    async fn create_standalone_stream(
        &self,
        id: &SessionId,
    ) -> Result<impl Stream<Item = ServerSseMessage> + Send + Sync + 'static> {
        let counted = self.note_stream(id, |usage| &usage.listeners);
        Ok(never_blocking(self.inner.create_standalone_stream(id).await?, counted))
    }

    async fn resume(
        &self,
        id: &SessionId,
        last_event_id: String,
    ) -> Result<impl Stream<Item = ServerSseMessage> + Send + Sync + 'static> {
        let counted = self.note_stream(id, |usage| &usage.listeners);
        Ok(never_blocking(self.inner.resume(id, last_event_id).await?, counted))
    }
}
