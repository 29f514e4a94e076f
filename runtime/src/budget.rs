//! The one budget that all work on a schema or on arguments draws on.
//!
//! A step is about the work of copying a byte or comparing a key, so a budget bounds time and memory together, and
//! alike on every machine. The basic operations charge for themselves: searching, copying and writing JSON, matching a
//! pattern, and a failed attempt of serde's. A loop only has to end once the budget [is spent](is_spent). What it has
//! made by then is incomplete, and [`within`] throws it away.
//!
//! The budget belongs to the thread, since this work never waits, and runs through serde, which passes nothing along.

use std::cell::Cell;

/// The steps that it takes to make or to check one JSON value, besides its text.
pub(crate) const VALUE: usize = 64;

/// As much as an async worker may be held for: a few milliseconds.
pub(crate) const QUICK: usize = 1_000_000;

pub(crate) const UNLIMITED: usize = usize::MAX;

thread_local! {
    static LEFT: Cell<usize> = const { Cell::new(UNLIMITED) };
}

/// The work needed more steps than this.
#[derive(Clone, Copy, Debug, thiserror::Error)]
#[error("more than the limit of {0} steps of work")]
pub(crate) struct Spent(usize);

/// Runs `work` on a budget of `steps`. Inside another budget it draws on that one too.
#[inline]
pub(crate) fn within<T>(steps: usize, work: impl FnOnce() -> T) -> Result<T, Spent> {
    let inner = InnerBudget::open(steps);
    let output = work();
    if is_spent() { Err(Spent(inner.granted)) } else { Ok(output) }
}

/// Outside any budget this does nothing.
#[inline]
pub(crate) fn charge(steps: usize) {
    let left = left();
    if left != UNLIMITED {
        LEFT.set(left.saturating_sub(steps));
    }
}

/// Charges for work that is still to be done, and says whether to do it.
#[inline]
pub(crate) fn affords(steps: usize) -> bool {
    charge(steps);
    !is_spent()
}

#[inline]
pub(crate) fn is_spent() -> bool {
    left() == 0
}

#[inline]
pub(crate) fn left() -> usize {
    LEFT.get()
}

/// Goes back to the outer budget when it is dropped, also after a panic.
struct InnerBudget {
    granted: usize,
    outer: usize,
}

impl InnerBudget {
    #[inline]
    fn open(steps: usize) -> Self {
        let outer = left();
        let granted = steps.min(outer);
        LEFT.set(granted);
        Self { granted, outer }
    }
}

impl Drop for InnerBudget {
    #[inline]
    fn drop(&mut self) {
        let used = self.granted - LEFT.replace(self.outer);
        charge(used);
    }
}
