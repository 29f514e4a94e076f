//! HTTP with SSE, the transport of 2024: messages are posted, and every answer comes on one long stream.

use std::sync::Arc;

use reqwest::Url;
use reqwest::header::HeaderMap;

use super::Failure;
use super::body::Events;
use super::inbox::Inbox;
use super::remote::{Remote, status_failure};
use crate::sync::AbortOnDrop;

pub(super) struct OneStream {
    remote: Remote,
    /// Where messages are posted.
    endpoint: Url,
    _reading: AbortOnDrop,
}

impl OneStream {
    pub(super) async fn open(remote: Remote, inbox: Arc<Inbox>) -> Result<Self, Failure> {
        let mut events = remote.get_events(HeaderMap::new()).await?;
        let first = events.next().await?.unwrap_or_default();
        let (Some("endpoint"), Some(address)) = (first.event.as_deref(), first.data) else {
            return Err(Failure::Unreadable("its first event names no endpoint".into()));
        };
        match remote.url.join(address.trim()) {
            // Any other server would be sent the token.
            Ok(endpoint) if endpoint.origin() == remote.url.origin() => {
                Ok(Self { remote, endpoint, _reading: AbortOnDrop::spawn(deliver_all(events, inbox)) })
            }
            _ => Err(Failure::Unreadable("it names an endpoint on another server".into())),
        }
    }

    pub(super) async fn send(&self, message: String, headers: HeaderMap) -> Result<(), Failure> {
        let response = self.remote.post(&self.endpoint, headers, message).await?;
        if response.status().is_success() { Ok(()) } else { Err(status_failure(&response)) }
    }
}

async fn deliver_all(mut events: Events, inbox: Arc<Inbox>) {
    let reason = loop {
        match events.next().await {
            Ok(Some(event)) => inbox.deliver(&event.data.unwrap_or_default()),
            Ok(None) => break "its stream has ended".to_owned(),
            Err(failure) => break failure.to_string(),
        }
    };
    inbox.close(reason);
}
