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

use super::failure::{self, bad_reply, invalid};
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
pub struct HttpModel(pub(super) Arc<Shared>);

pub(super) struct Shared {
    pub(super) adapter: Box<dyn Adapter>,
    pub(super) model: String,
    pub(super) client: reqwest::Client,
    pub(super) url: Url,
    pub(super) headers: HeaderMap,
    pub(super) secrets: Vec<String>,
    pub(super) body_fields: OwnedJson,
    pub(super) traceparent: Option<TraceParent>,
    pub(super) capabilities: Capabilities,
    pub(super) limits: Limits,
}

pub(super) struct Limits {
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
        let shared = &*self.0;
        let request = Request { capabilities: shared.capabilities, ..request };
        let post = shared.post(shared.adapter.request(&shared.model, &request)?)?;
        let has_streamed = AtomicBool::new(false);
        let emit = |delta: Delta| {
            has_streamed.fetch_or(request.is_streaming() && !delta.is_empty(), Ordering::Relaxed);
            request.emit(delta);
        };
        let limit =
            shared.limits.request.unwrap_or(Duration::from_secs(if request.is_streaming() { 3_600 } else { 600 }));
        let mut retry = 0;
        loop {
            let was_turned_away = AtomicBool::new(false);
            let tried = timeout(limit, shared.try_once(&post, request.is_streaming(), &emit, &was_turned_away)).await;
            let error = match tried.unwrap_or_else(|_| Err(timed_out("the request", limit))) {
                Ok(reply) => return Ok(reply),
                Err(error) => error,
            };
            let wait = error
                .retry_after()
                .unwrap_or_else(|| back_off(Duration::from_millis(500), Duration::from_secs(8), retry));
            // Once a provider has taken a request, its own tools may have run.
            let may_have_run = !was_turned_away.into_inner() && request.tools().iter().any(Tool::is_hosted);
            if !error.is_retryable()
                || may_have_run
                || retry >= shared.limits.retries
                || wait > LONGEST_WAIT
                || has_streamed.load(Ordering::Relaxed)
            {
                return Err(failure::redacted(error, &shared.secrets));
            }
            tracing::debug!(kind = ?error.kind(), ?wait, "retrying a model request");
            tokio::time::sleep(wait).await;
            retry += 1;
        }
    }
}

struct Post {
    url: Url,
    headers: HeaderMap,
    body: Bytes,
}

impl Shared {
    fn post(&self, request: HttpRequest) -> Result<Post, ModelError> {
        let (path, query) = request.path.split_once('?').unwrap_or((&request.path, ""));
        let mut url = self.url.clone();
        url.set_path(&format!("{}{path}", self.url.path().trim_end_matches('/')));
        let queries: Vec<_> =
            [self.url.query().unwrap_or_default(), query].into_iter().filter(|query| !query.is_empty()).collect();
        url.set_query((!queries.is_empty()).then(|| queries.join("&")).as_deref());
        let mut headers = self.headers.clone();
        let trace = self.traceparent.as_ref().and_then(|current| current()).map(|value| ("traceparent", value));
        let fixed =
            [("content-type", "application/json"), ("user-agent", concat!("toolwright/", env!("CARGO_PKG_VERSION")))];
        for (name, value) in
            request.headers.into_iter().chain(trace).chain(fixed.map(|(name, value)| (name, value.into())))
        {
            let (name, value) = header(name, &value)?;
            // The user's headers win, except that betas add up.
            if !headers.contains_key(&name) || name == "anthropic-beta" {
                headers.append(name, value);
            }
        }
        let mut body = request.body;
        if !self.body_fields.entries().is_empty() {
            let mut json = Json::parse(&body).map_err(|error| {
                ModelError::new(ModelErrorKind::BadRequest, format!("the request is not JSON: {error}"))
            })?;
            overlay(&mut json, &self.body_fields);
            body = json.to_text();
        }
        Ok(Post { url, headers, body: body.into() })
    }

    async fn try_once(
        &self,
        post: &Post,
        is_streaming: bool,
        emit: &(dyn Fn(Delta) + Sync),
        was_turned_away: &AtomicBool,
    ) -> Result<Reply, ModelError> {
        let sent = self.client.post(post.url.clone()).headers(post.headers.clone()).body(post.body.clone()).send();
        let patience = if is_streaming { self.limits.idle } else { Duration::MAX };
        let response = timeout(patience, sent)
            .await
            .map_err(|_| timed_out("the wait for a reply", patience))?
            .inspect_err(|error| was_turned_away.store(error.is_connect(), Ordering::Relaxed))
            .map_err(failure::of_transport)?;
        let (status, headers) = (response.status(), response.headers().clone());
        let is_events =
            headers.get(CONTENT_TYPE).map_or(is_streaming, |kind| kind.as_bytes().starts_with(b"text/event-stream"));
        let outcome = if !status.is_success() {
            was_turned_away.store(true, Ordering::Relaxed);
            let (mut body, mut chunks) = (Vec::new(), pin!(self.chunks(response, MAX_ERROR_BYTES)));
            while let Some(Ok(chunk)) = chunks.next().await {
                body.extend(chunk);
            }
            Err(failure::of_response(status.as_u16(), &String::from_utf8_lossy(&body)))
        } else if is_events {
            self.read_events(response, emit).await
        } else {
            self.read_whole(response).await
        };
        let within_limit = |reply: Reply| match reply.calls().len() {
            calls if calls > self.limits.calls => {
                Err(bad_reply(format!("it has {calls} calls, and the limit is {}", self.limits.calls)))
            }
            _ => Ok(reply),
        };
        outcome.and_then(within_limit).map_err(|error| failure::with_headers(error, &headers))
    }

    async fn read_whole(&self, response: Response) -> Result<Reply, ModelError> {
        let (mut body, mut chunks) = (Vec::new(), pin!(self.chunks(response, self.limits.reply_bytes)));
        while let Some(chunk) = chunks.next().await {
            body.extend(chunk?);
        }
        self.adapter.read(std::str::from_utf8(&body).map_err(|_| bad_reply("it is not UTF-8".into()))?)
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
        let mut reader = self.adapter.stream_reader();
        while let Some(event) = events.next().await {
            let read = event.map_err(of_events).and_then(|event| match event.data.as_deref().map(str::trim) {
                None | Some("") => Ok(false),
                Some(data) => reader.event(data, emit),
            });
            match read {
                Ok(true) => break,
                Ok(false) => {}
                // Half an event at the very end is a cut stream, not a malformed one.
                Err(error) if error.kind() == ModelErrorKind::BadReply && has_ended.load(Ordering::Relaxed) => {
                    return Err(failure::cut());
                }
                Err(error) => return Err(error),
            }
        }
        reader.finish()
    }

    fn chunks(&self, response: Response, most: usize) -> impl Stream<Item = Result<Bytes, ModelError>> + Send + use<> {
        let idle = self.limits.idle;
        stream::try_unfold((response, 0_usize), move |(mut response, seen)| async move {
            if seen > most {
                return Err(bad_reply(format!("it is longer than the limit of {most} bytes")));
            }
            let chunk =
                timeout(idle, response.chunk()).await.map_err(|_| timed_out("the wait for more of the reply", idle))?;
            Ok(chunk.map_err(failure::of_transport)?.map(|mut chunk| {
                let total = seen.saturating_add(chunk.len());
                chunk.truncate(most - seen);
                (chunk, (response, total))
            }))
        })
    }
}

pub(super) fn header(name: &str, value: &str) -> Result<(HeaderName, HeaderValue), ModelError> {
    let header = HeaderName::try_from(name).ok().zip(HeaderValue::try_from(value).ok());
    let (name, mut value) =
        header.ok_or_else(|| invalid(format!("the header {name:?} has a character that HTTP does not allow")))?;
    value.set_sensitive(true);
    Ok((name, value))
}

fn of_events(error: sse_stream::Error) -> ModelError {
    match error {
        sse_stream::Error::Body(error) => {
            error.downcast().map_or_else(|other| bad_reply(other.to_string()), |error| *error)
        }
        other => bad_reply(format!("it is not a stream of events: {other}")),
    }
}

fn timed_out(what: &str, after: Duration) -> ModelError {
    ModelError::new(ModelErrorKind::Timeout, format!("{what} took more than {after:?}"))
}

fn overlay<'a>(body: &mut Json<'a>, fields: &Json<'a>) {
    for (name, value) in fields.entries() {
        match body.get_mut(name) {
            _ if value.is_null() => _ = body.remove(name),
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
