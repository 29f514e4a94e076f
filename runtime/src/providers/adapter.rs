//! What a wire format must supply. The transport does the rest.

use super::failure::bad_request;
use super::recipient::Recipient;
use crate::json::Json;
use crate::model::{Capabilities, Delta, ModelError, Reply, Request};

/// A wire format: it builds requests and reads replies, and does no I/O.
///
/// [`HttpModel`](super::HttpModel) adds keys, retries, time-outs, limits and the errors of HTTP itself.
pub trait Adapter: Send + Sync + 'static {
    /// The provider's own base URL, with its version path.
    fn base_url(&self) -> &str;

    /// The environment variable that holds the key. With one, the provider's own URL is not used without a key.
    fn key_variable(&self) -> Option<&str> {
        None
    }

    /// The name and value of the header that carries `key`.
    fn key_header(&self, key: &str) -> (&'static str, String) {
        ("authorization", format!("Bearer {key}"))
    }

    /// What the named model can do.
    fn capabilities(&self, model: &str) -> Capabilities {
        _ = model;
        Capabilities::default()
    }

    /// The POST for one request, streamed if [`Request::is_streaming`].
    fn request(&self, model: &str, request: &Request<'_>) -> Result<HttpRequest, ModelError>;

    /// Reads a whole body that came with a success status.
    fn read(&self, body: &str) -> Result<Reply, ModelError>;

    /// A reader for one stream of server-sent events.
    fn stream_reader(&self) -> Box<dyn StreamReader>;

    /// What a model's name begins with, for the library's own adapters.
    #[doc(hidden)]
    fn built_in_name(&self) -> Option<&'static str> {
        None
    }

    /// The library's own adapters replace this, to use all that the transport knows of the model.
    #[doc(hidden)]
    fn request_for(&self, recipient: &Recipient, request: &Request<'_>) -> Result<HttpRequest, ModelError> {
        let mut post = self.request(&recipient.model, request)?;
        if !recipient.body_fields.entries().is_empty() {
            let body =
                Json::parse(&post.body).map_err(|error| bad_request(format!("the request is not JSON: {error}")))?;
            post.body = recipient.with_body_fields(body).to_text();
        }
        Ok(post)
    }
}

/// Gathers one streamed reply.
pub trait StreamReader: Send {
    /// Takes one event's data, and says whether that was the last event.
    fn event(&mut self, data: &str, emit: &dyn Fn(Delta)) -> Result<bool, ModelError>;

    /// The reply. A stream that ended without its last event is an error.
    fn finish(self: Box<Self>) -> Result<Reply, ModelError>;
}

/// A POST with a JSON body, as an [`Adapter`] builds it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct HttpRequest {
    /// What follows the base URL, such as `/messages`. It may have a query.
    pub path: String,
    /// Headers besides the key and the content type.
    pub headers: Vec<(&'static str, String)>,
    /// The JSON text.
    pub body: String,
}

impl HttpRequest {
    /// A request without further headers.
    pub fn new(path: impl Into<String>, body: String) -> Self {
        Self { path: path.into(), headers: Vec::new(), body }
    }
}
