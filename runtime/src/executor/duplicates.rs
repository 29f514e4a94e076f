//! Entering a call in the table of running calls, unless it is a duplicate that may not run.

use std::sync::Arc;

use super::Executor;
use super::jobs::{Job, Table};
use super::templates::{Occasion, TemplateValues};
use crate::call::{ErrorKind, ToolCall, ToolError};
use crate::json::{Json, clip};
use crate::tool::{DuplicateBy, OnDuplicate, Tool};

/// Keeps a job in its tables. The supervisor and the tool each hold it, so it lasts for as long as either does.
pub(super) struct Ticket(pub(super) Arc<Job>);

impl Drop for Ticket {
    fn drop(&mut self) {
        for table in self.0.tables() {
            table.update(|contents| contents.running.retain(|job| !Arc::ptr_eq(job, &self.0)));
        }
    }
}

pub(super) fn key(tool: &Tool, call: &ToolCall) -> Option<String> {
    let is_needed = tool.attributes().duplicate_by == DuplicateBy::Arguments
        && tool.attributes().on_duplicate != OnDuplicate::Allow;
    is_needed.then(|| Json::parse(call.arguments()).unwrap_or_default().canonical())
}

impl Executor {
    /// Checks and enters under one lock. Gives the ticket, and the calls that this one replaces.
    pub(super) fn enter(
        &self,
        job: &Arc<Job>,
        owner: &Table,
        confirmed: bool,
        is_shared: bool,
    ) -> Result<(Arc<Ticket>, Vec<Arc<Job>>), ToolError> {
        let tool = &job.tool;
        let policy = tool.attributes().on_duplicate;
        let is_twin = |other: &&Arc<Job>| other.tool.name() == tool.name() && other.key == job.key;
        let entered = owner.update(|contents| {
            let is_allowed = policy == OnDuplicate::Allow || (policy == OnDuplicate::Confirm && confirmed);
            let twins: Vec<_> =
                if is_allowed { Vec::new() } else { contents.running.iter().filter(is_twin).cloned().collect() };
            let can_replace = |twin: &Arc<Job>| policy == OnDuplicate::Replace && twin.tool.is_cancellable();
            if let Some(twin) = twins.iter().find(|twin| !can_replace(twin)) {
                return Err(twin.clone());
            }
            contents.running.push(job.clone());
            Ok(twins)
        });
        let replaced = entered.map_err(|twin| self.refusal(job, &twin, is_shared))?;
        if !job.origin.ptr_eq(&job.owner) {
            self.jobs.table().update(|contents| contents.running.push(job.clone()));
        }
        replaced.iter().for_each(|twin| twin.context.stop(ToolError::cancelled("a newer call replaced it")));
        Ok((Arc::new(Ticket(job.clone())), replaced))
    }

    fn refusal(&self, job: &Job, twin: &Job, is_shared: bool) -> ToolError {
        let (tool, running) = (&job.tool, twin.context.call());
        let policy = tool.attributes().on_duplicate;
        let occasion =
            if policy == OnDuplicate::Confirm { Occasion::DuplicateUnconfirmed } else { Occasion::DuplicateRejected };
        // Another conversation's arguments are not this model's to read.
        let arguments = if !is_shared && twin.origin.ptr_eq(&job.origin) {
            clip(running.arguments(), 200)
        } else {
            "other arguments".into()
        };
        let values = TemplateValues { name: tool.name(), id: running.id(), message: &arguments };
        ToolError::new(ErrorKind::Denied, self.templates.render(occasion, Some(tool), &values))
    }
}
