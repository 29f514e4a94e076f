//! The one HTTP transport: authorising a request, sending it, and trying again.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use reqwest::StatusCode;
use tokio::time::timeout;

use super::Adapter;
use super::failure::{self, timed_out};
use super::outgoing::OutgoingRequest;
use super::presets::{KeyRule, Preset};
use super::recipient::Recipient;
use super::redaction::redacted;
use super::response::{HttpLimits, ResponseReader};
use crate::http::headers::USER_AGENT;
use crate::http::{Credential, Credentials, Scheme, Secret};
use crate::model::{Capabilities, Delta, Model, ModelError, ModelId, Reply, Request};
use crate::sync::{BoxFuture, back_off, catching};
use crate::tool::Tool;

/// A provider that asks for a longer wait gets its error passed on instead.
const LONGEST_WAIT: Duration = Duration::from_secs(120);

pub(super) type TraceParent = Arc<dyn Fn() -> Option<String> + Send + Sync>;
pub(super) type Signer =
    Box<dyn Fn(OutgoingRequest) -> BoxFuture<'static, Result<OutgoingRequest, ModelError>> + Send + Sync>;

/// A model behind an HTTP API, in the wire format of its [`Adapter`]. Clones share their connections.
#[derive(Clone)]
pub struct HttpModel(pub(super) Arc<Transport>);

/// What the clones of a model share.
pub(super) struct Transport {
    pub(super) adapter: Box<dyn Adapter>,
    pub(super) preset: Option<&'static Preset>,
    pub(super) id: ModelId,
    pub(super) recipient: Recipient,
    pub(super) client: reqwest::Client,
    /// What every request starts from: the base URL, the user's headers and any fixed key.
    pub(super) base: OutgoingRequest,
    pub(super) credentials: Option<Credentials<ModelError>>,
    pub(super) signer: Option<Signer>,
    pub(super) traceparent: Option<TraceParent>,
    pub(super) capabilities: Capabilities,
    pub(super) limits: HttpLimits,
}

/// What became of one try. It is not part of the result, because it must outlast a time-out.
#[derive(Default)]
struct Try {
    /// Whether the provider may have taken the request.
    may_be_taken: bool,
    /// Whether a fetched credential was refused, so that another may do.
    needs_credential: bool,
    secrets: Vec<Secret>,
}

impl Model for HttpModel {
    fn name(&self) -> &str {
        &self.0.id.model
    }

    fn capabilities(&self) -> Capabilities {
        self.0.capabilities
    }

    async fn respond(&self, request: Request<'_>) -> Result<Reply, ModelError> {
        let transport = &*self.0;
        match transport.send(Request { capabilities: transport.capabilities, ..request }).await {
            Ok(reply) => Ok(reply.with_author(&transport.id)),
            Err(error) => Err(error.with_origin(&transport.id)),
        }
    }
}

impl Transport {
    async fn send(&self, request: Request<'_>) -> Result<Reply, ModelError> {
        let post = self.prepare(&request)?;
        let has_streamed = AtomicBool::new(false);
        let emit = |delta: Delta| {
            if request.is_streaming() && !delta.is_empty() {
                has_streamed.store(true, Ordering::Relaxed);
            }
            request.emit(delta);
        };
        let default_limit = Duration::from_secs(if request.is_streaming() { 3_600 } else { 600 });
        let limit = self.limits.request.unwrap_or(default_limit);
        let mut retry = 0;
        let mut has_replaced_credential = false;
        loop {
            let mut tried = Try::default();
            let mut error = match timeout(limit, self.try_once(post.clone(), &request, &emit, &mut tried)).await {
                Ok(Ok(reply)) => return Ok(reply),
                Ok(Err(error)) => error,
                Err(_) => timed_out("the request", limit),
            };
            if tried.needs_credential && !has_replaced_credential {
                has_replaced_credential = true;
                continue;
            }
            error.0.may_have_run_tools = tried.may_be_taken && request.tools().iter().any(Tool::is_hosted);
            let wait = error
                .retry_after()
                .unwrap_or_else(|| back_off(Duration::from_millis(500), Duration::from_secs(8), retry));
            if !error.is_retryable()
                || error.0.may_have_run_tools
                || retry >= self.limits.retries
                || wait > LONGEST_WAIT
                || has_streamed.load(Ordering::Relaxed)
            {
                return Err(redacted(error, &tried.secrets));
            }
            tracing::debug!(kind = ?error.kind(), ?wait, "retrying a model request");
            tokio::time::sleep(wait).await;
            retry += 1;
        }
    }

    /// What is the same on every try.
    fn prepare(&self, request: &Request<'_>) -> Result<OutgoingRequest, ModelError> {
        let written = self.adapter.request_for(&self.recipient, request)?;
        let mut post = OutgoingRequest { body: written.body.into(), ..self.base.clone() };
        post.append_path(&written.path);
        for (name, value) in &written.headers {
            post.add_default(name, value)?;
        }
        if let Some(current) = &self.traceparent
            && let Some(value) = current()
        {
            post.add_default("traceparent", &value)?;
        }
        post.add_default("content-type", "application/json")?;
        post.add_default("user-agent", USER_AGENT)?;
        Ok(post)
    }

    async fn try_once(
        &self,
        mut post: OutgoingRequest,
        request: &Request<'_>,
        emit: &(dyn Fn(Delta) + Sync),
        tried: &mut Try,
    ) -> Result<Reply, ModelError> {
        let fetched = match &self.credentials {
            Some(credentials) => Some(credentials.get().await?),
            None => None,
        };
        if let Some(fetched) = &fetched {
            post = authorized(post, &fetched.credential, &*self.adapter, self.preset)?;
        }
        if let Some(sign) = &self.signer {
            tried.secrets.clone_from(&post.secrets);
            post = match catching(Box::pin(async { sign(post).await })).await {
                Ok(signed) => signed?,
                Err(panic) => return Err(failure::panicked("signing the request", &panic)),
            };
        }
        tried.secrets = post.secrets;

        tried.may_be_taken = true;
        let sent = self.client.post(post.url).headers(post.headers).body(post.body).send();
        let limit = if request.is_streaming() { self.limits.idle } else { Duration::MAX };
        let response = match timeout(limit, sent).await {
            Ok(Ok(response)) => response,
            Ok(Err(error)) => {
                tried.may_be_taken = !error.is_connect();
                return Err(failure::from_transport(error));
            }
            Err(_) => return Err(timed_out("the wait for a reply", limit)),
        };
        tried.may_be_taken = response.status().is_success();
        if response.status() == StatusCode::UNAUTHORIZED
            && let Some(fetched) = fetched
        {
            fetched.mark_refused();
            tried.needs_credential = true;
        }
        let reader =
            ResponseReader { adapter: &*self.adapter, limits: &self.limits, is_streaming: request.is_streaming() };
        reader.read(response, emit).await
    }
}

pub(super) fn authorized(
    post: OutgoingRequest,
    credential: &Credential,
    adapter: &dyn Adapter,
    preset: Option<&Preset>,
) -> Result<OutgoingRequest, ModelError> {
    let secret = &credential.secret;
    let header = match credential.scheme {
        Scheme::Bearer => ("authorization", format!("Bearer {secret}")),
        Scheme::ApiKey if preset.is_some_and(|preset| preset.key == KeyRule::ApiKey) => ("api-key", secret.clone()),
        Scheme::ApiKey => adapter.key_header(secret),
    };
    post.with_key(header, secret)
}

impl fmt::Debug for HttpModel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("HttpModel")
            .field("model", &self.0.id.model)
            .field("host", &self.0.base.url.host_str())
            .finish_non_exhaustive()
    }
}
