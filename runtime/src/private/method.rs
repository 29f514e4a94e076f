//! Tools that are methods, and take their toolbox's lock.

use tokio::sync::{Mutex, RwLock};

use crate::tool::{Input, InstanceLock, Locking, Tool};
use crate::toolset::{Guard, Locked, Read, Unlocked, Write};

pub fn method(tool: Tool, is_exclusive: bool) -> Tool {
    tool.set(|attributes| attributes.locking = if is_exclusive { Locking::Exclusive } else { Locking::Shared })
}

/// For a toolbox with `&self` tools, which overlap.
pub fn shared<T: Send + Sync + 'static>(toolbox: T) -> Locked<T> {
    Box::new(RwLock::new(toolbox))
}

/// For a toolbox without them, which then need not be `Sync`.
pub fn exclusive<T: Send + 'static>(toolbox: T) -> Locked<T> {
    Box::new(Mutex::new(toolbox))
}

/// The call has been through the toolbox's queue, so neither of these waits for another call.
impl<'a> Input<'a> {
    pub async fn shared<T: 'static>(&mut self) -> Option<Guard<Read<'a, T>>> {
        let Some(lock) = self.lock::<T>() else {
            let toolbox: &Unlocked<T> = self.surroundings.inherited.all().next()?;
            return Some(Guard(toolbox.read()));
        };
        Some(Guard(lock.read().await))
    }

    pub async fn exclusive<T: 'static>(&mut self) -> Option<Guard<Write<'a, T>>> {
        Some(Guard(self.lock::<T>()?.write().await))
    }

    fn lock<T: 'static>(&self) -> Option<&'a Locked<T>> {
        self.surroundings.inherited.all().find_map(|InstanceLock(lock)| lock.downcast_ref())
    }
}
