//! Showing a run as it happens.

use std::collections::HashMap;
use std::io::IsTerminal;
use std::time::Duration;

use clap::builder::styling::Style;
use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressStyle};

use super::CommandResult;
use super::console::{self, BAD, BOLD, DIM, GOOD};
use crate::agent::RunEvent;
use crate::call::{Progress, ToolCall, ToolResult};
use crate::executor::CallEvent;
use crate::json::clip;
use crate::model::Delta;
use crate::text::escaped_line;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Verbosity {
    Brief,
    /// Whole arguments and results, with repairs, reasoning and usage.
    Debug,
}

pub(super) struct Display {
    verbosity: Verbosity,
    bars: MultiProgress,
    /// The bar of each running call, by the call's id.
    running: HashMap<String, ProgressBar>,
    /// Whether the answer on standard output stands in the middle of a line.
    is_mid_answer: bool,
    is_mid_reasoning: bool,
}

impl Display {
    pub(super) fn new(verbosity: Verbosity) -> Self {
        let target =
            if std::io::stderr().is_terminal() { ProgressDrawTarget::stderr() } else { ProgressDrawTarget::hidden() };
        Self {
            verbosity,
            bars: MultiProgress::with_draw_target(target),
            running: HashMap::new(),
            is_mid_answer: false,
            is_mid_reasoning: false,
        }
    }

    pub(super) fn show(&mut self, event: RunEvent) -> CommandResult {
        match event {
            RunEvent::Delta(Delta::Text(text)) => {
                self.end_reasoning();
                // A bar would redraw over a line that is still being written.
                self.stop_all_bars();
                self.is_mid_answer = !text.ends_with('\n');
                console::out(&text)
            }
            RunEvent::Delta(Delta::Reasoning(text)) if self.is_debug() => {
                self.is_mid_reasoning = true;
                self.bars.suspend(|| console::note(&[(DIM, &text)]));
                Ok(())
            }
            RunEvent::Delta(_) | RunEvent::Paused { .. } | RunEvent::Finished { .. } | RunEvent::Failed { .. } => {
                Ok(())
            }
            RunEvent::Call(event) => self.show_call(&event),
            RunEvent::StepEnded(step) => {
                self.end_line()?;
                if self.is_debug()
                    && let Some(usage) = step.reply().usage()
                {
                    let cached = usage.cache_read + usage.cache_write;
                    self.line(&[(DIM, &format!("{} tokens in, {cached} cached, {} out", usage.input, usage.output))]);
                }
                Ok(())
            }
        }
    }

    pub(super) fn show_call(&mut self, event: &CallEvent) -> CommandResult {
        if !matches!(event, CallEvent::Progressed { .. }) {
            self.end_line()?;
        }
        match event {
            CallEvent::Started { call, .. } => {
                self.line(&[
                    (DIM, "→ "),
                    (BOLD, &escaped_line(call.name())),
                    (Style::new(), " "),
                    (DIM, &self.brief(call.arguments())),
                ]);
                self.start_bar(call);
            }
            CallEvent::Updated { message, .. } => self.line(&[(DIM, "… "), (DIM, &self.brief(message))]),
            CallEvent::Ended { id, result, .. } => {
                self.stop_bar(id);
                self.show_result(result);
            }
            CallEvent::Progressed { id, progress, .. } => {
                if let Some(bar) = self.running.get(id) {
                    advance(bar, progress);
                }
            }
        }
        Ok(())
    }

    pub(super) fn start_bar(&mut self, call: &ToolCall) {
        if !self.bars.is_hidden() {
            let bar = self.bars.add(ProgressBar::no_length().with_prefix(escaped_line(call.name())));
            bar.set_style(style("{spinner} {prefix} {wide_msg}"));
            bar.enable_steady_tick(Duration::from_millis(100));
            self.running.insert(call.id().to_owned(), bar);
        }
    }

    fn stop_bar(&mut self, id: &str) {
        if let Some(bar) = self.running.remove(id) {
            bar.finish_and_clear();
        }
    }

    fn stop_all_bars(&mut self) {
        for (_, bar) in self.running.drain() {
            bar.finish_and_clear();
        }
    }

    fn is_debug(&self) -> bool {
        self.verbosity == Verbosity::Debug
    }

    fn show_result(&self, result: &ToolResult) {
        let (style, mark) = if result.is_error() { (BAD, "✗ ") } else { (GOOD, "✓ ") };
        let name = escaped_line(result.call().name());
        self.line(&[
            (style, mark),
            (BOLD, &name),
            (Style::new(), " "),
            (Style::new(), &self.brief(result.text())),
            (DIM, &time_taken(result)),
        ]);
        if self.is_debug() && !result.call().repairs().is_empty() {
            let sent = escaped_line(result.call().original_arguments());
            self.line(&[(DIM, &format!("  mended {:?} from {sent}", result.call().repairs()))]);
        }
        if self.is_debug()
            && let Some(error) = result.error()
            && let Some(source) = error.source()
        {
            self.line(&[(DIM, &format!("  caused by: {}", escaped_line(&source.to_string())))]);
        }
    }

    /// Clears the way for a question.
    pub(super) fn make_room(&mut self) -> CommandResult {
        self.stop_all_bars();
        self.end_line()
    }

    pub(super) fn end_line(&mut self) -> CommandResult {
        self.end_reasoning();
        if std::mem::take(&mut self.is_mid_answer) { console::out("\n") } else { Ok(()) }
    }

    fn end_reasoning(&mut self) {
        if std::mem::take(&mut self.is_mid_reasoning) {
            self.line(&[]);
        }
    }

    fn line(&self, parts: &[(Style, &str)]) {
        self.bars.suspend(|| console::note(&[parts, &[(Style::new(), "\n")]].concat()));
    }

    fn brief(&self, text: &str) -> String {
        escaped_line(&clip(text, if self.is_debug() { usize::MAX } else { 160 }))
    }
}

impl Drop for Display {
    fn drop(&mut self) {
        self.stop_all_bars();
    }
}

/// Nothing for a call that never ran, or that runs on.
pub(super) fn time_taken(result: &ToolResult) -> String {
    if result.attempts() == 0 || result.latency().is_zero() {
        String::new()
    } else {
        format!(" ({:.1?})", result.latency())
    }
}

fn advance(bar: &ProgressBar, progress: &Progress) {
    if let Some(total) = progress.total {
        if bar.length().is_none() {
            bar.set_style(style("{spinner} {prefix} [{bar:24}] {pos}/{len} {wide_msg}").progress_chars("=> "));
        }
        bar.set_length(total);
    }
    if let Some(done) = progress.done {
        bar.set_position(done);
    }
    if let Some(message) = &progress.message {
        bar.set_message(escaped_line(&clip(message, 200)));
    }
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_spinner())
}
