//! On Unix, the keyboard can be awaited without reading from it. A read could not be cancelled.

use std::io::{self, Write, stderr, stdin, stdout};
use std::time::Duration;

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Signal, kill_current_process_group};
use rustix::termios::{self, InputModes, LocalModes, OptionalActions, QueueSelector, SpecialCodeIndex, Termios};
use tokio::task::spawn_blocking;

const MARK_PASTES: &str = "\x1b[?2004h";
const STOP_MARKING_PASTES: &str = "\x1b[?2004l";
const CLEAR_LINE: &str = "\r\x1b[K";

/// Ends when a read would not wait.
pub(crate) async fn wait_for_input() {
    // A second at a time, so that a wait which was dropped does not keep its thread.
    while let Ok(false) = spawn_blocking(|| has_input_within(1)).await {}
}

pub(crate) fn has_input() -> bool {
    has_input_within(0)
}

fn has_input_within(seconds: i64) -> bool {
    let limit = Timespec { tv_sec: seconds, tv_nsec: 0 };
    let ready = poll(&mut [PollFd::new(&stdin(), PollFlags::IN)], Some(&limit));
    !matches!(ready, Ok(0) | Err(rustix::io::Errno::INTR))
}

pub(crate) fn discard_input() {
    _ = termios::tcflush(stdin(), QueueSelector::IFlush);
}

pub(crate) fn columns() -> Option<usize> {
    let size = termios::tcgetwinsize(stderr()).ok()?;
    if size.ws_col == 0 { None } else { Some(size.ws_col.into()) }
}

/// How the terminal treats keys.
pub(crate) struct Modes(Termios);

impl Modes {
    pub(crate) fn current() -> io::Result<Self> {
        Ok(Self(termios::tcgetattr(stdin())?))
    }

    fn apply(&self) {
        _ = termios::tcsetattr(stdin(), OptionalActions::Drain, &self.0);
    }

    /// Stops the program as Ctrl-Z does, and leaves the terminal in these modes meanwhile.
    pub(crate) fn suspend(&self) {
        let Ok(editing) = Self::current() else { return };
        self.apply();
        draw(STOP_MARKING_PASTES);
        _ = kill_current_process_group(Signal::TSTP);
        // Another thread takes the signal, so this one runs on for a moment before it stops.
        std::thread::sleep(Duration::from_millis(100));
        editing.apply();
        draw(MARK_PASTES);
    }
}

/// A prompt that the editor has yet to take over. While it stands, any key is input, and is kept as it was typed.
pub(crate) struct IdlePrompt {
    earlier: Modes,
}

impl IdlePrompt {
    pub(crate) fn show(prompt: &str) -> io::Result<Self> {
        let earlier = Modes::current()?;
        let mut by_key = earlier.0.clone();
        by_key.local_modes -= LocalModes::ICANON | LocalModes::ECHO | LocalModes::ISIG;
        by_key.input_modes -= InputModes::ICRNL;
        by_key.special_codes[SpecialCodeIndex::VMIN] = 1;
        Modes(by_key).apply();
        draw(&format!("{MARK_PASTES}{prompt}"));
        Ok(Self { earlier })
    }
}

impl Drop for IdlePrompt {
    fn drop(&mut self) {
        self.earlier.apply();
        draw(&format!("{CLEAR_LINE}{STOP_MARKING_PASTES}"));
    }
}

fn draw(text: &str) {
    let mut screen = stdout().lock();
    _ = screen.write_all(text.as_bytes());
    _ = screen.flush();
}
