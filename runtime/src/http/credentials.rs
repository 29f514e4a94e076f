//! Keys and tokens that are fetched when they are needed, and again before they expire.

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::sync::Mutex;
use tokio::time::Instant;

use crate::sync::{BoxFuture, catching};

/// How long before its end a credential is replaced, or else half its lifetime.
const MARGIN: Duration = Duration::from_secs(60);

/// A key or a token, from the `credentials` function of a model or an MCP client. Its `Debug` output hides it.
#[derive(Clone, PartialEq, Eq)]
#[must_use]
pub struct Credential {
    pub(crate) secret: String,
    pub(crate) scheme: Scheme,
    lifetime: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Scheme {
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

type Fetch<E> = Box<dyn Fn() -> BoxFuture<'static, Result<Credential, E>> + Send + Sync>;

pub(crate) struct Credentials<E> {
    fetch: Fetch<E>,
    /// Makes the error for a fetch that panics, from the panic's message.
    on_panic: fn(String) -> E,
    /// Held during a fetch, so that requests which arrive together share one.
    last: Mutex<LastFetch<E>>,
}

enum LastFetch<E> {
    None,
    Gave(Arc<Fetched>),
    Failed { error: E, at: Instant },
}

pub(crate) struct Fetched {
    pub(crate) credential: Credential,
    replace_at: Option<Instant>,
    is_refused: AtomicBool,
}

impl<E: Clone> Credentials<E> {
    pub(crate) fn new(fetch: Fetch<E>, on_panic: fn(String) -> E) -> Self {
        Self { fetch, on_panic, last: Mutex::new(LastFetch::None) }
    }

    pub(crate) async fn get(&self) -> Result<Arc<Fetched>, E> {
        let arrived = Instant::now();
        let mut last = self.last.lock().await;
        match &*last {
            LastFetch::Gave(fetched) if fetched.is_usable() => return Ok(fetched.clone()),
            LastFetch::Failed { error, at } if arrived < *at => return Err(error.clone()),
            _ => {}
        }
        let outcome = match catching(Box::pin(async { (self.fetch)().await })).await {
            Ok(outcome) => outcome,
            Err(panic) => Err((self.on_panic)(panic)),
        };
        match outcome {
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
    pub(crate) fn mark_refused(&self) {
        self.is_refused.store(true, Ordering::Relaxed);
    }

    fn is_usable(&self) -> bool {
        !self.is_refused.load(Ordering::Relaxed) && self.replace_at.is_none_or(|moment| Instant::now() < moment)
    }
}
