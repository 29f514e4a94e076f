//! Keys and tokens that are fetched when they are needed, and again before they expire.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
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
    last: Mutex<LastFetch>,
}

enum LastFetch {
    None,
    Gave(Arc<Fetched>),
    Failed { error: ModelError, at: Instant },
}

pub(super) struct Fetched {
    pub(super) credential: Credential,
    replace_at: Option<Instant>,
    is_refused: AtomicBool,
}

impl Credentials {
    pub(super) fn new(fetch: Fetch) -> Self {
        Self { fetch, last: Mutex::new(LastFetch::None) }
    }

    pub(super) async fn get(&self) -> Result<Arc<Fetched>, ModelError> {
        let arrived = Instant::now();
        let mut last = self.last.lock().await;
        match &*last {
            LastFetch::Gave(fetched) if fetched.is_usable() => return Ok(fetched.clone()),
            LastFetch::Failed { error, at } if arrived < *at => return Err(error.clone()),
            _ => {}
        }
        match contained("fetching credentials", Box::pin(async { (self.fetch)().await })).await {
            Ok(credential) => {
                let fetched = Arc::new(Fetched::new(credential));
                *last = LastFetch::Gave(fetched.clone());
                Ok(fetched)
            }
            Err(error) => {
                *last = LastFetch::Failed { error: error.clone(), at: Instant::now() };
                Err(error)
            }
        }
    }
}

impl Fetched {
    fn new(credential: Credential) -> Self {
        let usable_for = credential.lifetime.map(|lifetime| lifetime - MARGIN.min(lifetime / 2));
        let replace_at = usable_for.and_then(|time| Instant::now().checked_add(time));
        Self { credential, replace_at, is_refused: AtomicBool::new(false) }
    }

    /// A server has refused it, so no later request gets it.
    pub(super) fn mark_refused(&self) {
        self.is_refused.store(true, Ordering::Relaxed);
    }

    fn is_usable(&self) -> bool {
        !self.is_refused.load(Ordering::Relaxed) && self.replace_at.is_none_or(|moment| Instant::now() < moment)
    }
}

/// Runs the user's code, whose panic fails the request.
pub(super) async fn contained<T>(what: &str, work: BoxFuture<'_, Result<T, ModelError>>) -> Result<T, ModelError> {
    match catching(work).await {
        Ok(outcome) => outcome,
        Err(panic) => Err(ModelError::new(ModelErrorKind::Authentication, format!("{what} panicked: {panic}"))),
    }
}
