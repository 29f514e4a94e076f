//! Lines of standard input, read only when one is wanted.

use std::io::{BufRead, IsTerminal};

use tokio::sync::{Mutex, oneshot};

/// A read that is under way. It cannot be cancelled, so the next caller takes it over.
static READING: Mutex<Option<oneshot::Receiver<String>>> = Mutex::const_new(None);

pub(super) fn are_typed_by_hand() -> bool {
    std::io::stdin().is_terminal()
}

/// The next line. It is safe to drop.
pub(super) async fn next() -> Option<String> {
    let mut reading = READING.lock().await;
    let line = reading.get_or_insert_with(start_reading).await.ok();
    *reading = None;
    line
}

/// Forgets what was typed before now, so that it cannot answer a question which the user has not seen.
pub(super) async fn discard_typed_ahead() {
    if are_typed_by_hand() {
        #[cfg(unix)]
        let _ = rustix::termios::tcflush(std::io::stdin(), rustix::termios::QueueSelector::IFlush);
        READING.lock().await.take_if(|line| line.try_recv() != Err(oneshot::error::TryRecvError::Empty));
    }
}

/// On a thread of its own, which does not keep the process from exiting.
fn start_reading() -> oneshot::Receiver<String> {
    let (sender, receiver) = oneshot::channel();
    std::thread::spawn(move || {
        if let Some(Ok(line)) = std::io::stdin().lock().split(b'\n').next() {
            _ = sender.send(String::from_utf8_lossy(&line).trim_end_matches('\r').to_owned());
        }
    });
    receiver
}
