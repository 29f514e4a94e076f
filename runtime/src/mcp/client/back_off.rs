//! Waits that grow with each setback.

use std::time::Duration;

use crate::sync::back_off;

const FIRST_WAIT: Duration = Duration::from_millis(100);
pub(super) const LONGEST_BACK_OFF: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(super) struct BackOff {
    waits: u32,
}

impl BackOff {
    pub(super) fn next_wait(&mut self) -> Duration {
        let wait = back_off(FIRST_WAIT, LONGEST_BACK_OFF, self.waits);
        self.waits = self.waits.saturating_add(1);
        wait
    }
}
