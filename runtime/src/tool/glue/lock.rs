//! The lock around a toolbox.

use std::ops::{Deref, DerefMut};

use tokio::sync::{Mutex, MutexGuard, RwLock, RwLockReadGuard, RwLockWriteGuard};

use crate::sync::BoxFuture;
use crate::tool::{Tool, ToolError};

/// For a toolbox with `&self` tools, which overlap.
pub type Shared<T> = RwLock<T>;
/// For a toolbox without them, which then need not be `Sync`.
pub type Exclusive<T> = Mutex<T>;

pub trait Lock<T>: Send + Sync + 'static {
    type Read<'a>: Deref<Target = T> + Send;
    type Write<'a>: DerefMut<Target = T> + Send;

    fn new(value: T) -> Self;
    fn read(&self) -> BoxFuture<'_, Self::Read<'_>>;
    fn write(&self) -> BoxFuture<'_, Self::Write<'_>>;
}

impl<T: Send + Sync + 'static> Lock<T> for RwLock<T> {
    type Read<'a> = RwLockReadGuard<'a, T>;
    type Write<'a> = RwLockWriteGuard<'a, T>;

    fn new(value: T) -> Self {
        Self::new(value)
    }

    fn read(&self) -> BoxFuture<'_, Self::Read<'_>> {
        Box::pin(self.read())
    }

    fn write(&self) -> BoxFuture<'_, Self::Write<'_>> {
        Box::pin(self.write())
    }
}

impl<T: Send + 'static> Lock<T> for Mutex<T> {
    type Read<'a> = MutexGuard<'a, T>;
    type Write<'a> = MutexGuard<'a, T>;

    fn new(value: T) -> Self {
        Self::new(value)
    }

    fn read(&self) -> BoxFuture<'_, Self::Read<'_>> {
        Box::pin(self.lock())
    }

    fn write(&self) -> BoxFuture<'_, Self::Write<'_>> {
        Box::pin(self.lock())
    }
}

type Prepare<T> = for<'a> fn(&'a mut T, &'a mut Vec<Tool>) -> BoxFuture<'a, Result<(), ToolError>>;

pub struct PrepareHook<T> {
    pub run: Prepare<T>,
    pub blocking: bool,
}
