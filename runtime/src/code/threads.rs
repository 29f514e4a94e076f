//! Counting the threads of scripts, since one that is inside a built-in function cannot be stopped.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::call::{ErrorKind, ToolError};
use crate::sync::Watched;

/// Each of these keeps a processor busy.
const MAX_RUNAWAYS: usize = 8;

pub(super) struct Threads {
    counts: Arc<Watched<Counts>>,
    most: usize,
}

#[derive(Default)]
struct Counts {
    alive: usize,
    /// Those of them that are past their time.
    runaways: usize,
}

/// One thread, until this is dropped.
pub(super) struct ThreadPlace {
    counts: Arc<Watched<Counts>>,
    is_runaway: AtomicBool,
}

impl Threads {
    pub(super) fn new(most: usize) -> Self {
        Self { counts: Arc::default(), most }
    }

    pub(super) async fn take_place(&self) -> Result<ThreadPlace, ToolError> {
        loop {
            self.counts.until_true(|counts| self.has_room(counts) || self.has_too_many_runaways(counts)).await;
            if let Some(place) = self.counts.update(|counts| self.try_to_take(counts))? {
                return Ok(place);
            }
        }
    }

    /// None if another script has been quicker.
    fn try_to_take(&self, counts: &mut Counts) -> Result<Option<ThreadPlace>, ToolError> {
        if self.has_too_many_runaways(counts) {
            let message = "too many earlier scripts are past their time and still running";
            return Err(ToolError::new(ErrorKind::Unavailable, message).not_run());
        }
        if !self.has_room(counts) {
            return Ok(None);
        }
        counts.alive += 1;
        Ok(Some(ThreadPlace { counts: self.counts.clone(), is_runaway: AtomicBool::new(false) }))
    }

    fn has_room(&self, counts: &Counts) -> bool {
        counts.alive < self.most
    }

    fn has_too_many_runaways(&self, counts: &Counts) -> bool {
        counts.runaways >= MAX_RUNAWAYS.min(self.most)
    }
}

impl ThreadPlace {
    pub(super) fn mark_as_runaway(&self) {
        if !self.is_runaway.swap(true, Ordering::Relaxed) {
            self.counts.update(|counts| counts.runaways += 1);
        }
    }
}

impl Drop for ThreadPlace {
    fn drop(&mut self) {
        let was_runaway = *self.is_runaway.get_mut();
        self.counts.update(|counts| {
            counts.alive -= 1;
            if was_runaway {
                counts.runaways -= 1;
            }
        });
    }
}
