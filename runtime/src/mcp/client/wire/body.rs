//! The body of an HTTP response, whole or as events, within the limit on a message.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use bytes::Bytes;
use futures_util::{Stream, StreamExt, stream};
use reqwest::Response;
use reqwest::header::CONTENT_TYPE;
use sse_stream::{Sse, SseByteStream};

use super::Failure;
use super::inbox::{MAX_MESSAGE_BYTES, TOO_LONG};

pub(super) const EVENT_STREAM: &str = "text/event-stream";

pub(super) fn is_event_stream(response: &Response) -> bool {
    let Some(media_type) = response.headers().get(CONTENT_TYPE) else { return false };
    media_type.as_bytes().to_ascii_lowercase().starts_with(EVENT_STREAM.as_bytes())
}

pub(super) async fn text(mut response: Response) -> Result<String, Failure> {
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        body.extend(chunk);
        if body.len() > MAX_MESSAGE_BYTES {
            return Err(Failure::Lost(TOO_LONG.into()));
        }
    }
    Ok(String::from_utf8_lossy(&body).into_owned())
}

pub(super) struct Events {
    stream: Pin<Box<dyn Stream<Item = Result<Sse, sse_stream::Error>> + Send>>,
    /// How many bytes have come since the last whole event.
    unfinished: Arc<AtomicUsize>,
}

impl Events {
    pub(super) fn of(response: Response) -> Self {
        let unfinished = Arc::new(AtomicUsize::new(0));
        let chunks = stream::try_unfold(Chunks { response, unfinished: unfinished.clone() }, Chunks::next);
        // Some servers leave out the blank line after their last event.
        let closed = chunks.chain(stream::iter([Ok(Bytes::from_static(b"\n\n"))]));
        Self { stream: Box::pin(SseByteStream::new(closed)), unfinished }
    }

    /// None when the stream has ended or broken.
    pub(super) async fn next(&mut self) -> Result<Option<Sse>, Failure> {
        // A flood of short events must not keep other tasks waiting.
        tokio::task::consume_budget().await;
        let event = self.stream.next().await;
        let length = self.unfinished.swap(0, Ordering::Relaxed);
        match event {
            Some(Ok(event)) => Ok(Some(event)),
            _ if length > MAX_MESSAGE_BYTES => Err(Failure::Lost(TOO_LONG.into())),
            _ => Ok(None),
        }
    }
}

/// The bytes of a stream of events, which fail once one event is too long.
struct Chunks {
    response: Response,
    /// Shared with [`Events`], which sets it back after each event.
    unfinished: Arc<AtomicUsize>,
}

impl Chunks {
    async fn next(mut self) -> io::Result<Option<(Bytes, Self)>> {
        if self.unfinished.load(Ordering::Relaxed) > MAX_MESSAGE_BYTES {
            return Err(io::Error::other(TOO_LONG));
        }
        let Some(chunk) = self.response.chunk().await.map_err(io::Error::other)? else { return Ok(None) };
        self.unfinished.fetch_add(chunk.len(), Ordering::Relaxed);
        Ok(Some((chunk, self)))
    }
}
