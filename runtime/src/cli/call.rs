//! `call`.

use std::pin::pin;

use super::approval::{AskAbout, Questions};
use super::console::{self, DIM};
use super::display::{Display, Verbosity};
use super::{Cli, CommandResult, EarlyExit, args, builtin};
use crate::call::{CancelToken, Scope, ToolCall, ToolResult};
use crate::executor::{CallEvent, Caller, CallerKind, Events, Executor};
use crate::sync::{Raced, race_interruption_first};

pub(super) async fn run(cli: &Cli, mut args: args::CallArgs) -> CommandResult {
    let call = ToolCall::new(&args.name, console::or_standard_input(args.arguments)?);
    if builtin::NAMES.contains(&call.name()) {
        args.select.tools.push(args.name);
    }
    let (builder, mut questions) = Questions::of(&cli.executor(&args.select).await?, AskAbout::TheOnlyCall);
    let executor = builder.max_output_bytes(usize::MAX).build();
    let cancel = CancelToken::new();
    let mut events = executor.events();
    let mut display = Display::new(Verbosity::Brief);
    let (result, shown) = futures_util::future::join(
        execute(&executor, &call, &cancel),
        show_until_ended(&mut display, &mut events, &mut questions),
    )
    .await;
    // The progress bar goes before the result is printed.
    drop(display);
    shown?;

    if let Some(error) = result.error() {
        console::error(error.message());
        if let Some(source) = error.source()
            && source.to_string() != error.message()
        {
            console::note(&[(DIM, &format!("caused by: {source}\n"))]);
        }
        return Err(if cancel.is_cancelled() { EarlyExit::Interrupted } else { EarlyExit::AlreadyReported });
    }
    for attachment in result.attachments() {
        console::note(&[(DIM, &format!("{attachment:?}\n"))]);
    }
    console::out_line(result.text())
}

/// Runs the call. Ctrl-C cancels it, and it then still gives a result.
async fn execute(executor: &Executor, call: &ToolCall, cancel: &CancelToken) -> ToolResult {
    let mut caller = Caller::new(CallerKind::Foreground);
    caller.scope = Scope::new().cancel_on(cancel.clone());
    let mut running = pin!(executor.settle(call, &caller));
    let outcome = match race_interruption_first(&mut running, console::interrupt()).await {
        Raced::Finished(outcome) => outcome,
        Raced::Interrupted(()) => {
            cancel.cancel();
            running.await
        }
    };
    outcome.into_result(call)
}

async fn show_until_ended(display: &mut Display, events: &mut Events, questions: &mut Questions) -> CommandResult {
    loop {
        tokio::select! {
            biased;
            event = events.next() => match event {
                Some(event) if event.origin().parent.is_some() => display.show_call(&event)?,
                Some(CallEvent::Started { call, .. }) => display.start_bar(&call),
                Some(CallEvent::Ended { .. }) | None => return Ok(()),
                Some(event) => display.show_call(&event)?,
            },
            question = questions.next() => match question {
                Some(question) => questions.ask(question, display).await?,
                None => return Ok(()),
            },
        }
    }
}
