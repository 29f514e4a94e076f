//! Entering a call in the table of running calls, unless it is a duplicate that may not run, or one too many.

use std::sync::Arc;

use super::jobs::{Job, Table};
use super::templates::{Occasion, TemplateValues};
use super::{CallerKind, Executor};
use crate::call::{ErrorKind, ToolCall, ToolError};
use crate::json::clip;
use crate::text::counted;
use crate::tool::{Checked, DuplicateBy, OnDuplicate, Tool};

/// Keeps a job in its tables. The supervisor and the tool each hold it, so it lasts for as long as either does.
pub(super) struct Registration(pub(super) Arc<Job>);

impl Drop for Registration {
    fn drop(&mut self) {
        for table in self.0.tables() {
            table.update(|contents| contents.running.remove(&self.0.number));
        }
    }
}

/// What keeps a call from starting.
enum Obstacle {
    Duplicate(Arc<Job>),
    FullBackground,
}

pub(super) fn key(tool: &Tool, call: &ToolCall) -> Option<String> {
    if tool.duplicate_key() == DuplicateBy::Arguments && tool.duplicate_policy() != OnDuplicate::Allow {
        Some(call.canonical_arguments())
    } else {
        None
    }
}

impl Executor {
    /// Checks and enters under one lock. Gives the registration, and the calls that this one replaces.
    pub(super) fn register(
        &self,
        job: &Arc<Job>,
        owner: &Table,
        checked: &Checked,
        caller: CallerKind,
    ) -> Result<(Arc<Registration>, Vec<Arc<Job>>), ToolError> {
        let policy = match job.tool.duplicate_policy() {
            OnDuplicate::Confirm if checked.confirms_duplicate => OnDuplicate::Allow,
            policy => policy,
        };
        let most = self.config.max_background_calls;
        let entered = owner.update(|contents| {
            let replaced = duplicates_to_replace(job, contents.running.values(), policy)?;
            if replaced.is_empty() && contents.in_background.get(job.tool.name()).is_some_and(|count| *count >= most) {
                return Err(Obstacle::FullBackground);
            }
            contents.running.insert(job.number, job.clone());
            Ok(replaced)
        });
        let replaced = entered.map_err(|obstacle| match obstacle {
            Obstacle::Duplicate(running) => self.refusal(job, &running, caller),
            Obstacle::FullBackground => full_background(&job.tool, most),
        })?;
        if !job.origin.ptr_eq(&job.owner) {
            self.jobs.table().update(|contents| contents.running.insert(job.number, job.clone()));
        }
        for duplicate in &replaced {
            duplicate.context.stop(ToolError::cancelled("a newer call replaced it"));
        }
        Ok((Arc::new(Registration(job.clone())), replaced))
    }

    fn refusal(&self, job: &Job, duplicate: &Job, caller: CallerKind) -> ToolError {
        let running = duplicate.context.call();
        let occasion = match job.tool.duplicate_policy() {
            OnDuplicate::Confirm => Occasion::DuplicateUnconfirmed,
            _ => Occasion::DuplicateRejected,
        };
        // Another conversation's arguments are not this model's to read.
        let is_own = !caller.shares_jobs() && duplicate.origin.ptr_eq(&job.origin);
        let arguments = if is_own { clip(running.arguments(), 200) } else { "other arguments".into() };
        let values = TemplateValues { name: job.tool.name(), id: running.id(), message: &arguments };
        ToolError::new(ErrorKind::Denied, self.templates.render(occasion, Some(&job.tool), &values))
    }
}

fn full_background(tool: &Tool, most: usize) -> ToolError {
    let limit = counted(most, "call");
    let message = format!("tool \"{}\" is limited to {limit} in the background; wait for one to end", tool.name());
    ToolError::rate_limited(message, None).not_run()
}

fn duplicates_to_replace<'j>(
    job: &Job,
    running: impl Iterator<Item = &'j Arc<Job>>,
    policy: OnDuplicate,
) -> Result<Vec<Arc<Job>>, Obstacle> {
    let mut replaced = Vec::new();
    if policy == OnDuplicate::Allow {
        return Ok(replaced);
    }
    for other in running {
        if other.tool.name() != job.tool.name() || other.key != job.key || other.user != job.user {
            continue;
        }
        if policy != OnDuplicate::Replace || !other.tool.is_cancellable() {
            return Err(Obstacle::Duplicate(other.clone()));
        }
        replaced.push(other.clone());
    }
    Ok(replaced)
}
