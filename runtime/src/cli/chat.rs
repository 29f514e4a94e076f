//! `chat`.

use super::approval::{AskAbout, Questions};
use super::console::{self, DIM};
use super::display::{Display, Verbosity};
use super::input::{ChatCommand, HELP, Input, Reader};
use super::inspect::{self, ListFormat};
use super::servers::IfUnreachable;
use super::{Cli, CommandResult, EarlyExit, args, earlier, lines, logs, options};
use crate::agent::{Agent, Conversation, Run, RunStream, Stop};
use crate::call::CancelToken;
use crate::log::RunLog;
use crate::model::Settings;
use crate::registry::Registry;
use crate::sync::{Raced, race, race_interruption_first};
use crate::text::counted;

pub(super) async fn run(cli: &Cli, mut args: args::ChatArgs) -> CommandResult {
    let options::ChatOptions { model, settings } = options::read(cli, &args)?;
    let log = logs::for_chat(cli, &args)?;
    let earlier = earlier::load(log.as_ref(), &mut args)?;
    let prompt = args.prompt.take().map(console::or_standard_input).transpose()?;
    if args.select.profile.is_none()
        && let Some(run) = &earlier
    {
        args.select.profile = run.profile().map(str::to_owned);
    }
    let all_tools = cli.all_tools(&args.select, IfUnreachable::Warn).await?;
    if args.select.tools.is_empty()
        && let (Some(log), Some(run)) = (&log, &earlier)
    {
        args.select.tools = earlier::chosen_tools(log, run, all_tools.user_registry()).await?;
    }
    let executor = cli.narrowed(&all_tools, &args.select.tools)?;
    let tools = executor.user_registry().clone();

    let ask_about = if args.approve { AskAbout::EveryCall } else { AskAbout::CallsThatNeedApproval };
    let (executor, questions) = Questions::of(&executor, ask_about);
    let profile = args.select.profile.as_deref();
    let mut builder = cli.agent()?.to_builder().only_tools(executor.build(), profile).without_store();
    if let Some(model) = model {
        builder = builder.model(model);
    }
    if let Some(log) = &log {
        builder = builder.log(log.clone());
    }
    let agent = builder.build()?;

    let conversation = match earlier {
        Some(run) => agent.restore(run),
        None => agent.conversation(),
    };
    let mut chat = Chat { agent, tools, log, conversation, questions, settings, args };
    match prompt {
        Some(prompt) => chat.once(prompt).await,
        None => {
            let result = chat.interactively().await;
            chat.say_how_to_continue();
            result
        }
    }
}

struct Chat {
    agent: Agent,
    tools: Registry,
    log: Option<RunLog>,
    conversation: Conversation,
    questions: Questions,
    settings: Settings,
    args: args::ChatArgs,
}

/// What a turn replies to.
enum Cause {
    Prompt(String),
    BackgroundResults,
}

impl Chat {
    async fn once(&mut self, prompt: String) -> CommandResult {
        self.turn(Cause::Prompt(prompt)).await?;
        self.finish_background_work().await
    }

    async fn finish_background_work(&mut self) -> CommandResult {
        let running = self.conversation.jobs().running().len();
        if running > 0 && lines::is_terminal() {
            let calls = counted(running, "background call");
            console::note(&[(DIM, &format!("Waiting for {calls}. Ctrl-C gives up.\n"))]);
        }
        loop {
            match race(self.conversation.wait_for_results(), console::interrupt()).await {
                Raced::Finished(has_results) if has_results => self.turn(Cause::BackgroundResults).await?,
                Raced::Finished(_) => return Ok(()),
                Raced::Interrupted(()) => return Err(EarlyExit::Interrupted),
            }
        }
    }

    async fn interactively(&mut self) -> CommandResult {
        let is_terminal = lines::is_terminal();
        let reader = Reader::new(self.log.as_ref())?;
        let mut result = Ok(());
        let mut last_turn_failed = false;
        if is_terminal {
            console::note(&[(DIM, "/help lists the commands. Ctrl-C stops a reply, and Ctrl-D leaves.\n")]);
        }
        loop {
            // After a failure, waiting results go along with the next prompt rather than being tried again at once.
            let has_results = async { !last_turn_failed && self.conversation.wait_for_results().await };
            let outcome = match reader.next(has_results).await? {
                Input::Prompt(prompt) => self.turn(Cause::Prompt(prompt)).await,
                Input::BackgroundResults => self.turn(Cause::BackgroundResults).await,
                Input::Command(command) => self.obey(command).await,
                Input::BlankLine => continue,
                Input::Exit => return result.and(self.finish_background_work().await),
            };
            last_turn_failed = outcome.is_err();
            match outcome {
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

    async fn obey(&mut self, command: ChatCommand) -> CommandResult {
        match command {
            ChatCommand::Help => console::out(HELP),
            ChatCommand::Tools => match race(self.tools.prepare(), console::interrupt()).await {
                Raced::Finished(Ok(())) => inspect::list(&self.tools, ListFormat::Text),
                Raced::Finished(Err(error)) => Err(error.into()),
                Raced::Interrupted(()) => Err(EarlyExit::Interrupted),
            },
            ChatCommand::Clear => {
                // Dropping the conversation would cut its work off, with no result in the log.
                self.finish_background_work().await?;
                self.say_how_to_continue();
                self.conversation = self.agent.conversation();
                console::note(&[(DIM, "This is a new conversation.\n")]);
                Ok(())
            }
            ChatCommand::Unknown(word) => Err(EarlyExit::failure(format_args!(
                "{word} is not a command; /help lists them. To send it, put a space before it"
            ))),
        }
    }

    fn say_how_to_continue(&self) {
        if lines::is_terminal() && self.log.is_some() && !self.conversation.history().is_empty() {
            let id = self.conversation.run().conversation_id();
            console::note(&[(DIM, &format!("To take this conversation up again: chat --continue {id}\n"))]);
        }
    }

    async fn turn(&mut self, cause: Cause) -> CommandResult {
        // Before the turn, so that not even a crash lets `--continue` offer more tools.
        if let Some(log) = &self.log
            && !self.args.select.tools.is_empty()
        {
            log.choose_tools(self.conversation.run().conversation_id(), &self.args.select.tools).await?;
        }
        let cancel = CancelToken::new();
        let mut display = Display::new(if self.args.debug { Verbosity::Debug } else { Verbosity::Brief });
        let mut turn = match cause {
            Cause::Prompt(prompt) => self.conversation.prompt(prompt),
            Cause::BackgroundResults => self.conversation.reply(),
        };
        if let Some(profile) = &self.args.select.profile {
            turn = turn.profile(profile);
        }
        let stream = turn.settings(self.settings.clone()).cancel_on(cancel.clone()).events(!self.args.no_stream);
        let run = follow(stream, &cancel, &mut display, &mut self.questions).await?;
        match run.stop() {
            Some(Stop::Tool) => console::out_line(run.answer().unwrap_or_default()),
            Some(Stop::Answer | Stop::Condition) | None => Ok(()),
            Some(stop) => Err(EarlyExit::failure(stop)),
        }
    }
}

/// Shows a run, and gives its outcome. The first Ctrl-C cancels it, and a second stops waiting for its end.
async fn follow(
    mut stream: RunStream<'_>,
    cancel: &CancelToken,
    display: &mut Display,
    questions: &mut Questions,
) -> Result<Run, EarlyExit> {
    let shown = match race_interruption_first(show_run(display, &mut stream, questions), console::interrupt()).await {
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
    match finished {
        Raced::Finished(run) => Ok(run?),
        Raced::Interrupted(()) => Err(EarlyExit::Interrupted),
    }
}

/// Shows a run to its end. Events go first, so that a question stands behind the text that came before it.
async fn show_run(display: &mut Display, stream: &mut RunStream<'_>, questions: &mut Questions) -> CommandResult {
    loop {
        tokio::select! {
            biased;
            event = stream.next() => match event {
                Some(event) => display.show(event)?,
                None => return Ok(()),
            },
            question = questions.next() => match question {
                Some(question) => questions.ask(question, display).await?,
                None => return Ok(()),
            },
        }
    }
}
