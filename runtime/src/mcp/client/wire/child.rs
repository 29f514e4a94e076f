//! A server that runs as a child process, with a message a line on its standard input and output.

use std::io;
use std::process::Stdio;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::sync::mpsc;
use tokio::time::timeout;

use super::Failure;
use super::inbox::{Inbox, MAX_MESSAGE_BYTES, TOO_LONG};
use super::process::{Outputs, Process};
use crate::sync::{AbortOnDrop, alongside, lock};

/// How long the rest of a server's output, or its exit status, is awaited once it has begun to end.
const LAST_WORDS: Duration = Duration::from_millis(200);
const KEPT_LOG_BYTES: usize = 600;

pub(super) struct Child {
    lines: mpsc::Sender<String>,
    inbox: Arc<Inbox>,
    /// The end of what it wrote to standard error, if that is a pipe.
    log: Arc<Mutex<Vec<u8>>>,
    _running: AbortOnDrop,
}

/// The input is dropped first, since that asks the process to stop.
struct Running {
    input: ChildStdin,
    output: ChildStdout,
    errors: Option<ChildStderr>,
    process: Process,
}

impl Child {
    pub(super) fn spawn(command: &mut Command, inbox: Arc<Inbox>) -> io::Result<Self> {
        Process::prepare(command);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let outputs = Outputs::of(&child)?;
        let (Some(input), Some(output)) = (child.stdin.take(), child.stdout.take()) else {
            return Err(io::Error::other("it has no pipes"));
        };
        let running = Running { input, output, errors: child.stderr.take(), process: Process::new(child, outputs) };
        let (lines, unwritten) = mpsc::channel(1);
        let log = Arc::new(Mutex::default());
        let _running = AbortOnDrop::spawn(running.run(unwritten, inbox.clone(), log.clone()));
        Ok(Self { lines, inbox, log, _running })
    }

    /// A task does the writing, so that a call which is given up leaves no half line behind.
    pub(super) async fn send(&self, message: String) -> Result<(), Failure> {
        match self.lines.send(message + "\n").await {
            Ok(()) => Ok(()),
            Err(_) => Err(Failure::SessionEnded(self.inbox.closed().await)),
        }
    }

    pub(super) fn log(&self) -> String {
        String::from_utf8_lossy(&lock(&self.log)).trim().to_owned()
    }
}

impl Running {
    async fn run(mut self, unwritten: mpsc::Receiver<String>, inbox: Arc<Inbox>, log: Arc<Mutex<Vec<u8>>>) {
        let talk = async {
            let mut reading = std::pin::pin!(read_lines(&mut self.output, &inbox));
            tokio::select! {
                _ = &mut reading => {}
                _ = write_lines(&mut self.input, unwritten) => drop(timeout(LAST_WORDS, reading).await),
                // Something that it started may keep its output open.
                _ = self.process.exited() => drop(timeout(LAST_WORDS, reading).await),
            }
            match timeout(LAST_WORDS, self.process.exited()).await {
                Ok(Ok(status)) => format!("it has ended ({status})"),
                _ => "it has closed its input or output".to_owned(),
            }
        };
        let reason = alongside(talk, keep_log(self.errors.as_mut(), &log)).await;
        _ = timeout(LAST_WORDS, keep_log(self.errors.as_mut(), &log)).await;
        inbox.close(reason);
    }
}

async fn write_lines(input: &mut ChildStdin, mut unwritten: mpsc::Receiver<String>) -> io::Result<()> {
    while let Some(line) = unwritten.recv().await {
        input.write_all(line.as_bytes()).await?;
        input.flush().await?;
    }
    Ok(())
}

async fn read_lines(output: &mut ChildStdout, inbox: &Inbox) -> io::Result<()> {
    let mut output = BufReader::new(output);
    let mut is_skipping = false;
    loop {
        let mut line = Vec::new();
        if (&mut output).take(MAX_MESSAGE_BYTES as u64).read_until(b'\n', &mut line).await? == 0 {
            return Ok(());
        }
        let is_cut = line.len() == MAX_MESSAGE_BYTES && !line.ends_with(b"\n");
        if is_skipping {
            // This is more of a line that was too long.
        } else if is_cut {
            inbox.fail_all(&Failure::Lost(TOO_LONG.into()));
        } else {
            inbox.deliver(&String::from_utf8_lossy(&line));
        }
        is_skipping = is_cut;
        // A flood of short lines must not keep other tasks waiting.
        tokio::task::consume_budget().await;
    }
}

async fn keep_log(errors: Option<&mut ChildStderr>, log: &Mutex<Vec<u8>>) {
    let Some(errors) = errors else { return };
    let mut piece = vec![0; 8 << 10];
    while let Ok(length @ 1..) = errors.read(&mut piece).await {
        tracing::debug!(text = ?String::from_utf8_lossy(&piece[..length]), "an MCP server wrote to standard error");
        let mut log = lock(log);
        log.extend(&piece[..length]);
        let excess = log.len().saturating_sub(KEPT_LOG_BYTES);
        log.drain(..excess);
    }
}
