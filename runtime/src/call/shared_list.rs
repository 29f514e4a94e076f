//! A list that is copied with every call and seldom changed.

use std::ops::Deref;
use std::sync::Arc;

/// Clones share the items, and an empty list has no allocation.
#[derive(Clone)]
pub(super) struct SharedList<T>(Option<Arc<[T]>>);

impl<T> SharedList<T> {
    pub(super) const EMPTY: Self = Self(None);
}

impl<T: Clone> SharedList<T> {
    pub(super) fn push(&mut self, item: T) {
        *self = Self(Some(self.iter().cloned().chain([item]).collect()));
    }

    pub(super) fn retain(&mut self, is_kept: impl Fn(&T) -> bool) {
        if !self.iter().all(&is_kept) {
            *self = Self(Some(self.iter().filter(|item| is_kept(item)).cloned().collect()));
        }
    }

    /// Its items, and then those of `later`.
    #[inline]
    pub(super) fn and(&self, later: &Self) -> Self {
        match (&self.0, &later.0) {
            (Some(first), Some(second)) => Self(Some(first.iter().chain(second.iter()).cloned().collect())),
            (Some(_), None) => self.clone(),
            (None, _) => later.clone(),
        }
    }
}

impl<T> Default for SharedList<T> {
    fn default() -> Self {
        Self::EMPTY
    }
}

impl<T> Deref for SharedList<T> {
    type Target = [T];

    #[inline]
    fn deref(&self) -> &[T] {
        self.0.as_deref().unwrap_or_default()
    }
}
