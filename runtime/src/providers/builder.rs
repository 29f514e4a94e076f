//! The settings of an HTTP model.

use std::sync::Arc;
use std::time::Duration;

use reqwest::Url;
use reqwest::header::HeaderMap;

use super::failure::{bad_request, with_causes};
use super::transport::{HttpLimits, TraceParent, Transport, sensitive_header};
use super::{Adapter, HttpModel};
use crate::json::{Json, OwnedJson, object};
use crate::model::{Capabilities, ModelError, ModelErrorKind};

impl HttpModel {
    /// Starts a model of this name, in the adapter's format.
    pub fn builder(adapter: impl Adapter, model: impl Into<String>) -> HttpModelBuilder {
        HttpModelBuilder::new(Box::new(adapter), model.into())
    }
}

/// Builds an [`HttpModel`].
#[must_use]
pub struct HttpModelBuilder {
    adapter: Box<dyn Adapter>,
    model: String,
    base_url: Option<String>,
    key: Option<String>,
    headers: Vec<(String, String)>,
    body_fields: OwnedJson,
    traceparent: Option<TraceParent>,
    capabilities: Option<Capabilities>,
    connect_timeout: Duration,
    limits: HttpLimits,
}

impl HttpModelBuilder {
    fn new(adapter: Box<dyn Adapter>, model: String) -> Self {
        Self {
            adapter,
            model,
            base_url: None,
            key: None,
            headers: Vec::new(),
            body_fields: object! {},
            traceparent: None,
            capabilities: None,
            connect_timeout: Duration::from_secs(5),
            limits: HttpLimits {
                request: None,
                idle: Duration::from_secs(300),
                retries: 2,
                reply_bytes: 64 << 20,
                calls: 256,
            },
        }
    }

    /// Sends to another server, for which the key is optional. A URL without a path gets the provider's, such as `/v1`.
    pub fn base_url(self, url: impl Into<String>) -> Self {
        Self { base_url: Some(url.into()), ..self }
    }

    /// Sets the key, instead of reading it from the environment. An empty one means that none is sent.
    pub fn api_key(self, key: impl Into<String>) -> Self {
        Self { key: Some(key.into()), ..self }
    }

    /// Adds a header to every request. Like the key, its value is kept out of errors.
    pub fn header(mut self, name: impl Into<String>, value: impl Into<String>) -> Self {
        self.headers.push((name.into(), value.into()));
        self
    }

    /// Sets a field of every request's body. An object is merged into the one that is there, and null removes a field.
    pub fn body_field(mut self, name: impl Into<String>, value: impl Into<serde_json::Value>) -> Self {
        self.body_fields.set(name.into(), Json::from_value(&value.into()));
        self
    }

    /// Asks `current` for the W3C `traceparent` header of each request.
    pub fn traceparent(self, current: impl Fn() -> Option<String> + Send + Sync + 'static) -> Self {
        Self { traceparent: Some(Arc::new(current)), ..self }
    }

    /// Replaces what the adapter assumes of the model from its name.
    pub fn capabilities(self, capabilities: Capabilities) -> Self {
        Self { capabilities: Some(capabilities), ..self }
    }

    /// How long connecting may take. 5 seconds by default.
    pub fn connect_timeout(self, timeout: Duration) -> Self {
        Self { connect_timeout: timeout, ..self }
    }

    /// How long one try may take in all. By default 10 minutes, or an hour when streamed.
    pub fn request_timeout(mut self, timeout: Duration) -> Self {
        self.limits.request = Some(timeout);
        self
    }

    /// How long a stream may be silent. 5 minutes by default.
    pub fn idle_timeout(mut self, timeout: Duration) -> Self {
        self.limits.idle = timeout;
        self
    }

    /// How often a failed request is tried again. 2 by default. One that has streamed anything never is.
    pub fn max_retries(mut self, retries: u32) -> Self {
        self.limits.retries = retries;
        self
    }

    /// The longest reply, as it comes over the wire. 64 MiB by default.
    pub fn max_reply_bytes(mut self, bytes: usize) -> Self {
        self.limits.reply_bytes = bytes;
        self
    }

    /// The most calls in one reply. 256 by default.
    pub fn max_calls(mut self, calls: usize) -> Self {
        self.limits.calls = calls;
        self
    }

    /// Checks the URL, the key and the headers. No request is made.
    pub fn build(self) -> Result<HttpModel, ModelError> {
        let url = self.url()?;
        let key = self.key()?;
        let headers = self.header_map(key.as_deref())?;
        let client = crate::http::client_for(&url)
            .connect_timeout(self.connect_timeout)
            .build()
            .map_err(|error| bad_request(format!("no HTTP client could be made: {}", with_causes(&error))))?;
        let capabilities = self.capabilities.unwrap_or_else(|| self.adapter.capabilities(&self.model));
        // A short header value is no secret, and removing it would garble messages.
        let mut secrets = Vec::from_iter(key);
        secrets.extend(self.headers.into_iter().map(|(_, value)| value).filter(|value| value.len() >= 8));
        Ok(HttpModel(Arc::new(Transport {
            adapter: self.adapter,
            model: self.model,
            client,
            url,
            headers,
            secrets,
            body_fields: self.body_fields,
            traceparent: self.traceparent,
            capabilities,
            limits: self.limits,
        })))
    }

    /// The key that was set, or else the environment's. Only the provider's own server must have one.
    fn key(&self) -> Result<Option<String>, ModelError> {
        let variable = self.adapter.key_variable();
        let key = match (&self.key, variable) {
            (Some(key), _) => key.clone(),
            (None, Some(variable)) => std::env::var(variable).unwrap_or_default(),
            (None, None) => String::new(),
        };
        if !key.trim().is_empty() {
            return Ok(Some(key.trim().to_owned()));
        }
        if self.base_url.is_none()
            && let Some(variable) = variable
        {
            let message = format!("there is no API key; set {variable}");
            return Err(ModelError::new(ModelErrorKind::Authentication, message));
        }
        Ok(None)
    }

    fn header_map(&self, key: Option<&str>) -> Result<HeaderMap, ModelError> {
        let mut headers = HeaderMap::new();
        if let Some(key) = key {
            let (name, value) = self.adapter.key_header(key);
            let (name, value) = sensitive_header(name, &value)?;
            headers.insert(name, value);
        }
        for (name, value) in &self.headers {
            let (name, value) = sensitive_header(name, value)?;
            headers.insert(name, value);
        }
        Ok(headers)
    }

    fn url(&self) -> Result<Url, ModelError> {
        let provider_url = parse_base_url(self.adapter.base_url());
        let Some(base_url) = &self.base_url else { return provider_url };
        let mut url = parse_base_url(base_url)?;
        if url.path() == "/"
            && let Ok(provider_url) = provider_url
        {
            url.set_path(provider_url.path());
        }
        Ok(url)
    }
}

/// The errors do not quote the text, since a URL may hold a password.
fn parse_base_url(text: &str) -> Result<Url, ModelError> {
    match Url::parse(text) {
        Ok(url) if ["http", "https"].contains(&url.scheme()) => Ok(url),
        Ok(_) => Err(bad_request("the base URL must start with http:// or https://".into())),
        Err(error) => Err(bad_request(format!("the base URL is not valid: {error}; write it as http://HOST:PORT/v1"))),
    }
}
