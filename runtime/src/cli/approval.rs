//! Asking the user whether a call may run.

use std::collections::HashSet;

use clap::builder::styling::Style;
use tokio::sync::{mpsc, oneshot};

use super::console::{self, ASK, BOLD, DIM};
use super::display::Display;
use super::{CommandResult, lines, outline, terminal};
use crate::call::ToolCall;
use crate::executor::{Decision, Executor, ExecutorBuilder};
use crate::sync::{Raced, race};

const NOT_APPROVED: &str = "the user did not approve it";

/// A call that waits for the user's approval.
pub(super) struct Question {
    call: ToolCall,
    answer: oneshot::Sender<Decision>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum AskAbout {
    /// The one of `call`, if it needs approval. No model hears a reason, and no other call follows.
    TheOnlyCall,
    /// Those that the executor's own handler puts off or, without one, all that need approval.
    CallsThatNeedApproval,
    /// Every call that the executor's own handler does not deny.
    EveryCall,
}

/// An executor's questions. They are asked by whoever shows its calls, so that each follows the text before it.
pub(super) struct Questions {
    waiting: mpsc::UnboundedReceiver<Question>,
    about: AskAbout,
    /// The tools that the user has allowed for the rest of the chat.
    always_allowed: HashSet<String>,
}

enum Answer {
    Yes,
    Always,
    No,
    NoBecause(String),
}

impl Answer {
    fn of(line: &str) -> Self {
        match line.trim().to_lowercase().as_str() {
            "y" | "yes" => Self::Yes,
            "a" | "always" => Self::Always,
            "" | "n" | "no" => Self::No,
            _ => Self::NoBecause(line.trim().to_owned()),
        }
    }
}

impl Questions {
    /// The executor, made to put its questions here.
    pub(super) fn of(executor: &Executor, about: AskAbout) -> (ExecutorBuilder, Self) {
        let (sender, waiting) = mpsc::unbounded_channel();
        let ask = move |call| {
            let (answer, decision) = oneshot::channel();
            _ = sender.send(Question { call, answer });
            async { decision.await.unwrap_or_else(|_| Decision::deny("the user was not asked")) }
        };
        let builder = match about {
            AskAbout::TheOnlyCall | AskAbout::CallsThatNeedApproval => executor.to_builder(),
            AskAbout::EveryCall => executor.to_builder().put_off_every_call(),
        };
        (builder.then_ask(ask), Self { waiting, about, always_allowed: HashSet::new() })
    }

    /// It is safe to drop.
    pub(super) async fn next(&mut self) -> Option<Question> {
        self.waiting.recv().await
    }

    pub(super) async fn ask(&mut self, question: Question, display: &mut Display) -> CommandResult {
        let Question { call, mut answer } = question;
        if answer.is_closed() {
            return Ok(());
        }
        if self.always_allowed.contains(call.name()) {
            _ = answer.send(Decision::Approve);
            return Ok(());
        }
        display.make_room()?;
        lines::discard_typed_ahead().await;
        self.show(&call);
        let line = match race(lines::next(), answer.closed()).await {
            Raced::Finished(line) => line,
            Raced::Interrupted(()) => None,
        };
        // Only a line typed at a terminal has echoed its own line break.
        if line.is_none() || !lines::is_terminal() {
            console::note(&[(DIM, "\n")]);
        }
        let mut text = line.unwrap_or_default();
        if !matches!(Answer::of(&text), Answer::Yes | Answer::No) {
            text += &lines::rest_of_a_paste().await;
        }
        let decision = match Answer::of(&text) {
            Answer::Yes => Decision::Approve,
            Answer::Always => {
                self.always_allowed.insert(call.name().to_owned());
                Decision::Approve
            }
            Answer::No => Decision::deny(NOT_APPROVED),
            Answer::NoBecause(reason) => Decision::deny(format!("{NOT_APPROVED}, and said: {reason}")),
        };
        _ = answer.send(decision);
        Ok(())
    }

    /// The arguments are shown whole, since they are what is being approved.
    fn show(&self, call: &ToolCall) {
        let arguments = outline::of(call.arguments(), terminal::columns().unwrap_or(100));
        let choices = match self.about {
            AskAbout::TheOnlyCall => String::new(),
            _ => format!("y: yes, a: always for {}, or tell the model why not ", call.name()),
        };
        let is_one_line = choices.is_empty() && !arguments.contains('\n');
        console::note(&[
            (ASK, "Allow "),
            (BOLD, call.name()),
            (Style::new(), &arguments),
            (Style::new(), if is_one_line { " " } else { "\n" }),
            (DIM, &choices),
            (ASK, "[y/N] "),
        ]);
    }
}
