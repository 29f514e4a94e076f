//! The settings of an HTTP model.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use reqwest::Url;
use reqwest::header::HeaderMap;

use super::facts::ModelFacts;
use super::failure::bad_request;
use super::failure::panicked;
use super::network::{Network, parse_url};
use super::outgoing::OutgoingRequest;
use super::presets::{KeyRule, Preset};
use super::recipient::Recipient;
use super::response::HttpLimits;
use super::transport::{Signer, TraceParent, Transport, authorized};
use super::{Adapter, HttpModel};
use crate::http::{Credential, Credentials, secrets_in_url};
use crate::json::{Json, OwnedJson, object};
use crate::model::{Capabilities, ModelError, ModelErrorKind, ModelId};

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
    preset: Option<&'static Preset>,
    model: String,
    base_url: Option<String>,
    key: Key,
    signer: Option<Signer>,
    facts: Option<ModelFacts>,
    headers: Vec<(String, String)>,
    body_fields: OwnedJson,
    traceparent: Option<TraceParent>,
    capabilities: Option<Capabilities>,
    network: Network,
    limits: HttpLimits,
}

enum Key {
    FromEnvironment,
    Given(String),
    Fetched(Credentials<ModelError>),
}

impl HttpModelBuilder {
    fn new(adapter: Box<dyn Adapter>, model: String) -> Self {
        Self {
            adapter,
            preset: None,
            model,
            base_url: None,
            key: Key::FromEnvironment,
            signer: None,
            facts: None,
            headers: Vec::new(),
            body_fields: object! {},
            traceparent: None,
            capabilities: None,
            network: Network {
                connect_timeout: Duration::from_secs(5),
                proxy: None,
                root_certificates: Vec::new(),
                identity: None,
            },
            limits: HttpLimits {
                request: None,
                idle: Duration::from_secs(300),
                retries: 2,
                reply_bytes: 64 << 20,
                calls: 256,
            },
        }
    }

    pub(super) fn preset(self, preset: &'static Preset) -> Self {
        Self { preset: Some(preset), ..self }
    }

    /// Sends to another server, for which the key is optional. A URL without a path gets the provider's, such as `/v1`.
    pub fn base_url(self, url: impl Into<String>) -> Self {
        Self { base_url: Some(url.into()), ..self }
    }

    /// Sets the key, instead of reading it from the environment. An empty one means that none is sent.
    pub fn api_key(self, key: impl Into<String>) -> Self {
        Self { key: Key::Given(key.into()), ..self }
    }

    /// Gets the key or token from `fetch`: at the first request, shortly before it expires, and once more after a 401.
    ///
    /// Requests that arrive together share one fetch. Its error is the request's.
    ///
    /// ```
    /// use std::time::Duration;
    /// use toolwright::providers::{Credential, HttpModelBuilder};
    ///
    /// # async fn token_from_our_vault() -> String { String::new() }
    /// fn with_tokens(model: HttpModelBuilder) -> HttpModelBuilder {
    ///     model.credentials(async || {
    ///         Ok(Credential::bearer(token_from_our_vault().await).expires_in(Duration::from_secs(3_600)))
    ///     })
    /// }
    /// ```
    pub fn credentials<F>(self, fetch: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Credential, ModelError>> + Send + 'static,
    {
        let on_panic = |message: String| panicked("fetching credentials", &message);
        Self { key: Key::Fetched(Credentials::new(Box::new(move || Box::pin(fetch())), on_panic)), ..self }
    }

    /// Lets `sign` add headers to each try, once its URL, headers and body are final. With it, no key is required.
    pub fn sign<F>(self, sign: impl Fn(OutgoingRequest) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<OutgoingRequest, ModelError>> + Send + 'static,
    {
        Self { signer: Some(Box::new(move |request| Box::pin(sign(request)))), ..self }
    }

    /// Sends every request through this proxy, whatever the environment says. Its URL may hold a user and a password.
    pub fn proxy(mut self, url: impl Into<String>) -> Self {
        self.network.proxy = Some(url.into());
        self
    }

    /// Trusts the certificates in this PEM text, besides the system's.
    pub fn root_certificates(mut self, pem: impl Into<Vec<u8>>) -> Self {
        self.network.root_certificates.push(pem.into());
        self
    }

    /// Shows the server a client certificate. The PEM text holds it, any of its chain, and its private key.
    pub fn client_identity(mut self, pem: impl Into<Vec<u8>>) -> Self {
        self.network.identity = Some(pem.into());
        self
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

    /// Replaces what is known of the model by its name, as for a deployment that has a name of your own.
    pub fn facts(self, facts: ModelFacts) -> Self {
        Self { facts: Some(facts), ..self }
    }

    /// How long connecting may take. 5 seconds by default.
    pub fn connect_timeout(mut self, timeout: Duration) -> Self {
        self.network.connect_timeout = timeout;
        self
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

    /// Checks the URL, the key, the headers and the certificates. No request is made.
    pub fn build(self) -> Result<HttpModel, ModelError> {
        let url = self.url()?;
        let id = ModelId { provider: self.provider(&url), model: self.model.clone() };
        let client = self.network.client_for(&url).map_err(|error| error.with_origin(&id))?;
        let base = self.base_request(url).map_err(|error| error.with_origin(&id))?;
        let mut facts = self.facts.unwrap_or_else(|| ModelFacts::of(&self.model));
        facts.quirks.extend(self.preset.map_or(&[][..], |preset| preset.quirks));
        let capabilities = self.capabilities.unwrap_or_else(|| self.adapter.capabilities(&facts.name));
        let provider = Some(id.provider.clone());
        Ok(HttpModel(Arc::new(Transport {
            adapter: self.adapter,
            preset: self.preset,
            id,
            recipient: Recipient { model: self.model, provider, facts, body_fields: self.body_fields },
            client,
            base,
            credentials: if let Key::Fetched(credentials) = self.key { Some(credentials) } else { None },
            signer: self.signer,
            traceparent: self.traceparent,
            capabilities,
            limits: self.limits,
        })))
    }

    fn provider(&self, url: &Url) -> String {
        let name = self.preset.map(|preset| preset.name).or(self.adapter.built_in_name());
        name.or(url.host_str()).unwrap_or_default().to_owned()
    }

    fn base_request(&self, url: Url) -> Result<OutgoingRequest, ModelError> {
        let mut secrets = secrets_in_url(&url);
        if let Some(Ok(proxy)) = self.network.proxy.as_deref().map(Url::parse) {
            secrets.extend(secrets_in_url(&proxy));
        }
        let mut base = OutgoingRequest { url, headers: HeaderMap::new(), body: Bytes::new(), secrets };
        for (name, value) in &self.headers {
            base = base.with_header(name, value)?;
        }
        match self.fixed_key()? {
            Some(key) => authorized(base, &Credential::api_key(key), &*self.adapter, self.preset),
            None => Ok(base),
        }
    }

    /// The key that was set, or else the environment's. Only the provider's own server must have one.
    fn fixed_key(&self) -> Result<Option<String>, ModelError> {
        // A preset never falls back on its adapter's variable, which holds another vendor's key.
        let variable = match self.preset {
            Some(preset) => Some(preset.key_variable),
            None => self.adapter.key_variable(),
        };
        let key = match &self.key {
            Key::Given(key) => key.clone(),
            Key::FromEnvironment => variable.and_then(from_environment).unwrap_or_default(),
            Key::Fetched(_) => return Ok(None),
        };
        if !key.trim().is_empty() {
            return Ok(Some(key));
        }
        let is_optional = self.base_url.is_some()
            || self.signer.is_some()
            || self.preset.is_some_and(|preset| preset.key == KeyRule::Optional);
        match variable {
            Some(variable) if !is_optional => {
                Err(ModelError::new(ModelErrorKind::Authentication, format!("there is no API key; set {variable}")))
            }
            _ => Ok(None),
        }
    }

    fn url(&self) -> Result<Url, ModelError> {
        let (mut url, usual_path) = match self.preset {
            Some(preset) => (parse_base_url(&self.server_of(preset)?)?, preset.path.to_owned()),
            None => {
                let own = self.adapter.base_url();
                let usual_path = Url::parse(own).map(|url| url.path().to_owned()).unwrap_or_default();
                (parse_base_url(self.base_url.as_deref().unwrap_or(own))?, usual_path)
            }
        };
        if url.path() == "/" {
            url.set_path(&usual_path);
        }
        Ok(url)
    }

    fn server_of(&self, preset: &Preset) -> Result<String, ModelError> {
        let chosen = self.base_url.clone().or_else(|| from_environment(preset.url_variable?));
        chosen.or(preset.base_url.map(str::to_owned)).ok_or_else(|| {
            bad_request(format!("{} needs a base URL; set {}", preset.name, preset.url_variable.unwrap_or("one")))
        })
    }
}

fn from_environment(variable: &str) -> Option<String> {
    std::env::var(variable).ok().filter(|value| !value.trim().is_empty())
}

fn parse_base_url(text: &str) -> Result<Url, ModelError> {
    parse_url(text, "the base URL", "http://HOST:PORT/v1")
}
