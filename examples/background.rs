//! A tool answers early and goes on in the background. It reports its progress, and is cancelled half way.
//!
//! Run `cargo run --example background`.

use std::time::Duration;

use toolwright::{CallEvent, Context, Executor, Progress, Registry, ToolCall, tool};

/// Export every page.
#[tool(cancellable, on_duplicate = reject)]
async fn export(pages: u64, context: &Context) -> String {
    // The first update answers the call, so a model need not wait for the rest.
    context.update("The export has begun.");
    for page in 1..=pages {
        tokio::time::sleep(Duration::from_millis(100)).await;
        context.progress(Progress::new(page, pages));
    }
    format!("Exported {pages} pages.")
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let registry = Registry::builder().with(export_tool()).build()?;
    let executor = Executor::new(registry);
    let mut events = executor.events();

    // The second call is rejected as a duplicate, because the first is still running.
    for id in ["first", "second"] {
        let call = ToolCall::new("export", r#"{"pages": 10}"#).with_id(id);
        let result = executor.call(&call).await;
        println!("{id}: {}", result.text());
    }

    while let Some(event) = events.next().await {
        if let CallEvent::Progressed { progress, .. } = event {
            let done = progress.done.unwrap_or(0);
            let total = progress.total.unwrap_or(0);
            println!("page {done} of {total}");
            if done == 5 {
                break;
            }
        }
    }

    // This tool is there because `export` is cancellable. A model is offered it too.
    let cancel = ToolCall::new("cancel_running_call", r#"{"id": "first"}"#);
    executor.call(&cancel).await;

    // How a background call ended comes as a further result, under an id of its own.
    for result in executor.jobs().drain().await {
        println!("{}: {}", result.call().id(), result.text());
    }
    Ok(())
}
