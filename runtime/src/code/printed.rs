//! What a script prints, up to its limit.

use std::sync::{Arc, Mutex};

use crate::json::head;
use crate::sync::lock;

/// Clones are the same text, so that it can be read while a runaway script still has its thread.
#[derive(Clone)]
pub(super) struct Printed {
    lines: Arc<Mutex<Lines>>,
    max_bytes: usize,
}

#[derive(Default)]
struct Lines {
    kept: String,
    missing_bytes: usize,
}

impl Printed {
    pub(super) fn new(max_bytes: usize) -> Self {
        Self { lines: Arc::default(), max_bytes }
    }

    pub(super) fn add_line(&self, line: &str) {
        let line = format!("{line}\n");
        let mut lines = lock(&self.lines);
        let room = if lines.missing_bytes > 0 { 0 } else { self.max_bytes - lines.kept.len() };
        let kept = head(&line, room);
        lines.kept += kept;
        lines.missing_bytes = lines.missing_bytes.saturating_add(line.len() - kept.len());
    }

    /// Without the last line break.
    pub(super) fn text(&self) -> String {
        let lines = lock(&self.lines);
        let kept = lines.kept.strip_suffix('\n').unwrap_or(&lines.kept);
        match lines.missing_bytes {
            0 => kept.to_owned(),
            missing => format!("{kept}\n[cut: {missing} more bytes were printed]"),
        }
    }
}
