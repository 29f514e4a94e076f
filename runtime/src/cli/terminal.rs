//! Waiting for the keyboard without reading from it, since a read cannot be cancelled.

#[cfg(not(unix))]
pub(super) use other::{IdlePrompt, discard_input, wait_for_input};
#[cfg(unix)]
pub(super) use unix::{IdlePrompt, discard_input, wait_for_input};

#[cfg(unix)]
mod unix {
    use std::io::{Write, stdin, stdout};

    use rustix::event::{PollFd, PollFlags, Timespec, poll};
    use rustix::termios::{self, InputModes, LocalModes, OptionalActions, QueueSelector, SpecialCodeIndex, Termios};
    use tokio::task::spawn_blocking;

    const MARK_PASTES: &str = "\x1b[?2004h";
    const STOP_MARKING_PASTES: &str = "\x1b[?2004l";
    const CLEAR_LINE: &str = "\r\x1b[K";

    /// Ends when a read would not wait.
    pub(crate) async fn wait_for_input() {
        while let Ok(false) = spawn_blocking(has_input_soon).await {}
    }

    /// It gives up after a second, so that a wait which was dropped does not keep its thread.
    fn has_input_soon() -> bool {
        let second = Timespec { tv_sec: 1, tv_nsec: 0 };
        let ready = poll(&mut [PollFd::new(&stdin(), PollFlags::IN)], Some(&second));
        !matches!(ready, Ok(0) | Err(rustix::io::Errno::INTR))
    }

    pub(crate) fn discard_input() {
        _ = termios::tcflush(stdin(), QueueSelector::IFlush);
    }

    /// A prompt that the editor has yet to take over. While it stands, one key is input, and is kept as it was typed.
    pub(crate) struct IdlePrompt {
        earlier: Termios,
    }

    impl IdlePrompt {
        pub(crate) fn show(prompt: &str) -> std::io::Result<Self> {
            let earlier = termios::tcgetattr(stdin())?;
            let mut by_key = earlier.clone();
            by_key.local_modes -= LocalModes::ICANON | LocalModes::ECHO;
            by_key.input_modes -= InputModes::ICRNL;
            by_key.special_codes[SpecialCodeIndex::VMIN] = 1;
            termios::tcsetattr(stdin(), OptionalActions::Drain, &by_key)?;
            draw(&format!("{MARK_PASTES}{prompt}"));
            Ok(Self { earlier })
        }
    }

    impl Drop for IdlePrompt {
        fn drop(&mut self) {
            _ = termios::tcsetattr(stdin(), OptionalActions::Drain, &self.earlier);
            draw(&format!("{STOP_MARKING_PASTES}{CLEAR_LINE}"));
        }
    }

    fn draw(text: &str) {
        let mut screen = stdout().lock();
        _ = screen.write_all(text.as_bytes());
        _ = screen.flush();
    }
}

/// Elsewhere reading begins at once.
#[cfg(not(unix))]
mod other {
    pub(crate) async fn wait_for_input() {}

    pub(crate) fn discard_input() {}

    pub(crate) struct IdlePrompt;

    impl IdlePrompt {
        pub(crate) fn show(_prompt: &str) -> std::io::Result<Self> {
            Ok(Self)
        }
    }
}
