//! The application's values, found by their type.

use std::any::Any;
use std::sync::Arc;

use super::shared_list::SharedList;

/// Values of any types. Where several have one type, the first wins.
#[derive(Clone, Default)]
pub(crate) struct StateMap(SharedList<Arc<dyn Any + Send + Sync>>);

impl StateMap {
    pub(crate) const EMPTY: Self = Self(SharedList::EMPTY);

    /// Replaces any value of the same type.
    pub(crate) fn insert<T: Send + Sync + 'static>(&mut self, value: T) {
        self.remove::<T>();
        self.0.push(Arc::new(value));
    }

    pub(crate) fn remove<T: 'static>(&mut self) {
        self.0.retain(|other| !other.is::<T>());
    }

    /// Adds a value behind those that are there.
    pub(crate) fn push<T: Send + Sync + 'static>(&mut self, value: T) {
        self.0.push(Arc::new(value));
    }

    pub(crate) fn shared<T: Send + Sync + 'static>(&self) -> Option<Arc<T>> {
        let value = self.0.iter().find(|value| value.is::<T>())?;
        value.clone().downcast().ok()
    }

    /// Every value of type `T`, the winner first.
    #[inline]
    pub(crate) fn all<T: 'static>(&self) -> impl DoubleEndedIterator<Item = &T> {
        self.0.iter().filter_map(|value| value.downcast_ref())
    }

    /// Whether both hold the very same values, leaving aside those of type `Ignored`.
    pub(crate) fn is_same_but_for<Ignored: 'static>(&self, other: &Self) -> bool {
        let addresses = |map: &Self| -> Vec<usize> {
            map.0.iter().filter(|value| !value.is::<Ignored>()).map(|value| Arc::as_ptr(value).addr()).collect()
        };
        addresses(self) == addresses(other)
    }

    /// These values, with `outer` filling in the types that they lack.
    pub(crate) fn or(&self, outer: &Self) -> Self {
        Self(self.0.and(&outer.0))
    }
}
