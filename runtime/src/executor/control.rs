//! The tools with which a model lists and cancels its running calls.

use std::sync::{Arc, LazyLock, OnceLock, Weak};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::jobs::{self, Job, Table};
use crate::call::ToolError;
use crate::registry::Registry;
use crate::tool::{Context, Tool};

/// The table of the conversation that a call belongs to.
pub(super) struct Home(pub(super) Weak<Table>);

/// An executor's tools, and the views of them that are made on first use.
pub(super) struct Tools {
    given: Variant,
    with_controls: OnceLock<Variant>,
}

struct Variant {
    all: Registry,
    without_hosted: OnceLock<Registry>,
}

impl From<Registry> for Variant {
    fn from(all: Registry) -> Self {
        Self { all, without_hosted: OnceLock::new() }
    }
}

impl Tools {
    pub(super) fn new(given: Registry) -> Self {
        Self { given: given.into(), with_controls: OnceLock::new() }
    }

    #[inline]
    pub(super) fn given(&self) -> &Registry {
        &self.given.all
    }

    #[inline]
    pub(super) fn all(&self) -> &Registry {
        &self.current().all
    }

    /// All but the hosted tools that `is_withheld` names, which must be the same on every call.
    pub(super) fn without_hosted(&self, is_withheld: impl Fn(&Tool) -> bool + Send + Sync + 'static) -> &Registry {
        let Variant { all, without_hosted } = self.current();
        if !all.with_catalog(|catalog| catalog.has_hosted) {
            return all;
        }
        without_hosted.get_or_init(|| all.filter(move |tool| !is_withheld(tool)))
    }

    #[inline]
    fn current(&self) -> &Variant {
        if !self.given().with_catalog(|catalog| catalog.has_cancellable) {
            return &self.given;
        }
        self.with_controls.get_or_init(|| with_controls(self.given()).into())
    }
}

fn with_controls(given: &Registry) -> Registry {
    // A tool of the user's with one of these names takes its place.
    let controls = CONTROLS.iter().filter(|tool| !given.contains(tool.name())).cloned();
    Registry::builder().with(given.clone()).with_all(controls).build().unwrap_or_else(|_| given.clone())
}

static CONTROLS: LazyLock<[Tool; 2]> = LazyLock::new(|| {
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
    let table = context.scope().state().and_then(|Home(table)| table.upgrade());
    table.ok_or_else(|| ToolError::failed("no executor is running this call"))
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
