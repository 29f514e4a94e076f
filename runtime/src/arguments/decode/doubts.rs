//! Signs that serde may have dropped something while it decoded.
//!
//! For flatten and untagged enums serde copies a value, tries types on the copy, and discards their errors. The decoder
//! sees none of that, except that the errors are of its own type. So they are counted where they are made.

use std::cell::{Cell, RefCell};

use crate::budget;

thread_local! {
    static COUNT: Cell<usize> = const { Cell::new(0) };
    static MESSAGES: RefCell<Option<Vec<String>>> = const { RefCell::new(None) };
}

/// How many doubts this thread has had.
#[inline]
pub(super) fn count() -> usize {
    COUNT.get()
}

pub(super) fn raise() {
    COUNT.set(COUNT.get().wrapping_add(1));
}

/// Forgets the doubts since an earlier [`count`].
pub(super) fn settle(count: usize) {
    COUNT.set(count);
}

pub(super) fn note_error(message: &str) {
    budget::charge(budget::VALUE + message.len());
    raise();
    MESSAGES.with_borrow_mut(|messages| {
        if let Some(messages) = messages {
            messages.push(message.to_owned());
        }
    });
}

/// Runs `decode`, and gives the messages of all errors that were made meanwhile.
pub(super) fn errors_during<T>(decode: impl FnOnce() -> T) -> (T, Vec<String>) {
    struct Restore(Option<Vec<String>>);
    impl Drop for Restore {
        fn drop(&mut self) {
            MESSAGES.set(self.0.take());
        }
    }
    let _also_after_a_panic = Restore(MESSAGES.replace(Some(Vec::new())));
    let outcome = decode();
    (outcome, MESSAGES.take().unwrap_or_default())
}
