//! What `#[toolbox]` implements, and the toolset that a toolbox becomes.

#![allow(missing_docs, reason = "only generated code names these")]

use std::sync::Arc;

use super::hook::{Hook, Prepare, RunsOn};
use super::lock::{Queued, Unlocked};
use super::{Locked, Member, Read, ToolSource, Toolset, ToolsetBuilder, Write};
use crate::call::ToolError;
use crate::sync::BoxFuture;
use crate::tool::{InstanceLock, Locking, Tool};

/// A type whose methods are tools. [`#[toolbox]`](crate::toolbox) implements it; do not implement it by hand.
pub trait Toolbox: Sized + 'static {
    #[doc(hidden)]
    const NAME: &'static str;
    #[doc(hidden)]
    const PREFIX: &'static str;
    /// The lock that its own block needs.
    #[doc(hidden)]
    fn __lock(self) -> Locked<Self>;
    #[doc(hidden)]
    fn __tools(&self) -> Vec<Tool>;
    #[doc(hidden)]
    fn __prepare() -> Option<PrepareHook<Self>> {
        None
    }
    #[doc(hidden)]
    fn __parts() -> Vec<PartOf<Self>> {
        Vec::new()
    }
}

/// What one `#[toolbox(part = ..)]` block adds to a toolbox.
pub struct PartOf<T> {
    pub(crate) tools: fn(&T) -> Vec<Tool>,
    pub(crate) prepare: fn() -> Option<PrepareHook<T>>,
    /// The lock for `&self` tools, if it has any.
    pub(crate) shared_lock: Option<fn(T) -> Locked<T>>,
}

type Preparing<'a> = BoxFuture<'a, Result<(), ToolError>>;

pub struct PrepareHook<T> {
    pub method: PrepareMethod<T>,
    pub blocking: bool,
}

pub enum PrepareMethod<T> {
    Shared(for<'a> fn(Read<'a, T>, &'a mut Vec<Tool>) -> Preparing<'a>),
    Exclusive(for<'a> fn(Write<'a, T>, &'a mut Vec<Tool>) -> Preparing<'a>),
}

/// A toolbox without any `&mut self` tool or hook.
pub trait Shareable {}

/// The tools of all its blocks.
pub(super) fn tools_of<T: Toolbox>(toolbox: &T) -> Vec<Tool> {
    let mut tools = toolbox.__tools();
    for part in T::__parts() {
        tools.extend((part.tools)(toolbox));
    }
    tools
}

pub(super) fn lock_of<T: Toolbox>(toolbox: T) -> Locked<T> {
    match T::__parts().iter().find_map(|part| part.shared_lock) {
        Some(lock) => lock(toolbox),
        None => toolbox.__lock(),
    }
}

/// How a prepare hook reaches its toolbox.
pub(super) enum Access<T> {
    Locked(Queued<T>),
    Unlocked(Unlocked<T>),
}

/// Finishes the toolset of a toolbox, with its tools and its hook.
pub(super) fn toolset_of<T: Toolbox>(mut builder: ToolsetBuilder, tools: Vec<Tool>, access: Access<T>) -> Toolset {
    for tool in tools {
        builder = builder.with(tool);
    }
    let hook = T::__prepare().or_else(|| T::__parts().iter().find_map(|part| (part.prepare)()));
    if let Some(PrepareHook { method, blocking }) = hook {
        let shared = Arc::new((method, access));
        let hook: Hook = Arc::new(move || {
            let shared = shared.clone();
            Box::pin(async move {
                let (method, access) = &*shared;
                prepare(method, access).await
            })
        });
        let runs_on = if blocking { RunsOn::BlockingPool } else { RunsOn::Task };
        builder.0.prepare = Some(Prepare::new(hook, runs_on));
    }
    builder.build()
}

async fn prepare<T>(method: &PrepareMethod<T>, access: &Access<T>) -> Result<Vec<Tool>, ToolError> {
    let mut added = Vec::new();
    match (method, access) {
        (PrepareMethod::Shared(run), Access::Locked(lock)) => run(lock.read().await, &mut added).await?,
        (PrepareMethod::Exclusive(run), Access::Locked(lock)) => run(lock.write().await, &mut added).await?,
        (PrepareMethod::Shared(run), Access::Unlocked(toolbox)) => run(toolbox.read(), &mut added).await?,
        (PrepareMethod::Exclusive(_), Access::Unlocked(_)) => unreachable!("such a toolbox is not `Shareable`"),
    }
    Ok(added)
}

impl<T: Shareable + Toolbox + Send + Sync> ToolSource for Arc<T> {
    fn into_member(self) -> Member {
        let mut tools = Vec::new();
        for tool in tools_of(&*self) {
            tools.push(tool.set(|attributes| attributes.locking = Locking::None));
        }
        let builder = Toolset::builder(T::NAME).prefix(T::PREFIX);
        let builder = builder.state(InstanceLock(self.clone())).state(Unlocked(Box::new(self.clone())));
        Member::Set(toolset_of(builder, tools, Access::Unlocked(Unlocked(Box::new(self)))))
    }
}
