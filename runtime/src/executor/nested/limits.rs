//! Bounds on the calls that tools make.

/// Bounds on the calls inside one outermost call. Past any of them, further calls are refused.
///
/// ```
/// use toolwright::{Executor, NestingLimits, Registry};
///
/// let executor = Executor::builder(Registry::default()).nesting_limits(NestingLimits::new().max_depth(2).max_calls(50));
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct NestingLimits {
    pub(super) depth: usize,
    pub(super) calls: usize,
    pub(super) bytes: usize,
}

impl Default for NestingLimits {
    fn default() -> Self {
        Self::new()
    }
}

impl NestingLimits {
    /// 8 levels, 1,000 calls and 64 MiB.
    pub fn new() -> Self {
        Self { depth: 8, calls: 1_000, bytes: 64 << 20 }
    }

    /// How many levels of calls may lie below the outermost. With 0, tools cannot make calls.
    pub fn max_depth(self, depth: usize) -> Self {
        Self { depth, ..self }
    }

    /// How many calls may be made inside it, on all levels together.
    pub fn max_calls(self, calls: usize) -> Self {
        Self { calls, ..self }
    }

    /// How large their arguments and results may grow, which are kept until it ends.
    pub fn max_bytes(self, bytes: usize) -> Self {
        Self { bytes, ..self }
    }

    pub(super) fn and(self, other: Self) -> Self {
        Self {
            depth: self.depth.min(other.depth),
            calls: self.calls.min(other.calls),
            bytes: self.bytes.min(other.bytes),
        }
    }
}
