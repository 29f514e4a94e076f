//! `chat`.

use tokio::sync::mpsc::UnboundedReceiver;

use super::console::{self, BOLD, DIM};
use super::display::{AskAbout, Display, Question, Verbosity, ask_through_display};
use super::{Cli, CommandResult, EarlyExit, args, lines, logs, options};
use crate::agent::{Conversation, RunStream, Stop};
use crate::call::CancelToken;
use crate::model::Settings;
use crate::sync::{Raced, race, race_interruption_first};

pub(super) async fn run(cli: &Cli, mut args: args::ChatArgs) -> CommandResult {
    let options::ChatOptions { model, settings } = options::read(cli, &args)?;
    let prompt = args.prompt.take().map(console::or_standard_input).transpose()?;
    let agent = cli.agent()?;
    let log = logs::for_chat(cli, &args)?;
    let earlier = match &log {
        Some(log) if args.continues => {
            Some(log.latest()?.ok_or_else(|| EarlyExit::failure("the log has no conversation to continue"))?)
        }
        _ => None,
    };
    if args.select.profile.is_none()
        && let Some(run) = &earlier
    {
        args.select.profile = run.profile().map(str::to_owned);
    }

    let ask_about = if args.approve { AskAbout::EveryCall } else { AskAbout::CallsThatNeedApproval };
    let (executor, questions) = ask_through_display(&cli.executor(&args.select).await?, ask_about);
    let mut builder = agent.to_builder().only_tools(executor.build(), args.select.profile.as_deref()).without_store();
    if let Some(model) = model {
        builder = builder.model(model);
    }
    if let Some(log) = log {
        builder = builder.log(log);
    }
    let agent = builder.build()?;

    let conversation = match earlier {
        Some(run) => agent.restore(run),
        None => agent.conversation(),
    };
    let mut chat = Chat { conversation, questions, settings, args };
    match prompt {
        Some(prompt) => chat.once(prompt).await,
        None => chat.interactively().await,
    }
}

struct Chat {
    conversation: Conversation,
    questions: UnboundedReceiver<Question>,
    settings: Settings,
    args: args::ChatArgs,
}

/// What an interactive chat does next.
enum ChatInput {
    Prompt(String),
    BlankLine,
    /// Background work has results for the model.
    BackgroundResults,
    Quit,
}

impl ChatInput {
    /// `None` is the end of standard input.
    fn from_line(line: Option<String>) -> Self {
        let Some(line) = line else { return Self::Quit };
        match line.trim() {
            "" => Self::BlankLine,
            "exit" | "quit" => Self::Quit,
            _ => Self::Prompt(line),
        }
    }
}

impl Chat {
    async fn once(&mut self, prompt: String) -> CommandResult {
        self.turn(Some(prompt)).await?;
        self.finish_background_work().await
    }

    async fn finish_background_work(&mut self) -> CommandResult {
        loop {
            match race(self.conversation.wait_for_results(), console::interrupt()).await {
                Raced::Finished(has_results) if has_results => self.turn(None).await?,
                Raced::Finished(_) => return Ok(()),
                Raced::Interrupted(()) => return Err(EarlyExit::Interrupted),
            }
        }
    }

    async fn interactively(&mut self) -> CommandResult {
        let is_terminal = lines::is_terminal();
        let mut result = Ok(());
        let mut last_turn_failed = false;
        if is_terminal {
            console::note(&[(DIM, "Ctrl-C stops a reply. Ctrl-D, exit or quit leaves.\n")]);
        }
        loop {
            if is_terminal {
                console::note(&[(BOLD, "> ")]);
            }
            // After a failure, waiting results go along with the next prompt rather than being tried again at once.
            let input = tokio::select! {
                biased;
                () = console::interrupt() => return Err(EarlyExit::Interrupted),
                () = self.background_results(), if !last_turn_failed => ChatInput::BackgroundResults,
                line = lines::next() => ChatInput::from_line(line),
            };
            let turn = match input {
                ChatInput::Prompt(prompt) => self.turn(Some(prompt)).await,
                ChatInput::BackgroundResults => self.turn(None).await,
                ChatInput::BlankLine => continue,
                ChatInput::Quit => {
                    let finished = self.finish_background_work().await;
                    return result.and(finished);
                }
            };
            last_turn_failed = turn.is_err();
            match turn {
                Ok(()) => {}
                Err(EarlyExit::Interrupted) if is_terminal => {}
                Err(EarlyExit::Failure(message)) => {
                    console::error(&message);
                    // A person has seen the error and gone on; a script has not.
                    if !is_terminal {
                        result = Err(EarlyExit::AlreadyReported);
                    }
                }
                Err(exit) => return Err(exit),
            }
        }
    }

    /// Ends when background work has results. With no such work it never ends.
    async fn background_results(&self) {
        if !self.conversation.wait_for_results().await {
            std::future::pending().await
        }
    }

    /// Without a prompt, a reply to the background results that are waiting.
    async fn turn(&mut self, prompt: Option<String>) -> CommandResult {
        let cancel = CancelToken::new();
        let mut display = Display::new(if self.args.debug { Verbosity::Debug } else { Verbosity::Brief });
        let mut turn = match prompt {
            Some(prompt) => self.conversation.prompt(prompt),
            None => self.conversation.reply(),
        };
        if let Some(profile) = &self.args.select.profile {
            turn = turn.profile(profile);
        }
        let mut stream = turn.settings(self.settings.clone()).cancel_on(cancel.clone()).events(!self.args.no_stream);
        let showing = show_run(&mut display, &mut stream, &mut self.questions);
        let shown = match race_interruption_first(showing, console::interrupt()).await {
            Raced::Finished(shown) => shown,
            Raced::Interrupted(()) => Err(EarlyExit::Interrupted),
        };
        // After Ctrl-C or a closed pipe, the run still answers its open calls and writes its log.
        cancel.cancel();
        let finished = race(stream.finish(), console::interrupt()).await;
        let line_ended = display.end_line();
        if matches!(shown, Err(EarlyExit::Interrupted)) {
            console::note(&[(DIM, "\ninterrupted\n")]);
        }
        shown?;
        line_ended?;
        let run = match finished {
            Raced::Finished(run) => run?,
            Raced::Interrupted(()) => return Err(EarlyExit::Interrupted),
        };
        match run.stop() {
            Some(Stop::Tool) => console::out_line(run.answer().unwrap_or_default()),
            Some(Stop::Answer | Stop::Condition) | None => Ok(()),
            Some(stop) => Err(EarlyExit::failure(stop)),
        }
    }
}

/// Shows a run to its end. Events go first, so that a question stands behind the text that came before it.
async fn show_run(
    display: &mut Display,
    stream: &mut RunStream<'_>,
    questions: &mut UnboundedReceiver<Question>,
) -> CommandResult {
    loop {
        tokio::select! {
            biased;
            event = stream.next() => match event {
                Some(event) => display.show(event)?,
                None => return Ok(()),
            },
            question = questions.recv() => match question {
                Some(question) => display.ask(question).await?,
                None => return Ok(()),
            },
        }
    }
}
