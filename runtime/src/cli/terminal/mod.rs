//! What the chat needs of a terminal, beside its editor.

#[cfg(not(unix))]
mod other;
#[cfg(unix)]
mod unix;

#[cfg(not(unix))]
pub(super) use other::{IdlePrompt, Modes, columns, discard_input, has_input, wait_for_input};
#[cfg(unix)]
pub(super) use unix::{IdlePrompt, Modes, columns, discard_input, has_input, wait_for_input};
