//! The toolbox locks that a call and the calls around it hold, which tell a nested call whether it could ever get its own.
//!
//! They reach a nested call in two ways: with the task that awaits it, and with a scope that is passed on.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::queue::{AccessQueue, Clock, Ticket};
use crate::call::Scope;
use crate::sync::BoxFuture;
use crate::tool::attributes::Locking;

tokio::task_local! {
    static OF_THIS_TASK: Holds;
}

/// Outermost first.
#[derive(Clone, Default)]
pub(crate) struct Holds(Vec<Arc<Hold>>);

struct Hold {
    queue: AccessQueue,
    locking: Locking,
    is_held: AtomicBool,
}

/// A call's use of its toolbox, which ends when this is dropped.
pub(crate) struct Access {
    hold: Arc<Hold>,
    _ticket: Ticket,
}

impl Drop for Access {
    fn drop(&mut self) {
        self.hold.is_held.store(false, Ordering::Release);
    }
}

impl Holds {
    /// Those that are held around a call that is made here, in `scope`.
    pub(crate) fn around(scope: &Scope) -> Self {
        let mut holds = OF_THIS_TASK.try_with(Self::clone).unwrap_or_default();
        for hold in scope.state::<Self>().map_or(&[][..], |passed_on| &passed_on.0) {
            if !holds.0.iter().any(|known| Arc::ptr_eq(known, hold)) {
                holds.0.push(hold.clone());
            }
        }
        holds.0.retain(|hold| hold.is_held.load(Ordering::Acquire));
        holds
    }

    /// Adds the call's own, which is not held until it is [taken](Self::take_own).
    pub(crate) fn add_own(&mut self, queue: AccessQueue, locking: Locking) {
        self.0.push(Arc::new(Hold { queue, locking, is_held: AtomicBool::new(false) }));
    }

    pub(crate) fn added_to(self, scope: Scope) -> Scope {
        if self.0.is_empty() { scope } else { scope.with_state(self) }
    }

    /// Waits for the lock that was added last. None, at once, if a call around this one is in its way.
    pub(crate) async fn take_own(&self, clock: Clock) -> Option<Access> {
        let own = self.0.last()?;
        let ticket = match (self.held_on(&own.queue), own.locking) {
            (Locking::None, Locking::Exclusive) => own.queue.write(clock).await,
            (Locking::None, _) => own.queue.read().await,
            (Locking::Shared, Locking::Shared) => own.queue.read_at_once(),
            _ => return None,
        };
        own.is_held.store(true, Ordering::Release);
        Some(Access { hold: own.clone(), _ticket: ticket })
    }

    /// Waits for shared access on behalf of the code that runs here, which may be a `&self` tool.
    pub(crate) async fn read(queue: &AccessQueue) -> Ticket {
        match Self::around(&Scope::new()).held_on(queue) {
            Locking::Shared => queue.read_at_once(),
            Locking::None | Locking::Exclusive => queue.read().await,
        }
    }

    /// Makes them known to whatever `work` awaits.
    pub(crate) fn during<'a, T: 'a>(&self, work: BoxFuture<'a, T>) -> BoxFuture<'a, T> {
        Box::pin(OF_THIS_TASK.scope(self.clone(), work))
    }

    fn held_on(&self, queue: &AccessQueue) -> Locking {
        let held = self.0.iter().find(|hold| hold.queue.is(queue) && hold.is_held.load(Ordering::Acquire));
        held.map_or(Locking::None, |hold| hold.locking)
    }
}
