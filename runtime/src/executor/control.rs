//! The tools with which a model lists and cancels its running calls.

use std::sync::{LazyLock, OnceLock, Weak};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::jobs::{self, Job, Table};
use crate::call::ToolError;
use crate::registry::Registry;
use crate::tool::{Context, State, Tool};

/// The table of the conversation that a call belongs to.
pub(super) struct Home(pub(super) Weak<Table>);

pub(super) struct Tools {
    pub(super) given: Registry,
    with_controls: OnceLock<Registry>,
}

impl Tools {
    pub(super) fn new(given: Registry) -> Self {
        Self { given, with_controls: OnceLock::new() }
    }

    #[inline]
    pub(super) fn offered(&self) -> &Registry {
        if !self.given.has_cancellable() {
            return &self.given;
        }
        self.with_controls.get_or_init(|| {
            // A tool of the user's with one of these names takes its place.
            let controls = CONTROLS.iter().filter(|tool| !self.given.contains(tool.name())).cloned();
            Registry::builder()
                .with(self.given.clone())
                .with_all(controls)
                .build()
                .unwrap_or_else(|_| self.given.clone())
        })
    }
}

static CONTROLS: LazyLock<[Tool; 2]> = LazyLock::new(|| {
    let list = Tool::from_fn("list_running_calls", list)
        .with_description("List the calls that are still running in the background.");
    let cancel = Tool::from_fn("cancel_running_call", cancel)
        .with_description("Cancel a call that is running in the background.");
    [list.read_only(), cancel.concurrent()]
});

#[derive(Deserialize, JsonSchema)]
struct Nothing {}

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

fn home(context: &Context) -> Result<std::sync::Arc<Table>, ToolError> {
    context
        .get::<State<Home>>()
        .ok()
        .and_then(|home| home.0.upgrade())
        .ok_or_else(|| ToolError::failed("no executor is running this call"))
}

async fn list(_: Nothing, context: Context) -> Result<Vec<Listed>, ToolError> {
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
