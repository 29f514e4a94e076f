//! What the chat needs of a terminal, beside its editor.

#[cfg(not(unix))]
mod other;
#[cfg(unix)]
mod unix;

use std::io::Write;

#[cfg(not(unix))]
pub(super) use other::{IdlePrompt, Modes, columns, discard_input, has_input, wait_for_input};
#[cfg(unix)]
pub(super) use unix::{IdlePrompt, Modes, columns, discard_input, has_input, wait_for_input};

const MARK_PASTES: &str = "\x1b[?2004h";
const STOP_MARKING_PASTES: &str = "\x1b[?2004l";

/// While it lasts, the terminal marks what is pasted, so that the editor takes that as one block.
pub(super) struct PasteMarks(());

impl PasteMarks {
    pub(super) fn start() -> Self {
        draw(MARK_PASTES);
        Self(())
    }
}

impl Drop for PasteMarks {
    fn drop(&mut self) {
        draw(STOP_MARKING_PASTES);
    }
}

fn draw(text: &str) {
    let mut screen = std::io::stdout().lock();
    _ = screen.write_all(text.as_bytes());
    _ = screen.flush();
}
