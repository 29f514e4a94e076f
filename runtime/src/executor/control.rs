//! The tools with which a model lists and cancels its running calls.

use std::sync::{Arc, LazyLock, Weak};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::jobs::{self, Job, Table};
use crate::call::ToolError;
use crate::tool::{Context, Tool};

/// The table of the conversation that a call belongs to. None for a nested call.
pub(super) struct Home(pub(super) Option<Weak<Table>>);

pub(super) static CONTROLS: LazyLock<[Tool; 2]> = LazyLock::new(|| {
    let list = Tool::from_fn("list_running_calls", list)
        .with_description("List the calls that are still running in the background.");
    let cancel = Tool::from_fn("cancel_running_call", cancel)
        .with_description("Cancel a call that is running in the background.");
    [list.read_only(), cancel.concurrent()]
});

#[derive(Deserialize, JsonSchema)]
struct Target {
    /// The id of the running call.
    id: String,
}

#[derive(Serialize)]
struct Listed {
    id: String,
    name: String,
    arguments: String,
    cancellable: bool,
}

fn home(context: &Context) -> Result<Arc<Table>, ToolError> {
    let table = match context.scope().state() {
        Some(Home(Some(table))) => table.upgrade(),
        Some(Home(None)) => Some(Arc::default()),
        None => None,
    };
    table.ok_or_else(no_executor)
}

/// For an executor's own tool that is called without one.
pub(super) fn no_executor() -> ToolError {
    ToolError::failed("no executor is running this call")
}

async fn list((): (), context: Context) -> Result<Vec<Listed>, ToolError> {
    let listed = |job: &Job| Listed {
        id: job.context.call().id().to_owned(),
        name: job.context.call().name().to_owned(),
        arguments: crate::json::clip(job.context.call().arguments(), 200).into_owned(),
        cancellable: job.tool.is_cancellable(),
    };
    let others = jobs::live_jobs(&*home(&context)?).into_iter().filter(|job| !CONTROLS.contains(&job.tool));
    Ok(others.map(|job| listed(&job)).collect())
}

async fn cancel(target: Target, context: Context) -> Result<&'static str, ToolError> {
    jobs::cancel(&*home(&context)?, &target.id, "the model cancelled it")?;
    Ok("The call was told to stop; its final result will follow.")
}
