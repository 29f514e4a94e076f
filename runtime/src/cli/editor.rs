//! The prompt of a chat at a terminal, with line editing and history.

use std::io::{ErrorKind, IsTerminal};
use std::sync::{Arc, Mutex};

use rustyline::error::ReadlineError;
use rustyline::{Cmd, ConditionalEventHandler, Config, DefaultEditor, Event, EventContext, EventHandler, KeyEvent};
use rustyline::{Movement, RepeatCount};

use super::terminal::Modes;
use super::{EarlyExit, console};
use crate::sync::lock;
use crate::text::escaped;

pub(super) const PROMPT: &str = "> ";
pub(super) const HISTORY_LENGTH: usize = 1_000;

pub(super) struct Editor(Arc<Mutex<DefaultEditor>>);

impl Editor {
    /// It reads standard input, and draws on standard output.
    pub(super) fn is_usable() -> bool {
        let is_dumb = std::env::var_os("TERM").is_some_and(|kind| kind == "dumb");
        std::io::stdin().is_terminal() && std::io::stdout().is_terminal() && !is_dumb
    }

    /// Takes earlier prompts, oldest first.
    pub(super) fn new(history: &[String]) -> rustyline::Result<Self> {
        let config = Config::builder().max_history_size(HISTORY_LENGTH)?.auto_add_history(true).build();
        let mut editor = DefaultEditor::with_config(config)?;
        editor.bind_sequence(KeyEvent::ctrl('C'), EventHandler::Conditional(Box::new(ClearOrLeave)));
        let suspend = Suspend(Modes::current()?);
        editor.bind_sequence(KeyEvent::ctrl('Z'), EventHandler::Conditional(Box::new(suspend)));
        for prompt in history {
            editor.add_history_entry(escaped(prompt))?;
        }
        Ok(Self(Arc::new(Mutex::new(editor))))
    }

    /// None at the end of the input. Dropping this would leave the terminal raw, so it must be awaited to its end.
    pub(super) async fn read(&self) -> Result<Option<String>, EarlyExit> {
        loop {
            let editor = self.0.clone();
            match tokio::task::spawn_blocking(move || lock(&editor).readline(PROMPT)).await? {
                Ok(text) => return Ok(Some(text)),
                Err(ReadlineError::Eof) => return Ok(None),
                Err(ReadlineError::Interrupted) => return Err(EarlyExit::Interrupted),
                Err(ReadlineError::Io(error)) if error.kind() == ErrorKind::InvalidData => {
                    console::error("what was typed is not UTF-8");
                }
                Err(error) => return Err(error.into()),
            }
        }
    }
}

/// Ctrl-C clears what has been typed, and leaves only at an empty prompt.
struct ClearOrLeave;

impl ConditionalEventHandler for ClearOrLeave {
    fn handle(&self, _: &Event, _: RepeatCount, _: bool, context: &EventContext<'_>) -> Option<Cmd> {
        if context.line().is_empty() { Some(Cmd::Interrupt) } else { Some(Cmd::Kill(Movement::WholeBuffer)) }
    }
}

/// Ctrl-Z. The editor's own handling works only on a program's main thread.
struct Suspend(Modes);

impl ConditionalEventHandler for Suspend {
    fn handle(&self, _: &Event, _: RepeatCount, _: bool, _: &EventContext<'_>) -> Option<Cmd> {
        self.0.suspend();
        Some(Cmd::Repaint)
    }
}
