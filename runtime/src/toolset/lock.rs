//! The lock around a toolbox.

#![allow(missing_docs, reason = "only generated code names these")]

use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use tokio::sync::{Mutex, RwLock};

use crate::sync::BoxFuture;
use crate::tool::{AccessQueue, Clock, Holds, Ticket};

pub type Read<'a, T> = Box<dyn Deref<Target = T> + Send + 'a>;
pub type Write<'a, T> = Box<dyn DerefMut<Target = T> + Send + 'a>;

/// Erased, so that what a lock asks of its toolbox is asked in one place, and gives one error.
pub type Locked<T> = Box<dyn Lock<T>>;

pub trait Lock<T>: Send + Sync {
    fn read(&self) -> BoxFuture<'_, Read<'_, T>>;
    fn write(&self) -> BoxFuture<'_, Write<'_, T>>;
}

impl<T: Send + Sync> Lock<T> for RwLock<T> {
    fn read(&self) -> BoxFuture<'_, Read<'_, T>> {
        Box::pin(async { Box::new(self.read().await) as _ })
    }

    fn write(&self) -> BoxFuture<'_, Write<'_, T>> {
        Box::pin(async { Box::new(self.write().await) as _ })
    }
}

impl<T: Send> Lock<T> for Mutex<T> {
    fn read(&self) -> BoxFuture<'_, Read<'_, T>> {
        Box::pin(async { Box::new(self.lock().await) as _ })
    }

    fn write(&self) -> BoxFuture<'_, Write<'_, T>> {
        Box::pin(async { Box::new(self.lock().await) as _ })
    }
}

/// A boxed guard that derefs straight to the toolbox.
pub struct Guard<G>(pub(crate) G);

impl<G: Deref<Target: Deref>> Deref for Guard<G> {
    type Target = <G::Target as Deref>::Target;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<G: DerefMut<Target: DerefMut>> DerefMut for Guard<G> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.0
    }
}

/// A toolbox with the queue in front of its lock, for those who use it other than through a call.
pub(super) struct Queued<T> {
    pub(super) queue: AccessQueue,
    pub(super) lock: Arc<Locked<T>>,
}

impl<T> Queued<T> {
    pub(super) async fn read(&self) -> Read<'_, T> {
        let ticket = Holds::read(&self.queue).await;
        Box::new(Admitted { guard: self.lock.read().await, _ticket: ticket })
    }

    pub(super) async fn write(&self) -> Write<'_, T> {
        let ticket = self.queue.write(Clock::None).await;
        Box::new(Admitted { guard: self.lock.write().await, _ticket: ticket })
    }
}

impl<T> Clone for Queued<T> {
    fn clone(&self) -> Self {
        Self { queue: self.queue.clone(), lock: self.lock.clone() }
    }
}

/// The guard comes first, so that it is released before the next in the queue is let in.
struct Admitted<G> {
    guard: G,
    _ticket: Ticket,
}

impl<G: Deref<Target: Deref>> Deref for Admitted<G> {
    type Target = <G::Target as Deref>::Target;

    fn deref(&self) -> &Self::Target {
        &self.guard
    }
}

impl<G: DerefMut<Target: DerefMut>> DerefMut for Admitted<G> {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.guard
    }
}

/// A toolbox in an `Arc`, as its tools inherit it. Erased, so that reading it asks nothing of `T`.
pub(crate) struct Unlocked<T>(pub(super) Box<dyn Deref<Target = T> + Send + Sync>);

impl<T> Unlocked<T> {
    pub(crate) fn read(&self) -> Read<'_, T> {
        Box::new(Guard(&*self.0))
    }
}
