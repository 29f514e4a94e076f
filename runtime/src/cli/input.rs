//! What an interactive chat is to do next.

use super::console::{self, BOLD};
use super::editor::{Editor, HISTORY_LENGTH, PROMPT};
use super::terminal::{self, IdlePrompt};
use super::{EarlyExit, lines};
use crate::log::RunLog;

pub(super) const HELP: &str = "\
/help   Show this
/tools  List the tools
/clear  Start a new conversation
/exit   Leave, as Ctrl-D does
Ctrl-C stops a reply, or clears the line. The up arrow and Ctrl-R find earlier prompts.
";

pub(super) enum Input {
    Prompt(String),
    BlankLine,
    /// Background work has results for the model.
    BackgroundResults,
    Command(ChatCommand),
    Exit,
}

pub(super) enum ChatCommand {
    Help,
    Tools,
    Clear,
    Unknown(String),
}

impl Input {
    /// `None` is the end of standard input.
    fn of(line: Option<String>) -> Self {
        let Some(line) = line else { return Self::Exit };
        match line.trim() {
            "" => Self::BlankLine,
            _ if line.starts_with(" /") => Self::Prompt(line),
            "/help" => Self::Command(ChatCommand::Help),
            "/tools" => Self::Command(ChatCommand::Tools),
            "/clear" => Self::Command(ChatCommand::Clear),
            "/exit" | "/quit" | "exit" | "quit" => Self::Exit,
            _ if lines::is_terminal() && looks_like_a_command(&line) => Self::Command(ChatCommand::Unknown(line)),
            _ => Self::Prompt(line),
        }
    }
}

fn looks_like_a_command(line: &str) -> bool {
    line.trim_end().strip_prefix('/').is_some_and(|word| word.chars().all(|c| c.is_ascii_alphabetic()))
}

pub(super) enum Reader {
    Editor(Editor),
    PlainLines,
}

impl Reader {
    /// The editor's history starts with the prompts in the log.
    pub(super) fn new(log: Option<&RunLog>) -> Result<Self, EarlyExit> {
        if !Editor::is_usable() {
            return Ok(Self::PlainLines);
        }
        let history = match log {
            Some(log) => log.prompts(HISTORY_LENGTH)?,
            None => Vec::new(),
        };
        Ok(Self::Editor(Editor::new(&history)?))
    }

    /// `has_results` ends when background work has results, or when none can come.
    pub(super) async fn next(&self, has_results: impl Future<Output = bool>) -> Result<Input, EarlyExit> {
        match self {
            Self::Editor(editor) => next_edited(editor, has_results).await,
            Self::PlainLines => next_line(has_results).await,
        }
    }
}

/// Results can interrupt an idle prompt. Once the user types, they wait for that line.
async fn next_edited(editor: &Editor, has_results: impl Future<Output = bool>) -> Result<Input, EarlyExit> {
    let _prompt = IdlePrompt::show(PROMPT)?;
    tokio::select! {
        biased;
        () = console::interrupt() => return Err(EarlyExit::Interrupted),
        // When none can come, the editor opens at once.
        has_results = has_results => if has_results {
            return Ok(Input::BackgroundResults);
        },
        () = terminal::wait_for_input() => {}
    }
    Ok(Input::of(editor.read().await?))
}

async fn next_line(has_results: impl Future<Output = bool>) -> Result<Input, EarlyExit> {
    if lines::is_terminal() {
        console::note(&[(BOLD, PROMPT)]);
    }
    tokio::select! {
        biased;
        () = console::interrupt() => Err(EarlyExit::Interrupted),
        true = has_results => Ok(Input::BackgroundResults),
        line = lines::next() => Ok(Input::of(line)),
    }
}
