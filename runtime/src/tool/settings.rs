//! What a tool says about itself, and the methods that set it.

use std::sync::Arc;
use std::time::Duration;

use super::{Tool, ToolCall};
use crate::arguments::ArgumentRules;
use crate::schema::RawSchema;

/// What happens when a tool is called while an earlier call of it is still running.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum OnDuplicate {
    /// Both run.
    #[default]
    Allow,
    /// The new call is refused, and the model is told what is running.
    Reject,
    /// The running call is cancelled. If it is not cancellable, the new call is refused.
    Replace,
    /// The new call is refused until the model sets `confirm_duplicate`, which is added to the schema.
    Confirm,
}

/// What makes one call a duplicate of another.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum DuplicateBy {
    /// The same tool.
    #[default]
    Name,
    /// The same tool with equal arguments.
    Arguments,
}

#[derive(Clone, Default)]
pub(crate) enum Approval {
    #[default]
    Never,
    Always,
    /// The generated body holds the predicate.
    AskBody,
    If(Arc<dyn Fn(&ToolCall) -> bool + Send + Sync>),
}

impl PartialEq for Approval {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::If(left), Self::If(right)) => Arc::ptr_eq(left, right),
            _ => std::mem::discriminant(self) == std::mem::discriminant(other),
        }
    }
}

#[derive(Clone, Default, PartialEq)]
pub(crate) struct Settings {
    /// The name of the Rust function, which tells apart the tools of one macro expansion.
    pub(super) function: &'static str,
    pub(super) title: Option<String>,
    pub(super) description: Option<String>,
    pub(super) argument_docs: Vec<(String, String)>,
    pub(super) version: Option<String>,
    pub(crate) raw_schema: Option<RawSchema>,
    pub(super) output_schema: Option<RawSchema>,
    pub(super) rules: ArgumentRules,
    pub(super) read_only: bool,
    pub(super) concurrent: bool,
    pub(super) idempotent: bool,
    pub(super) destructive: bool,
    pub(super) cancellable: bool,
    pub(super) approval: Approval,
    pub(super) effects: Vec<String>,
    pub(super) tags: Vec<String>,
    pub(super) timeout: Option<Duration>,
    /// A sync function, which an executor keeps off its async threads.
    pub(crate) blocking: bool,
    /// Whether it takes its toolbox's lock, and if so whether exclusively.
    pub(crate) exclusive: Option<bool>,
    pub(crate) ends_run: bool,
    pub(crate) ignore_on_enter: bool,
    pub(crate) external: bool,
    pub(crate) on_duplicate: OnDuplicate,
    pub(crate) duplicate_by: DuplicateBy,
}

impl Tool {
    pub(super) fn set(mut self, change: impl FnOnce(&mut Settings)) -> Self {
        change(&mut Arc::make_mut(&mut Arc::make_mut(&mut self.0).definition).settings);
        self
    }

    /// Sets the name. Providers take up to 64 letters, digits, `_` and `-`, starting with a letter or `_`.
    #[must_use]
    pub fn with_name(mut self, name: impl Into<String>) -> Self {
        Arc::make_mut(&mut self.0).name = name.into();
        self
    }

    /// Sets a name for people.
    #[must_use]
    pub fn with_title(self, title: impl Into<String>) -> Self {
        self.set(|settings| settings.title = Some(title.into()))
    }

    /// Sets what the model is told about the tool.
    #[must_use]
    pub fn with_description(self, description: impl Into<String>) -> Self {
        self.set(|settings| settings.description = Some(description.into()).filter(|text| !text.is_empty()))
    }

    /// Sets the version.
    #[must_use]
    pub fn with_version(self, version: impl Into<String>) -> Self {
        self.set(|settings| settings.version = Some(version.into()))
    }

    /// Declares and checks the arguments by this schema rather than by a derived one.
    #[must_use]
    pub fn with_raw_schema(self, schema: impl Into<RawSchema>) -> Self {
        self.set(|settings| settings.raw_schema = Some(schema.into()))
    }

    /// Declares the output's schema. An output that breaks it becomes an `InvalidOutput` error.
    #[must_use]
    pub fn with_output_schema(self, schema: impl Into<RawSchema>) -> Self {
        self.set(|settings| settings.output_schema = Some(schema.into()))
    }

    /// Sets how the arguments are read, on top of any rules set before.
    #[must_use]
    pub fn with_argument_rules(mut self, rules: ArgumentRules) -> Self {
        let placed = Arc::make_mut(&mut self.0);
        placed.rules = rules.or(placed.rules);
        self.set(|settings| settings.rules = rules.or(settings.rules))
    }

    /// Adds to what the tool touches, such as `http` or `fs`.
    #[must_use]
    pub fn with_effects(self, effects: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.set(|settings| settings.effects.extend(effects.into_iter().map(Into::into)))
    }

    /// Adds labels for policies and views.
    #[must_use]
    pub fn with_tags(self, tags: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.set(|settings| settings.tags.extend(tags.into_iter().map(Into::into)))
    }

    /// Sets a time-out for the whole call, background work included. It replaces the executor's.
    #[must_use]
    pub fn with_timeout(self, timeout: Duration) -> Self {
        self.set(|settings| settings.timeout = Some(timeout))
    }

    /// Marks it as changing nothing, so that it may overlap with others and be retried.
    #[must_use]
    pub fn read_only(self) -> Self {
        self.set(|settings| settings.read_only = true)
    }

    /// Lets it overlap with others although it may write.
    #[must_use]
    pub fn concurrent(self) -> Self {
        self.set(|settings| settings.concurrent = true)
    }

    /// Marks it as safe to run twice, so that it may be retried.
    #[must_use]
    pub fn idempotent(self) -> Self {
        self.set(|settings| settings.idempotent = true)
    }

    /// Marks it as able to destroy data. Arguments without their closing brace are then refused.
    #[must_use]
    pub fn destructive(self) -> Self {
        self.set(|settings| settings.destructive = true)
    }

    /// Runs a sync tool on the async thread rather than the blocking pool. Use it only for one that is quick.
    #[must_use]
    pub fn inline(self) -> Self {
        self.set(|settings| settings.blocking = false)
    }

    /// Lets the model, a duplicate or `drain` cancel it while it runs.
    #[must_use]
    pub fn cancellable(self) -> Self {
        self.set(|settings| settings.cancellable = true)
    }

    /// Makes every call wait for approval.
    #[must_use]
    pub fn needs_approval(self) -> Self {
        self.set(|settings| settings.approval = Approval::Always)
    }

    /// Makes a call wait for approval when `predicate` holds for its mended and checked arguments.
    #[must_use]
    pub fn needs_approval_if(self, predicate: impl Fn(&ToolCall) -> bool + Send + Sync + 'static) -> Self {
        self.set(|settings| settings.approval = Approval::If(Arc::new(predicate)))
    }

    /// Ends an agent's run when it succeeds. Its result is then the answer.
    #[must_use]
    pub fn ends_run(self) -> Self {
        self.set(|settings| settings.ends_run = true)
    }

    /// Withholds it from an opening turn in which the model speaks first.
    #[must_use]
    pub fn ignore_on_enter(self) -> Self {
        self.set(|settings| settings.ignore_on_enter = true)
    }

    /// Marks its calls as answered elsewhere: an agent's run pauses until they are.
    #[must_use]
    pub fn external(self) -> Self {
        self.set(|settings| settings.external = true)
    }

    /// Sets what happens to a call while an earlier one is still running.
    #[must_use]
    pub fn on_duplicate(self, policy: OnDuplicate) -> Self {
        self.set(|settings| settings.on_duplicate = policy)
    }

    /// Sets what counts as a duplicate.
    #[must_use]
    pub fn duplicate_by(self, key: DuplicateBy) -> Self {
        self.set(|settings| settings.duplicate_by = key)
    }
}
