//! Outside Unix, reading begins at once.

use std::io;

pub(crate) async fn wait_for_input() {}

pub(crate) fn has_input() -> bool {
    false
}

pub(crate) fn discard_input() {}

pub(crate) fn columns() -> Option<usize> {
    None
}

pub(crate) struct Modes;

impl Modes {
    pub(crate) fn current() -> io::Result<Self> {
        Ok(Self)
    }

    pub(crate) fn suspend(&self) {}
}

pub(crate) struct IdlePrompt;

impl IdlePrompt {
    pub(crate) fn show(_prompt: &str) -> io::Result<Self> {
        Ok(Self)
    }
}
