//! Reading a stream within a budget, so that no order of events costs more than linear time and memory.

use std::cell::RefCell;

use super::StreamReader;
use super::failure::bad_reply;
use crate::budget;
use crate::model::{Delta, ModelError, Reply};

/// The steps that any stream may take, and how many more each byte of it earns.
const BASE_STEPS: usize = 64_000_000;
const STEPS_PER_BYTE: usize = 8;

pub(super) struct MeteredReader {
    reader: Box<dyn StreamReader>,
    steps_left: usize,
}

impl MeteredReader {
    pub(super) fn new(reader: Box<dyn StreamReader>) -> Self {
        Self { reader, steps_left: BASE_STEPS }
    }

    pub(super) fn event(&mut self, data: &str, emit: &dyn Fn(Delta)) -> Result<bool, ModelError> {
        // Passed on afterwards, so that a listener's work is not the stream's to pay for.
        let deltas = RefCell::new(Vec::new());
        let steps = self.steps_left.saturating_add(data.len().saturating_mul(STEPS_PER_BYTE));
        let read = budget::within(steps, || {
            let is_last = self.reader.event(data, &|delta| deltas.borrow_mut().push(delta));
            self.steps_left = budget::left();
            is_last
        });
        let Ok(is_last) = read else {
            let limit = format!("{BASE_STEPS} steps of work, and {STEPS_PER_BYTE} for each byte");
            return Err(bad_reply(format!("reading it takes more than the limit of {limit}")));
        };
        for delta in deltas.into_inner() {
            emit(delta);
        }
        is_last
    }

    pub(super) fn finish(self) -> Result<Reply, ModelError> {
        self.reader.finish()
    }
}
