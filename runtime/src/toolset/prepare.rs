//! A toolset's hook that runs once, before first use.

use std::error::Error;
use std::fmt;
use std::sync::Arc;

use super::hook::{Prepare, RunsOn};
use super::{Toolset, ToolsetBuilder};
use crate::call::{ErrorKind, ErrorText, Secrets, ToolError};
use crate::tool::Tool;

/// A toolbox or toolset could not be prepared. It is tried again on its next use.
#[derive(Clone, Debug)]
pub struct PrepareError {
    /// None when preparing all of them together took too long.
    toolset: Option<String>,
    error: ToolError,
}

impl PrepareError {
    pub(crate) fn new(toolset: &Toolset, error: ToolError) -> Self {
        Self { toolset: Some(toolset.name().to_owned()), error }
    }

    pub(crate) fn timed_out(error: ToolError) -> Self {
        Self { toolset: None, error }
    }

    pub(crate) fn masked(mut self, secrets: &Secrets) -> Self {
        secrets.mask_error(&mut self.error);
        self
    }

    /// The name of the toolbox or toolset; empty when an executor's time-out for all of them ran out.
    pub fn toolset(&self) -> &str {
        self.toolset.as_deref().unwrap_or_default()
    }

    /// What went wrong.
    pub fn error(&self) -> &ToolError {
        &self.error
    }

    /// What a model or an MCP client is told.
    pub(crate) fn message(&self, text: ErrorText) -> String {
        Self { toolset: self.toolset.clone(), error: text.apply(self.error.clone()) }.to_string()
    }

    pub(crate) fn into_tool_error(self, text: ErrorText) -> ToolError {
        ToolError::new(ErrorKind::Unavailable, self.message(text)).retryable(false).with_source(self)
    }
}

impl fmt::Display for PrepareError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.toolset {
            Some(toolset) => write!(f, "\"{toolset}\" could not be prepared: {}", self.error),
            None => write!(f, "preparing the tools {}", self.error),
        }
    }
}

impl Error for PrepareError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        self.error.source().map(|source| source as _)
    }
}

impl ToolsetBuilder {
    /// Sets a hook that runs once, before the tools are first offered or called. The tools that it returns are added.
    pub fn prepare<F>(mut self, hook: impl Fn() -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<Vec<Tool>, ToolError>> + Send + 'static,
    {
        self.0.prepare = Some(Prepare::new(Arc::new(move || Box::pin(hook())), RunsOn::Task));
        self
    }
}

impl Toolset {
    #[inline]
    pub(crate) fn is_prepared(&self) -> bool {
        self.0.prepare.as_ref().is_none_or(Prepare::is_done)
    }

    pub(crate) async fn prepare(&self) -> Result<(), PrepareError> {
        let Some(prepare) = &self.0.prepare else { return Ok(()) };
        // Weak, so that a hook that hangs does not keep its toolset.
        let toolset = self.downgrade();
        let add = move |tools| match toolset() {
            Some(toolset) => Ok(toolset.add_all(tools)?),
            None => Ok(()),
        };
        prepare.run(add).await.map_err(|error| PrepareError::new(self, error))
    }

    pub(crate) fn has_hook(&self) -> bool {
        self.0.prepare.is_some()
    }
}

impl Tool {
    /// The toolsets that must be prepared before this tool runs, outermost first.
    #[inline]
    pub(crate) fn unprepared(&self) -> impl Iterator<Item = &Toolset> {
        self.toolsets().rev().filter(|toolset| !toolset.is_prepared() && !self.is_canned())
    }
}
