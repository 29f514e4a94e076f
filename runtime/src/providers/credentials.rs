//! Keys and tokens that are fetched when they are needed, and again before they expire.

use std::fmt;
use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::Instant;

use crate::model::{ModelError, ModelErrorKind};
use crate::sync::{BoxFuture, catching};

/// How long before its end a credential is replaced, or else half its lifetime.
const MARGIN: Duration = Duration::from_secs(60);

/// What [`HttpModelBuilder::credentials`](super::HttpModelBuilder::credentials) fetches. Its `Debug` output hides it.
#[derive(Clone, PartialEq, Eq)]
#[must_use]
pub struct Credential {
    pub(super) secret: String,
    pub(super) scheme: Scheme,
    lifetime: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Scheme {
    ApiKey,
    Bearer,
}

impl Credential {
    /// A key, which goes in the header that the provider has for keys.
    pub fn api_key(key: impl Into<String>) -> Self {
        Self { secret: key.into().trim().to_owned(), scheme: Scheme::ApiKey, lifetime: None }
    }

    /// A token, which goes in the `authorization` header.
    pub fn bearer(token: impl Into<String>) -> Self {
        Self { scheme: Scheme::Bearer, ..Self::api_key(token) }
    }

    /// Sets how long it is valid from now. Without this it is used until a server refuses it.
    pub fn expires_in(self, lifetime: Duration) -> Self {
        Self { lifetime: Some(lifetime), ..self }
    }
}

impl fmt::Debug for Credential {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Credential").field("lifetime", &self.lifetime).finish_non_exhaustive()
    }
}

type Fetch = Box<dyn Fn() -> BoxFuture<'static, Result<Credential, ModelError>> + Send + Sync>;

pub(super) struct Credentials {
    fetch: Fetch,
    /// Held during a fetch, so that requests which arrive together share one.
    current: Mutex<Option<Fetched>>,
}

struct Fetched {
    credential: Credential,
    replace_at: Option<Instant>,
}

impl Credentials {
    pub(super) fn new(fetch: Fetch) -> Self {
        Self { fetch, current: Mutex::new(None) }
    }

    pub(super) async fn get(&self) -> Result<Credential, ModelError> {
        let mut current = self.current.lock().await;
        if let Some(Fetched { credential, replace_at }) = &*current
            && replace_at.is_none_or(|moment| Instant::now() < moment)
        {
            return Ok(credential.clone());
        }
        let credential = contained("fetching credentials", Box::pin(async { (self.fetch)().await })).await?;
        let usable_for = credential.lifetime.map(|lifetime| lifetime - MARGIN.min(lifetime / 2));
        let replace_at = usable_for.and_then(|time| Instant::now().checked_add(time));
        *current = Some(Fetched { credential: credential.clone(), replace_at });
        Ok(credential)
    }

    /// Forgets a credential that a server refused, unless another request is replacing it or has done so.
    pub(super) fn forget(&self, refused: &Credential) {
        if let Ok(mut current) = self.current.try_lock() {
            current.take_if(|fetched| fetched.credential == *refused);
        }
    }
}

/// Runs the user's code, whose panic fails the request.
pub(super) async fn contained<T>(what: &str, work: BoxFuture<'_, Result<T, ModelError>>) -> Result<T, ModelError> {
    match catching(work).await {
        Ok(outcome) => outcome,
        Err(panic) => Err(ModelError::new(ModelErrorKind::Authentication, format!("{what} panicked: {panic}"))),
    }
}
