//! The handle that shares a toolbox behind its lock.

use std::any::type_name;
use std::fmt;
use std::ops::{Deref, DerefMut};
use std::sync::Arc;

use super::lock::Queued;
use super::toolbox::{Access, lock_of, tools_of, toolset_of};
use super::{Guard, Member, RegistryError, ToolSource, Toolbox, Toolset};
use crate::call::ToolError;
use crate::tool::{AccessQueue, Context, Inject, InstanceLock, Needs, Tool};

/// A shared handle to one toolbox: register a clone, and keep one to read the state or to add tools.
///
/// A tool that was [added](Self::add) to the instance can take an `Instance<T>` as an injected parameter. A method
/// must not lock its own instance again, since it holds the lock already.
///
/// ```
/// use toolwright::{Instance, Registry, ToolCall, toolbox};
///
/// #[derive(Default)]
/// struct Counter(u32);
///
/// #[toolbox]
/// impl Counter {
///     /// Count one more.
///     #[tool]
///     fn bump(&mut self) { self.0 += 1 }
/// }
///
/// # tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(async {
/// let counter = Instance::new(Counter::default());
/// let registry = Registry::builder().with(counter.clone()).build().unwrap();
/// registry.call(&ToolCall::new("Counter_bump", "{}")).await;
/// assert_eq!(counter.read().await.0, 1);
/// # });
/// ```
pub struct Instance<T: Toolbox> {
    toolset: Toolset,
    toolbox: Queued<T>,
}

impl<T: Toolbox> Instance<T> {
    /// Shares `toolbox` under the prefix that its `#[toolbox]` gave it.
    pub fn new(toolbox: T) -> Self {
        Self::with_prefix(toolbox, T::PREFIX)
    }

    /// Shares `toolbox` under another prefix, or under none if that is empty.
    pub fn with_prefix(toolbox: T, prefix: impl Into<String>) -> Self {
        let tools = tools_of(&toolbox);
        let toolbox = Queued { queue: AccessQueue::default(), lock: Arc::new(lock_of(toolbox)) };
        let builder = Toolset::builder(T::NAME).prefix(prefix);
        let builder = builder.state(InstanceLock(toolbox.lock.clone())).state(toolbox.queue.clone());
        Self { toolset: toolset_of(builder, tools, Access::Locked(toolbox.clone())), toolbox }
    }

    /// Waits for shared access to the toolbox.
    pub async fn read(&self) -> impl Deref<Target = T> + Send + '_ {
        Guard(self.toolbox.read().await)
    }

    /// Waits for exclusive access to the toolbox.
    pub async fn write(&self) -> impl DerefMut<Target = T> + Send + '_ {
        Guard(self.toolbox.write().await)
    }

    /// Adds a tool at run time, under the instance's prefix. See [`Toolset::add`].
    pub fn add(&self, tool: Tool) -> Result<(), RegistryError> {
        self.toolset.add(tool)
    }
}

impl<T: Toolbox> Clone for Instance<T> {
    fn clone(&self) -> Self {
        Self { toolset: self.toolset.clone(), toolbox: self.toolbox.clone() }
    }
}

impl<T: Toolbox> fmt::Debug for Instance<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Instance").field(&T::NAME).finish()
    }
}

impl<T: Toolbox> Inject for Instance<T> {
    const NEEDS: Needs = Needs::Values;

    fn inject(context: &Context) -> Result<Self, ToolError> {
        for toolset in context.scope().toolset_state().all::<Toolset>() {
            if let Some(InstanceLock(lock)) = toolset.state().all().next()
                && let Ok(lock) = lock.clone().downcast()
                && let Some(queue) = toolset.state().all::<AccessQueue>().next()
            {
                return Ok(Self { toolset: toolset.clone(), toolbox: Queued { queue: queue.clone(), lock } });
            }
        }
        Err(ToolError::failed(format_args!("the tool was not added to an instance of `{}`", type_name::<T>())))
    }
}

impl<T: Toolbox> ToolSource for Instance<T> {
    fn into_member(self) -> Member {
        Member::Set(self.toolset)
    }
}

#[diagnostic::do_not_recommend]
impl<T: Toolbox> ToolSource for T {
    fn into_member(self) -> Member {
        Instance::new(self).into_member()
    }
}
