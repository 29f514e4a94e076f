//! The one HTTP transport: sending, reading, limits and retries.

use std::fmt;
use std::pin::pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Response, Url};
use tokio::time::timeout;

use super::failure::{self, bad_reply, bad_request};
use super::metered::MeteredReader;
use super::{Adapter, HttpRequest};
use crate::json::{Json, OwnedJson};
use crate::model::{Capabilities, Delta, Model, ModelError, ModelErrorKind, Reply, Request};
use crate::sync::back_off;
use crate::tool::Tool;

/// A provider that asks for a longer wait gets its error passed on instead.
const LONGEST_WAIT: Duration = Duration::from_secs(120);
const MAX_ERROR_BYTES: usize = 64 << 10;

pub(super) type TraceParent = Arc<dyn Fn() -> Option<String> + Send + Sync>;

/// A model behind an HTTP API, in the wire format of its [`Adapter`]. Clones share their connections.
#[derive(Clone)]
pub struct HttpModel(pub(super) Arc<Transport>);

/// What the clones of a model share.
pub(super) struct Transport {
    pub(super) adapter: Box<dyn Adapter>,
    pub(super) model: String,
    pub(super) client: reqwest::Client,
    pub(super) url: Url,
    pub(super) headers: HeaderMap,
    /// The key and the header values, which are kept out of errors.
    pub(super) secrets: Vec<String>,
    pub(super) body_fields: OwnedJson,
    pub(super) traceparent: Option<TraceParent>,
    pub(super) capabilities: Capabilities,
    pub(super) limits: HttpLimits,
}

pub(super) struct HttpLimits {
    pub(super) request: Option<Duration>,
    pub(super) idle: Duration,
    pub(super) retries: u32,
    pub(super) reply_bytes: usize,
    pub(super) calls: usize,
}

impl Model for HttpModel {
    fn name(&self) -> &str {
        &self.0.model
    }

    fn capabilities(&self) -> Capabilities {
        self.0.capabilities
    }

    async fn respond(&self, request: Request<'_>) -> Result<Reply, ModelError> {
        let transport = &*self.0;
        let request = Request { capabilities: transport.capabilities, ..request };
        let post = transport.prepare(transport.adapter.request(&transport.model, &request)?)?;
        let has_streamed = AtomicBool::new(false);
        let emit = |delta: Delta| {
            if request.is_streaming() && !delta.is_empty() {
                has_streamed.store(true, Ordering::Relaxed);
            }
            request.emit(delta);
        };
        let default_limit = Duration::from_secs(if request.is_streaming() { 3_600 } else { 600 });
        let limit = transport.limits.request.unwrap_or(default_limit);
        let mut retry = 0;
        loop {
            let mut was_turned_away = false;
            let attempt = transport.try_once(&post, &request, &emit, &mut was_turned_away);
            let error = match timeout(limit, attempt).await {
                Ok(Ok(reply)) => return Ok(reply),
                Ok(Err(error)) => error,
                Err(_) => timed_out("the request", limit),
            };
            let wait = error
                .retry_after()
                .unwrap_or_else(|| back_off(Duration::from_millis(500), Duration::from_secs(8), retry));
            // Once a provider has taken a request, its own tools may have run.
            let may_have_run = !was_turned_away && request.tools().iter().any(Tool::is_hosted);
            if !error.is_retryable()
                || may_have_run
                || retry >= transport.limits.retries
                || wait > LONGEST_WAIT
                || has_streamed.load(Ordering::Relaxed)
            {
                return Err(failure::redacted(error, &transport.secrets));
            }
            tracing::debug!(kind = ?error.kind(), ?wait, "retrying a model request");
            tokio::time::sleep(wait).await;
            retry += 1;
        }
    }
}

/// A request as it is sent on every try.
struct PreparedPost {
    url: Url,
    headers: HeaderMap,
    body: Bytes,
}

impl Transport {
    fn prepare(&self, request: HttpRequest) -> Result<PreparedPost, ModelError> {
        Ok(PreparedPost {
            url: self.url_for(&request.path),
            headers: self.headers_with(request.headers)?,
            body: self.with_body_fields(request.body)?.into(),
        })
    }

    /// Appends to the base URL. Either side may have a query.
    fn url_for(&self, path_and_query: &str) -> Url {
        let (path, query) = path_and_query.split_once('?').unwrap_or((path_and_query, ""));
        let mut url = self.url.clone();
        url.set_path(&format!("{}{path}", self.url.path().trim_end_matches('/')));
        match (self.url.query().unwrap_or_default(), query) {
            ("", "") => url.set_query(None),
            ("", only) | (only, "") => url.set_query(Some(only)),
            (first, second) => url.set_query(Some(&format!("{first}&{second}"))),
        }
        url
    }

    fn headers_with(&self, mut added: Vec<(&'static str, String)>) -> Result<HeaderMap, ModelError> {
        if let Some(current) = &self.traceparent
            && let Some(value) = current()
        {
            added.push(("traceparent", value));
        }
        added.push(("content-type", "application/json".into()));
        added.push(("user-agent", concat!("toolwright/", env!("CARGO_PKG_VERSION")).into()));
        let mut headers = self.headers.clone();
        for (name, value) in added {
            let (name, value) = sensitive_header(name, &value)?;
            // The user's headers win, except that betas add up.
            if !headers.contains_key(&name) || name == "anthropic-beta" {
                headers.append(name, value);
            }
        }
        Ok(headers)
    }

    fn with_body_fields(&self, body: String) -> Result<String, ModelError> {
        if self.body_fields.entries().is_empty() {
            return Ok(body);
        }
        let mut json = Json::parse(&body).map_err(|error| bad_request(format!("the request is not JSON: {error}")))?;
        overlay(&mut json, &self.body_fields);
        Ok(json.to_text())
    }

    /// Sets `was_turned_away` once the provider is known not to have taken the request. That is not part of the
    /// result, because it must outlast a time-out while the error's body is being read.
    async fn try_once(
        &self,
        post: &PreparedPost,
        request: &Request<'_>,
        emit: &(dyn Fn(Delta) + Sync),
        was_turned_away: &mut bool,
    ) -> Result<Reply, ModelError> {
        let sent = self.client.post(post.url.clone()).headers(post.headers.clone()).body(post.body.clone()).send();
        let limit = if request.is_streaming() { self.limits.idle } else { Duration::MAX };
        let response = match timeout(limit, sent).await {
            Ok(Ok(response)) => response,
            Ok(Err(error)) => {
                *was_turned_away = error.is_connect();
                return Err(failure::from_transport(error));
            }
            Err(_) => return Err(timed_out("the wait for a reply", limit)),
        };
        let headers = response.headers().clone();
        let is_event_stream = match headers.get(CONTENT_TYPE) {
            Some(content_type) => content_type.as_bytes().starts_with(b"text/event-stream"),
            None => request.is_streaming(),
        };
        let reply = if !response.status().is_success() {
            *was_turned_away = true;
            Err(self.read_error(response).await)
        } else if is_event_stream {
            self.read_events(response, emit).await
        } else {
            self.read_whole(response).await
        };
        reply.and_then(|reply| self.check_call_count(reply)).map_err(|error| failure::with_headers(error, &headers))
    }

    fn check_call_count(&self, reply: Reply) -> Result<Reply, ModelError> {
        let calls = reply.calls().len();
        if calls > self.limits.calls {
            return Err(bad_reply(format!("it has {calls} calls, and the limit is {}", self.limits.calls)));
        }
        Ok(reply)
    }

    /// Makes do with as much of the body as arrives.
    async fn read_error(&self, response: Response) -> ModelError {
        let status = response.status().as_u16();
        let mut body = Vec::new();
        let mut chunks = pin!(self.chunks(response, MAX_ERROR_BYTES));
        while let Some(Ok(chunk)) = chunks.next().await {
            body.extend(chunk);
        }
        failure::from_response(status, &String::from_utf8_lossy(&body))
    }

    async fn read_whole(&self, response: Response) -> Result<Reply, ModelError> {
        let mut body = Vec::new();
        let mut chunks = pin!(self.chunks(response, self.limits.reply_bytes));
        while let Some(chunk) = chunks.next().await {
            body.extend(chunk?);
        }
        let text = std::str::from_utf8(&body).map_err(|_| bad_reply("it is not UTF-8".into()))?;
        self.adapter.read(text)
    }

    async fn read_events(&self, response: Response, emit: &(dyn Fn(Delta) + Sync)) -> Result<Reply, ModelError> {
        // Some servers leave out the blank line after their last event.
        let has_ended = AtomicBool::new(false);
        let closing = stream::once(async {
            has_ended.store(true, Ordering::Relaxed);
            Ok(Bytes::from_static(b"\n\n"))
        });
        let mut events =
            pin!(sse_stream::SseByteStream::new(self.chunks(response, self.limits.reply_bytes).chain(closing)));
        let mut reader = MeteredReader::new(self.adapter.stream_reader());
        while let Some(event) = events.next().await {
            let is_last = match event {
                Ok(event) => match event.data.as_deref().map(str::trim) {
                    None | Some("") => continue,
                    Some(data) => reader.event(data, emit),
                },
                Err(error) => Err(from_event_error(error)),
            };
            match is_last {
                Ok(true) => break,
                Ok(false) => {}
                // Half an event at the very end is a cut stream, not a malformed one.
                Err(error) if error.kind() == ModelErrorKind::BadReply && has_ended.load(Ordering::Relaxed) => {
                    return Err(failure::stream_cut());
                }
                Err(error) => return Err(error),
            }
        }
        reader.finish()
    }

    /// The body up to `max_bytes`, and then an error if there was more.
    fn chunks(
        &self,
        response: Response,
        max_bytes: usize,
    ) -> impl Stream<Item = Result<Bytes, ModelError>> + Send + use<> {
        let idle = self.limits.idle;
        stream::try_unfold((response, 0_usize), move |(mut response, seen)| async move {
            if seen > max_bytes {
                return Err(bad_reply(format!("it is longer than the limit of {max_bytes} bytes")));
            }
            let chunk =
                timeout(idle, response.chunk()).await.map_err(|_| timed_out("the wait for more of the reply", idle))?;
            let Some(mut chunk) = chunk.map_err(failure::from_transport)? else { return Ok(None) };
            let total = seen.saturating_add(chunk.len());
            chunk.truncate(max_bytes - seen);
            Ok(Some((chunk, (response, total))))
        })
    }
}

/// A header whose value is left out of debug output.
pub(super) fn sensitive_header(name: &str, value: &str) -> Result<(HeaderName, HeaderValue), ModelError> {
    let (Ok(header_name), Ok(mut header_value)) = (HeaderName::try_from(name), HeaderValue::try_from(value)) else {
        return Err(bad_request(format!("the header {name:?} has a character that HTTP does not allow")));
    };
    header_value.set_sensitive(true);
    Ok((header_name, header_value))
}

fn from_event_error(error: sse_stream::Error) -> ModelError {
    match error {
        // An error of `chunks` comes back boxed.
        sse_stream::Error::Body(error) => match error.downcast::<ModelError>() {
            Ok(error) => *error,
            Err(other) => bad_reply(other.to_string()),
        },
        other => bad_reply(format!("it is not a stream of events: {other}")),
    }
}

fn timed_out(what: &str, after: Duration) -> ModelError {
    ModelError::new(ModelErrorKind::Timeout, format!("{what} took more than {after:?}"))
}

/// Merges `fields` into `body`, where null removes a field.
fn overlay<'a>(body: &mut Json<'a>, fields: &Json<'a>) {
    for (name, value) in fields.entries() {
        if value.is_null() {
            body.remove(name);
            continue;
        }
        match body.get_mut(name) {
            Some(known) if known.is_object() && value.is_object() => overlay(known, value),
            _ => body.set(name.clone(), value.clone()),
        }
    }
}

impl fmt::Debug for HttpModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HttpModel")
            .field("model", &self.0.model)
            .field("host", &self.0.url.host_str())
            .finish_non_exhaustive()
    }
}
