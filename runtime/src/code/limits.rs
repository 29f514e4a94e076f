//! What one script may take.

use std::time::Duration;

#[derive(Clone, Copy)]
pub(super) struct ScriptLimits {
    pub(super) time: Duration,
    pub(super) memory_bytes: usize,
    pub(super) stack_bytes: usize,
    pub(super) calls: usize,
    pub(super) output_bytes: usize,
    pub(super) threads: usize,
}

impl ScriptLimits {
    /// The engine's compiler does not survive running out of memory, so the text must be far smaller than that.
    pub(super) fn code_bytes(&self) -> usize {
        self.memory_bytes / 256
    }
}

impl Default for ScriptLimits {
    fn default() -> Self {
        Self {
            time: Duration::from_secs(5),
            memory_bytes: 64 << 20,
            stack_bytes: 1 << 20,
            calls: 1_000,
            output_bytes: 32 << 10,
            threads: 64,
        }
    }
}
