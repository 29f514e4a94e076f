//! A switch that stops a run or a batch from elsewhere.

use std::fmt;
use std::sync::Arc;

use futures_util::future::select_all;

use super::shared_list::SharedList;
use crate::sync::Watched;

/// Stops the runs and batches that it was given to. Clones share one state, which never resets.
#[derive(Clone, Default)]
pub struct CancelToken(Switches);

#[derive(Clone, Default)]
struct Switches {
    own: Switch,
    /// The switches of the tokens that it descends from.
    ancestors: SharedList<Switch>,
}

type Switch = Arc<Watched<bool>>;

impl CancelToken {
    /// A token that is not cancelled.
    pub fn new() -> Self {
        Self::default()
    }

    /// A token that is cancelled when this one is. Cancelling the child leaves this one alone.
    #[must_use]
    pub fn child(&self) -> Self {
        Self(Switches { own: Switch::default(), ancestors: self.lineage() })
    }

    /// Cancels it and its children, from any thread.
    pub fn cancel(&self) {
        self.0.own.update(|is_cancelled| *is_cancelled = true);
    }

    /// Whether it, or a token that it descends from, was [cancelled](Self::cancel).
    pub fn is_cancelled(&self) -> bool {
        self.switches().any(|switch| switch.read(|is_cancelled| *is_cancelled))
    }

    /// Waits until it [is cancelled](Self::is_cancelled).
    pub async fn cancelled(&self) {
        if self.0.ancestors.is_empty() {
            return thrown(&self.0.own).await;
        }
        select_all(self.switches().map(|switch| Box::pin(thrown(switch)))).await;
    }

    /// A child of both tokens.
    pub(super) fn or(&self, other: &Self) -> Self {
        Self(Switches { own: Switch::default(), ancestors: self.lineage().and(&other.lineage()) })
    }

    /// The ancestors that a child of it has.
    fn lineage(&self) -> SharedList<Switch> {
        let mut switches = self.0.ancestors.clone();
        switches.push(self.0.own.clone());
        switches
    }

    fn switches(&self) -> impl Iterator<Item = &Switch> {
        std::iter::once(&self.0.own).chain(self.0.ancestors.iter())
    }
}

async fn thrown(switch: &Switch) {
    switch.until_true(|is_cancelled| *is_cancelled).await;
}

impl fmt::Debug for CancelToken {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("CancelToken").field(&self.is_cancelled()).finish()
    }
}
