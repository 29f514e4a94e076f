//! `chat`.

use std::pin::pin;

use tokio::sync::mpsc::UnboundedReceiver;

use super::console::{self, BOLD, DIM};
use super::display::{Display, Question, asking};
use super::{Cli, Exit, Outcome, args, lines, logs, options};
use crate::agent::{Conversation, Stop};
use crate::call::CancelToken;
use crate::model::Settings;
use crate::sync::unless;

pub(super) async fn run(cli: &Cli, mut args: args::Chat) -> Outcome {
    let (model, settings) = options::read(cli, &args)?;
    let prompt = args.prompt.take().map(console::or_standard_input).transpose()?;
    let agent = cli.agent()?;
    let log = logs::for_chat(cli, &args)?;
    let earlier = match &log {
        Some(log) if args.continues => {
            Some(log.latest()?.ok_or_else(|| Exit::failure("the log has no conversation to continue"))?)
        }
        _ => None,
    };
    args.select.profile = args.select.profile.or_else(|| earlier.as_ref()?.profile().map(str::to_owned));
    let (executor, questions) = asking(&cli.executor(&args.select).await?, args.approve);
    let builder = agent.to_builder().only_tools(executor.build(), args.select.profile.as_deref());
    let builder = model.into_iter().fold(builder, |builder, model| builder.model(model));
    let agent = log.into_iter().fold(builder.recorder(None), |builder, log| builder.log(log)).build()?;
    let conversation = earlier.map_or_else(|| agent.conversation(), |run| agent.restore(run));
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
    args: args::Chat,
}

impl Chat {
    async fn once(&mut self, prompt: String) -> Outcome {
        self.turn(Some(prompt)).await?;
        self.finish_background_work().await
    }

    async fn finish_background_work(&mut self) -> Outcome {
        while unless(self.conversation.wait_for_results(), console::interrupt())
            .await
            .map_err(|()| Exit::Interrupted)?
        {
            self.turn(None).await?;
        }
        Ok(())
    }

    async fn interactively(&mut self) -> Outcome {
        let (is_by_hand, mut outcome) = (lines::are_typed_by_hand(), Ok(()));
        // After a failure, waiting results go along with the next prompt rather than being tried again at once.
        let mut has_failed = false;
        if is_by_hand {
            console::note(&[(DIM, "Ctrl-C stops a reply. Ctrl-D, exit or quit leaves.\n")]);
        }
        loop {
            if is_by_hand {
                console::note(&[(BOLD, "> ")]);
            }
            let results = async {
                if has_failed || !self.conversation.wait_for_results().await {
                    std::future::pending().await
                }
            };
            let prompt = match unless(console::interrupt(), unless(results, lines::next())).await {
                Ok(()) => return Err(Exit::Interrupted),
                Err(Ok(())) => None,
                Err(Err(Some(line))) if line.trim().is_empty() => continue,
                Err(Err(Some(line))) if !["exit", "quit"].contains(&line.trim()) => Some(line),
                Err(Err(_)) => return outcome.and(self.finish_background_work().await),
            };
            let turn = self.turn(prompt).await;
            has_failed = turn.is_err();
            match turn {
                Ok(()) => {}
                Err(Exit::Interrupted) if is_by_hand => {}
                Err(Exit::Failure(message)) => {
                    message.inspect(|message| console::error(message));
                    // A person has seen the error and gone on; a script has not.
                    outcome = if is_by_hand { Ok(()) } else { Err(Exit::Failure(None)) };
                }
                Err(exit) => return Err(exit),
            }
        }
    }

    /// Without a prompt, a reply to the background results that are waiting.
    async fn turn(&mut self, prompt: Option<String>) -> Outcome {
        let (cancel, mut display) = (CancelToken::new(), Display::new(self.args.debug));
        let turn = match prompt {
            Some(prompt) => self.conversation.prompt(prompt),
            None => self.conversation.reply(),
        };
        let turn = self.args.select.profile.iter().fold(turn, |turn, profile| turn.profile(profile));
        let mut stream = turn.settings(self.settings.clone()).cancel_on(cancel.clone()).events(!self.args.no_stream);
        let questions = &mut self.questions;
        let show = async {
            loop {
                match unless(stream.next(), questions.recv()).await {
                    Ok(Some(event)) => display.show(event)?,
                    Err(Some(question)) => display.ask(question).await?,
                    Ok(None) | Err(None) => return Ok(()),
                }
            }
        };
        let shown = unless(console::interrupt(), pin!(show)).await.err().unwrap_or(Err(Exit::Interrupted));
        // After Ctrl-C or a closed pipe, the run still answers its open calls and writes its log.
        cancel.cancel();
        let finished = unless(stream.finish(), console::interrupt()).await;
        let ended = display.end_line();
        if matches!(shown, Err(Exit::Interrupted)) {
            console::note(&[(DIM, "\ninterrupted\n")]);
        }
        shown.and(ended)?;
        let run = finished.map_err(|()| Exit::Interrupted)??;
        match run.stop() {
            Some(Stop::Tool) => console::out_line(run.answer().unwrap_or_default()),
            Some(Stop::Answer | Stop::Condition) | None => Ok(()),
            Some(stop) => Err(Exit::failure(stop)),
        }
    }
}
