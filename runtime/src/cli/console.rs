//! The standard streams. Whatever came from a model or a tool is escaped on its way out.

use std::io::{ErrorKind, Write};

use clap::builder::styling::{AnsiColor, Style};

use super::{CommandResult, EarlyExit};
use crate::text::escaped;

pub(super) const DIM: Style = Style::new().dimmed();
pub(super) const BOLD: Style = Style::new().bold();
pub(super) const GOOD: Style = AnsiColor::Green.on_default();
pub(super) const BAD: Style = AnsiColor::Red.on_default();
pub(super) const ASK: Style = AnsiColor::Yellow.on_default().bold();

/// Writes a result to standard output.
pub(super) fn out(text: &str) -> CommandResult {
    let mut stdout = std::io::stdout().lock();
    match stdout.write_all(escaped(text).as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Err(EarlyExit::ClosedPipe),
        outcome => Ok(outcome?),
    }
}

pub(super) fn out_line(text: &str) -> CommandResult {
    out(&format!("{}\n", text.strip_suffix('\n').unwrap_or(text)))
}

pub(super) fn out_json(value: &impl serde::Serialize) -> CommandResult {
    out_line(&serde_json::to_string_pretty(value)?)
}

/// Writes to standard error, in colour only where that is wanted.
pub(super) fn note(parts: &[(Style, &str)]) {
    let mut stderr = anstream::stderr().lock();
    for (style, text) in parts {
        _ = write!(stderr, "{style}{}{style:#}", escaped(text));
    }
    _ = stderr.flush();
}

pub(super) fn error(message: &str) {
    note(&[(BAD.bold(), "error: "), (Style::new(), message), (Style::new(), "\n")]);
}

pub(super) fn warning(message: &str) {
    note(&[(ASK, "warning: "), (Style::new(), message), (Style::new(), "\n")]);
}

/// Escapes the message of a panic that quotes control characters, and leaves any other to the hook that was set.
pub(super) fn escape_panics() {
    let earlier = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        let text = panic.to_string();
        if escaped(&text) == text { earlier(panic) } else { error(&text) }
    }));
}

/// `text`, or all of standard input if it is `-`.
pub(super) fn or_standard_input(text: String) -> Result<String, EarlyExit> {
    if text != "-" {
        return Ok(text);
    }
    let text = std::io::read_to_string(std::io::stdin())
        .map_err(|error| EarlyExit::usage(format_args!("standard input could not be read as UTF-8: {error}")))?;
    Ok(text.strip_prefix('\u{feff}').map(str::to_owned).unwrap_or(text))
}

/// Ends at the next Ctrl-C.
pub(super) async fn interrupt() {
    if tokio::signal::ctrl_c().await.is_err() {
        std::future::pending().await
    }
}
