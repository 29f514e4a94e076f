//! A file that records what a registry's tools promise, and a comparison that judges each change to them.
//!
//! ```
//! use toolwright::lock::{ChangeKind, LockFile};
//! use toolwright::{Registry, tool};
//!
//! /// Refund an order.
//! #[tool]
//! fn refund(order: u32) {}
//!
//! # tokio::runtime::Builder::new_current_thread().build()?.block_on(async {
//! let before = Registry::builder().with(refund_tool().needs_approval()).build()?;
//! let after = Registry::builder().with(refund_tool()).build()?;
//! let changes = LockFile::of(&before).await?.compare(&LockFile::of(&after).await?);
//! assert_eq!(changes.list()[0].kind, ChangeKind::Loosened);
//! assert_eq!(changes.to_string(), "loosened: refund: no longer needs approval\n");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! # })?;
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod attributes;
mod change;
mod containment;
mod entry;
mod file;
mod limit;
mod places;
mod scalars;
mod schemas;

use std::path::Path;

pub use change::{Change, ChangeKind, Changes};
pub use file::{LockError, LockFile};

use crate::registry::Registry;

/// For a test: panics, with every change, if one since the lock file at `path` is breaking or loosened.
///
/// With `TOOLWRIGHT_LOCK=write` in the environment it writes the file instead.
///
/// ```no_run
/// # async fn test(registry: toolwright::Registry) {
/// toolwright::lock::assert_compatible(&registry, "tools.lock.json").await;
/// # }
/// ```
pub async fn assert_compatible(registry: &Registry, path: impl AsRef<Path>) {
    const ADVICE: &str = "To record the tools as they are, run this test with TOOLWRIGHT_LOCK=write.";
    let path = path.as_ref();
    let current = LockFile::of(registry).await.unwrap_or_else(|error| panic!("{error}"));
    if std::env::var_os("TOOLWRIGHT_LOCK").is_some_and(|mode| mode == "write") {
        return current.write(path).unwrap_or_else(|error| panic!("{error}"));
    }
    let locked = LockFile::read(path).unwrap_or_else(|error| panic!("{error}\n{ADVICE}"));
    let changes = locked.compare(&current);
    assert!(changes.is_ok(), "the tools have changed since {}:\n{changes}{ADVICE}", path.display());
}
