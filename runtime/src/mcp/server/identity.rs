//! A caller who has been recognised.

use std::fmt;

use crate::call::Scope;
use crate::executor::UserId;

/// A caller whom an [authenticator](super::HttpOptions::authenticate) has recognised.
#[derive(Clone)]
pub struct Identity {
    pub(super) id: String,
    pub(super) scope: Scope,
}

impl Identity {
    /// The caller's tools and gates get `scope`.
    ///
    /// The `id` must outlast a token, and differ between any two callers. A session belongs to the one that opened it,
    /// and only calls with the same one are [duplicates](crate::OnDuplicate).
    pub fn new(id: impl Into<String>, scope: Scope) -> Self {
        let id = id.into();
        Self { scope: scope.with_state(UserId(id.clone())), id }
    }
}

impl fmt::Debug for Identity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Identity").finish_non_exhaustive()
    }
}
