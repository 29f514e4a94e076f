//! A job that releases the turn, reports its progress, and is cancelled half way.

use std::time::Duration;

use toolwright::{CallEvent, Context, Executor, Registry, ToolCall, tool};

/// Export every page.
#[tool(cancellable, on_duplicate = reject)]
async fn export(pages: u64, context: &Context) -> String {
    context.update("The export has begun.");
    for page in 1..=pages {
        tokio::time::sleep(Duration::from_millis(100)).await;
        context.progress((page, pages));
    }
    format!("Exported {pages} pages.")
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let executor = Executor::new(Registry::builder().with(export_tool()).build()?);
    let mut events = executor.events();
    for id in ["first", "second"] {
        println!("{id}: {}", executor.call(&ToolCall::new("export", r#"{"pages": 10}"#).with_id(id)).await.text());
    }
    while let Some(event) = events.next().await {
        if let CallEvent::Progressed { progress, .. } = event {
            println!("page {} of {}", progress.done.unwrap_or(0), progress.total.unwrap_or(0));
            if progress.done == Some(5) {
                break;
            }
        }
    }
    // A model is offered this tool too.
    executor.call(&ToolCall::new("cancel_running_call", r#"{"id": "first"}"#)).await;
    for result in executor.jobs().drain().await {
        println!("{}: {}", result.call().id(), result.text());
    }
    Ok(())
}
