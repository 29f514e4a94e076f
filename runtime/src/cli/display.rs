//! Showing a run as it happens, and asking the user about its calls.

use std::collections::HashMap;
use std::io::IsTerminal;
use std::time::Duration;

use clap::builder::styling::Style;
use indicatif::{MultiProgress, ProgressBar, ProgressDrawTarget, ProgressStyle};
use tokio::sync::{mpsc, oneshot};

use super::console::{self, ASK, BAD, BOLD, DIM, GOOD};
use super::{Outcome, lines};
use crate::agent::RunEvent;
use crate::call::{Progress, ToolCall, ToolResult};
use crate::executor::{CallEvent, Decision, Executor, ExecutorBuilder};
use crate::json::clip;
use crate::model::Delta;
use crate::text::escaped_line;

pub(super) struct Question(ToolCall, oneshot::Sender<Decision>);

/// Makes the executor put its questions to the display, unless it has a handler of its own and `always` is off.
///
/// Going through the display keeps a question behind the text that came before it.
pub(super) fn asking(executor: &Executor, always: bool) -> (ExecutorBuilder, mpsc::UnboundedReceiver<Question>) {
    let (sender, questions) = mpsc::unbounded_channel();
    let ask = move |call| {
        let (answer, decision) = oneshot::channel();
        _ = sender.send(Question(call, answer));
        async { decision.await.unwrap_or_else(|_| Decision::deny("the user was not asked")) }
    };
    (executor.to_builder().then_ask(always, ask), questions)
}

pub(super) struct Display {
    debug: bool,
    bars: MultiProgress,
    running: HashMap<String, ProgressBar>,
    /// Whether the answer on standard output stands in the middle of a line.
    is_mid_answer: bool,
    is_mid_reasoning: bool,
}

impl Display {
    pub(super) fn new(debug: bool) -> Self {
        let target =
            if std::io::stderr().is_terminal() { ProgressDrawTarget::stderr() } else { ProgressDrawTarget::hidden() };
        Self {
            debug,
            bars: MultiProgress::with_draw_target(target),
            running: HashMap::new(),
            is_mid_answer: false,
            is_mid_reasoning: false,
        }
    }

    pub(super) fn show(&mut self, event: RunEvent) -> Outcome {
        match event {
            RunEvent::Delta(Delta::Text(text)) => {
                self.end_reasoning();
                // A bar would redraw over a line that is still being written.
                self.running.drain().for_each(|(_, bar)| bar.finish_and_clear());
                self.is_mid_answer = !text.ends_with('\n');
                console::out(&text)
            }
            RunEvent::Delta(Delta::Reasoning(text)) if self.debug => {
                self.is_mid_reasoning = true;
                self.bars.suspend(|| console::note(&[(DIM, &text)]));
                Ok(())
            }
            RunEvent::Delta(_) => Ok(()),
            RunEvent::Call(event) => self.show_call(&event),
            RunEvent::StepEnded(step) => {
                self.end_line()?;
                if let Some(usage) = step.reply().usage().filter(|_| self.debug) {
                    let cached = usage.cache_read + usage.cache_write;
                    self.line(&[(DIM, &format!("{} tokens in, {cached} cached, {} out", usage.input, usage.output))]);
                }
                Ok(())
            }
        }
    }

    pub(super) fn show_call(&mut self, event: &CallEvent) -> Outcome {
        if let CallEvent::Progressed { id, progress } = event {
            self.running.get(id).inspect(|bar| advance(bar, progress));
            return Ok(());
        }
        self.end_line()?;
        match event {
            CallEvent::Started { call } => {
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
            CallEvent::Progressed { .. } => {}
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

    pub(super) fn stop_bar(&mut self, id: &str) {
        self.running.remove(id).inspect(|bar| bar.finish_and_clear());
    }

    fn show_result(&self, result: &ToolResult) {
        let (style, mark) = if result.is_error() { (BAD, "✗ ") } else { (GOOD, "✓ ") };
        let (name, time) = (escaped_line(result.call().name()), format!(" ({:.1?})", result.latency()));
        self.line(&[
            (style, mark),
            (BOLD, &name),
            (Style::new(), " "),
            (Style::new(), &self.brief(result.text())),
            (DIM, &time),
        ]);
        if self.debug && !result.call().repairs().is_empty() {
            let sent = escaped_line(result.call().original_arguments());
            self.line(&[(DIM, &format!("  mended {:?} from {sent}", result.call().repairs()))]);
        }
        if let Some(source) = result.error().and_then(|error| error.source()).filter(|_| self.debug) {
            self.line(&[(DIM, &format!("  caused by: {}", escaped_line(&source.to_string())))]);
        }
    }

    /// The arguments are shown whole, since they are what is being approved. Anything but a yes denies.
    pub(super) async fn ask(&mut self, Question(call, answer): Question) -> Outcome {
        if answer.is_closed() {
            return Ok(());
        }
        self.end_line()?;
        self.running.drain().for_each(|(_, bar)| bar.finish_and_clear());
        let arguments = format!(" {} ", escaped_line(call.arguments()));
        lines::discard_typed_ahead().await;
        console::note(&[(ASK, "Allow "), (BOLD, call.name()), (Style::new(), &arguments), (ASK, "[y/N] ")]);
        let mut answer = answer;
        let line = crate::sync::unless(lines::next(), answer.closed()).await.ok().flatten();
        if line.is_none() || !lines::are_typed_by_hand() {
            console::note(&[(DIM, "\n")]);
        }
        let is_yes = line.is_some_and(|line| ["y", "yes"].contains(&line.trim().to_lowercase().as_str()));
        _ = answer.send(if is_yes { Decision::Approve } else { Decision::deny("the user did not approve it") });
        Ok(())
    }

    pub(super) fn end_line(&mut self) -> Outcome {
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
        escaped_line(&clip(text, if self.debug { usize::MAX } else { 160 }))
    }
}

impl Drop for Display {
    fn drop(&mut self) {
        self.running.values().for_each(ProgressBar::finish_and_clear);
    }
}

fn advance(bar: &ProgressBar, progress: &Progress) {
    if let (Some(total), None) = (progress.total, bar.length()) {
        bar.set_style(style("{spinner} {prefix} [{bar:24}] {pos}/{len} {wide_msg}").progress_chars("=> "));
        bar.set_length(total);
    }
    progress.total.inspect(|total| bar.set_length(*total));
    progress.done.inspect(|done| bar.set_position(*done));
    progress.message.as_deref().inspect(|message| bar.set_message(escaped_line(&clip(message, 200))));
}

fn style(template: &str) -> ProgressStyle {
    ProgressStyle::with_template(template).unwrap_or_else(|_| ProgressStyle::default_spinner())
}
