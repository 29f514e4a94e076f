//! Streamable HTTP: a POST for each message, whose response brings the answer.

use std::sync::OnceLock;
use std::time::Duration;

use reqwest::header::{HeaderMap, HeaderValue};
use reqwest::{Response, StatusCode};
use tokio::time::sleep;

use super::Failure;
use super::body::{self, Events};
use super::failure::METHOD_NOT_FOUND;
use super::inbox::{Inbox, error_in};
use super::remote::{Remote, add_header, status_failure};

pub(super) const VERSION_HEADER: &str = "mcp-protocol-version";
const SESSION_HEADER: &str = "mcp-session-id";
const SESSION_ENDED: &str = "it has ended the session";
/// No other request has this id.
const PING: &str = r#"{"jsonrpc": "2.0", "id": 0, "method": "ping"}"#;
/// How often in a row a broken stream is resumed without bringing an event.
const FRUITLESS_RESUMES: usize = 3;

pub(super) struct Streamable {
    remote: Remote,
    session: OnceLock<HeaderValue>,
}

/// How far a stream of events was read, and how long its server wants a client to wait before it resumes.
#[derive(Default)]
struct Bookmark {
    last_id: Option<String>,
    retry: Option<Duration>,
}

/// How a request stands once its response has been read. Any answer in that has gone to the inbox.
pub(super) enum AfterResponse {
    /// The answer may yet come on the session's own stream.
    Accepted,
    /// Nothing more will come.
    Ended { if_unanswered: Failure },
}

impl Streamable {
    pub(super) fn new(remote: Remote) -> Self {
        Self { remote, session: OnceLock::new() }
    }

    /// Sends a notification or a reply.
    pub(super) async fn tell(&self, message: String, headers: HeaderMap) -> Result<(), Failure> {
        let response = self.remote.post(&self.remote.url, self.in_session(headers), message).await?;
        if response.status().is_success() { Ok(()) } else { Err(status_failure(&response)) }
    }

    /// Sends a request, and delivers what its response holds.
    pub(super) async fn ask(
        &self,
        message: String,
        headers: HeaderMap,
        inbox: &Inbox,
    ) -> Result<AfterResponse, Failure> {
        let response = self.remote.post(&self.remote.url, self.in_session(headers.clone()), message).await?;
        if response.status().is_success() {
            return self.read_success(response, headers, inbox).await;
        }
        let mut failure = status_failure(&response);
        if self.means_no_session(response.status(), headers).await {
            inbox.close(SESSION_ENDED.into());
            return Err(Failure::SessionEnded(failure.to_string()));
        }
        // These say more by their status than by any answer.
        if failure.has_status(&[401, 403, 429]) {
            return Err(failure);
        }
        let text = body::text(response).await.unwrap_or_default();
        inbox.deliver(&text);
        if let Failure::Status { detail, .. } = &mut failure {
            *detail = error_in(&text).map(|error| error.to_string());
        }
        Ok(AfterResponse::Ended { if_unanswered: failure })
    }

    /// Many servers answer 400, not the 404 that is specified, for a session that they do not know. A ping tells
    /// that from a request which was at fault.
    async fn means_no_session(&self, status: StatusCode, headers: HeaderMap) -> bool {
        match status {
            _ if self.session.get().is_none() => false,
            StatusCode::NOT_FOUND => true,
            StatusCode::BAD_REQUEST => self.refuses_a_ping(headers).await,
            _ => false,
        }
    }

    async fn refuses_a_ping(&self, headers: HeaderMap) -> bool {
        let Ok(response) = self.remote.post(&self.remote.url, self.in_session(headers), PING.into()).await else {
            return false;
        };
        if !status_failure(&response).has_status(&[400, 404]) {
            return false;
        }
        // A server that knows no pings has still taken the session.
        let error = error_in(&body::text(response).await.unwrap_or_default());
        !matches!(error, Some(Failure::Refused { code: Some(METHOD_NOT_FOUND), .. }))
    }

    /// Reads the stream on which a server with sessions sends what belongs to no request, until that ends.
    pub(super) async fn listen(&self, headers: HeaderMap, inbox: &Inbox) -> Result<(), Failure> {
        let events = match self.remote.get_events(self.in_session(headers)).await {
            Ok(events) => events,
            // From a server that never gave this stream, the same status only means that it has none.
            Err(failure) if failure.has_status(&[400, 404]) && inbox.has_had_a_stream() => {
                inbox.close(SESSION_ENDED.into());
                return Err(failure);
            }
            Err(failure) => return Err(failure),
        };
        inbox.note_a_stream();
        deliver_all(events, &mut Bookmark::default(), inbox).await?;
        Ok(())
    }

    pub(super) async fn end_session(&self, headers: HeaderMap) {
        if self.session.get().is_some() {
            _ = self.remote.delete(self.in_session(headers)).await;
        }
    }

    async fn read_success(
        &self,
        response: Response,
        headers: HeaderMap,
        inbox: &Inbox,
    ) -> Result<AfterResponse, Failure> {
        // Only `initialize` opens a session, and only it is sent without a version.
        if !headers.contains_key(VERSION_HEADER)
            && let Some(session) = response.headers().get(SESSION_HEADER)
        {
            _ = self.session.set(session.clone());
        }
        if response.status() == StatusCode::ACCEPTED {
            return Ok(AfterResponse::Accepted);
        }
        if !body::is_event_stream(&response) {
            inbox.deliver(&body::text(response).await?);
            let if_unanswered = Failure::Lost("its response holds no answer to the request".into());
            return Ok(AfterResponse::Ended { if_unanswered });
        }
        let mut bookmark = Bookmark::default();
        deliver_all(Events::of(response), &mut bookmark, inbox).await?;
        self.resume(bookmark, headers, inbox).await?;
        Ok(AfterResponse::Ended { if_unanswered: Failure::Lost("its response ended before the answer".into()) })
    }

    /// A server that gives its events ids may end a stream early, and send the rest when it is asked for.
    async fn resume(&self, mut bookmark: Bookmark, mut headers: HeaderMap, inbox: &Inbox) -> Result<(), Failure> {
        let mut fruitless = 0;
        while let Some(last_id) = &bookmark.last_id
            && fruitless < FRUITLESS_RESUMES
            && add_header(&mut headers, "last-event-id", last_id).is_ok()
        {
            let wait = bookmark.retry.unwrap_or(Duration::from_secs(1));
            sleep(wait.clamp(Duration::from_millis(100), Duration::from_secs(30))).await;
            let delivered = match self.remote.get_events(self.in_session(headers.clone())).await {
                Ok(events) => deliver_all(events, &mut bookmark, inbox).await?,
                Err(Failure::Status { status, .. }) if status.is_client_error() => break,
                Err(_) => 0,
            };
            fruitless = if delivered == 0 { fruitless + 1 } else { 0 };
        }
        Ok(())
    }

    fn in_session(&self, mut headers: HeaderMap) -> HeaderMap {
        if let Some(session) = self.session.get() {
            headers.insert(SESSION_HEADER, session.clone());
        }
        headers
    }
}

/// Gives the number of events.
async fn deliver_all(mut events: Events, bookmark: &mut Bookmark, inbox: &Inbox) -> Result<u64, Failure> {
    let mut count = 0;
    while let Some(event) = events.next().await? {
        count += 1;
        if let Some(id) = event.id {
            bookmark.last_id = Some(id);
        }
        if let Some(milliseconds) = event.retry {
            bookmark.retry = Some(Duration::from_millis(milliseconds));
        }
        if let Some(message) = event.data {
            inbox.deliver(&message);
        }
    }
    Ok(count)
}
