//! Reading a response within its limits: an error, a whole body or a stream of events.

use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};
use reqwest::Response;
use reqwest::header::CONTENT_TYPE;
use tokio::time::timeout;

use super::Adapter;
use super::failure::{self, bad_reply, timed_out};
use super::metered::MeteredReader;
use crate::model::{Delta, ModelError, ModelErrorKind, Reply};

const MAX_ERROR_BYTES: usize = 64 << 10;

pub(super) struct HttpLimits {
    pub(super) request: Option<Duration>,
    pub(super) idle: Duration,
    pub(super) retries: u32,
    pub(super) reply_bytes: usize,
    pub(super) calls: usize,
}

pub(super) struct ResponseReader<'r> {
    pub(super) adapter: &'r dyn Adapter,
    pub(super) limits: &'r HttpLimits,
    /// Whether a stream was asked for, which decides where the response does not say what it is.
    pub(super) is_streaming: bool,
}

impl ResponseReader<'_> {
    pub(super) async fn read(&self, response: Response, emit: &(dyn Fn(Delta) + Sync)) -> Result<Reply, ModelError> {
        let headers = response.headers().clone();
        let is_event_stream = match headers.get(CONTENT_TYPE) {
            Some(content_type) => content_type.as_bytes().starts_with(b"text/event-stream"),
            None => self.is_streaming,
        };
        let reply = if !response.status().is_success() {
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
