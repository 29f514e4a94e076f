//! Lines of standard input, read only when one is wanted.

use std::io::{BufRead, IsTerminal};

use tokio::sync::{Mutex, oneshot};

use super::terminal;

/// A read that is under way. It cannot be cancelled, so the next caller takes it over.
static READING: Mutex<Option<oneshot::Receiver<String>>> = Mutex::const_new(None);

pub(super) fn is_terminal() -> bool {
    std::io::stdin().is_terminal()
}

/// The next line. It is safe to drop.
pub(super) async fn next() -> Option<String> {
    let mut reading = READING.lock().await;
    // A read that was left behind would take keys from the editor.
    if reading.is_none() && is_terminal() {
        terminal::wait_for_input().await;
    }
    let line = reading.get_or_insert_with(start_reading).await.ok();
    *reading = None;
    line
}

/// The further lines that came together with the last one at a terminal, each behind a line break.
pub(super) async fn rest_of_a_paste() -> String {
    let mut rest = String::new();
    while is_terminal()
        && terminal::has_input()
        && let Some(line) = next().await
    {
        rest += &format!("\n{line}");
    }
    rest
}

/// Forgets what was typed before now, so that it cannot answer a question which the user has not seen.
pub(super) async fn discard_typed_ahead() {
    if is_terminal() {
        terminal::discard_input();
        let mut reading = READING.lock().await;
        // A read that has ended holds an old line. One that still waits will get a new one.
        if let Some(receiver) = reading.as_mut()
            && receiver.try_recv() != Err(oneshot::error::TryRecvError::Empty)
        {
            *reading = None;
        }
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
