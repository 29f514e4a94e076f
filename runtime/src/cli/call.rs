//! `call`.

use std::pin::pin;

use super::console::{self, DIM};
use super::display::{Display, asking};
use super::{Cli, Exit, Outcome, args, builtin};
use crate::call::{CancelToken, ToolCall};
use crate::executor::{CallEvent, Prior, Terms};
use crate::sync::unless;

pub(super) async fn run(cli: &Cli, mut args: args::Call) -> Outcome {
    let call = ToolCall::new(&args.name, console::or_standard_input(args.arguments)?);
    args.select.tools.extend(builtin::NAMES.contains(&call.name()).then_some(args.name));
    let (executor, mut questions) = asking(&cli.executor(&args.select).await?, false);
    let (executor, cancel) = (executor.max_output_bytes(usize::MAX).build(), CancelToken::new());
    let (mut events, mut display) = (executor.events(), Display::new(false));
    let terms = Terms { cancel: Some(cancel.clone()), can_release: false, ..Terms::PLAIN };
    let watch = async {
        loop {
            match unless(events.next(), questions.recv()).await {
                Ok(Some(CallEvent::Started { call })) => display.start_bar(&call),
                Ok(Some(CallEvent::Ended { .. }) | None) | Err(None) => return Ok::<_, Exit>(()),
                Ok(Some(event)) => display.show_call(&event)?,
                Err(Some(question)) => display.ask(question).await?,
            }
        }
    };
    let work = async {
        let mut work = pin!(executor.settle(&call, &Prior::None, &terms));
        if let Err(settled) = unless(console::interrupt(), &mut work).await {
            return settled;
        }
        cancel.cancel();
        work.await
    };
    let (settled, watched) = futures_util::future::join(work, watch).await;
    drop(display);
    watched?;
    let result = settled.into_result(&call);
    if let Some(error) = result.error() {
        console::error(error.message());
        error
            .source()
            .filter(|source| source.to_string() != error.message())
            .inspect(|source| console::note(&[(DIM, &format!("caused by: {source}\n"))]));
        return Err(if cancel.is_cancelled() { Exit::Interrupted } else { Exit::Failure(None) });
    }
    result.attachments().iter().for_each(|attachment| console::note(&[(DIM, &format!("{attachment:?}\n"))]));
    console::out_line(result.text())
}
