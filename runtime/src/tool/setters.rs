//! The methods that set a tool's attributes.

use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;

use super::threads::Threads;
use super::{Approval, Attributes, DuplicateBy, Icon, Limit, OnDuplicate, Tool};
use crate::arguments::ArgumentRules;
use crate::call::{ErrorText, ToolCall};
use crate::json::Json;
use crate::schema::{RawSchema, Refinement};

impl Tool {
    pub(crate) fn set(mut self, change: impl FnOnce(&mut Attributes)) -> Self {
        change(&mut self.definition_mut().attributes);
        self
    }

    /// Sets the name. Providers take up to 64 letters, digits, `_` and `-`, starting with a letter or `_`.
    #[must_use]
    pub fn with_name(mut self, name: impl Into<String>) -> Self {
        Arc::make_mut(&mut self.0).name = name.into();
        self
    }

    /// Sets the name that MCP clients see and call, which no prefix changes: up to 128 letters, digits, `_`, `-` and `.`.
    #[must_use]
    pub fn with_mcp_name(self, name: impl Into<String>) -> Self {
        self.set(|attributes| attributes.mcp_name = Some(name.into()))
    }

    /// Sets a name for people.
    #[must_use]
    pub fn with_title(self, title: impl Into<String>) -> Self {
        self.set(|attributes| attributes.title = Some(title.into()))
    }

    /// Sets what the model is told about the tool.
    #[must_use]
    pub fn with_description(self, description: impl Into<String>) -> Self {
        let description = description.into();
        self.set(|attributes| attributes.description = if description.is_empty() { None } else { Some(description) })
    }

    /// Sets the version.
    #[must_use]
    pub fn with_version(self, version: impl Into<String>) -> Self {
        self.set(|attributes| attributes.version = Some(version.into()))
    }

    /// Declares and checks the arguments by this schema rather than by a derived one.
    #[must_use]
    pub fn with_raw_schema(self, schema: impl Into<RawSchema>) -> Self {
        self.set(|attributes| attributes.raw_schema = Some(schema.into()))
    }

    /// Describes a parameter, in place of its doc comment. A path such as `filter.tables[].name` reaches a field.
    #[must_use]
    pub fn with_parameter_description(self, path: &str, description: impl Into<String>) -> Self {
        self.set(|attributes| attributes.refinements.push((path.into(), Refinement::Description(description.into()))))
    }

    /// Declares and enforces the only values that a parameter may have, or each item of a list.
    ///
    /// `path` is as for [`with_parameter_description`](Self::with_parameter_description). An unknown path, an empty
    /// list and a value that the parameter's type does not take are errors when the registry is built.
    ///
    /// ```
    /// use toolwright::tool;
    ///
    /// /// Count a table's rows.
    /// #[tool]
    /// fn count(table: &str) -> u64 { 0 }
    ///
    /// let tables = vec!["orders".to_owned(), "users".to_owned()];
    /// let tool = count_tool().with_choices("table", &tables);
    /// assert!(tool.schema().to_string().contains(r#""enum":["orders","users"]"#));
    /// ```
    #[must_use]
    pub fn with_choices(self, path: &str, values: impl IntoIterator<Item = impl Serialize>) -> Self {
        let values = values.into_iter().filter_map(|value| Json::from_serialize(&value)).collect();
        self.set(|attributes| attributes.refinements.push((path.into(), Refinement::Choices(values))))
    }

    /// Declares the output's schema. An output that breaks it becomes an `InvalidOutput` error.
    #[must_use]
    pub fn with_output_schema(self, schema: impl Into<RawSchema>) -> Self {
        self.set(|attributes| attributes.output_schema = Some(schema.into()))
    }

    /// Sets how the arguments are read, on top of any rules set before.
    #[must_use]
    pub fn with_argument_rules(mut self, rules: ArgumentRules) -> Self {
        let surroundings = &mut Arc::make_mut(&mut self.0).surroundings;
        surroundings.rules = rules.or(surroundings.rules);
        self.set(|attributes| attributes.rules = rules.or(attributes.rules))
    }

    /// Adds to what the tool touches, such as `http` or `fs`.
    #[must_use]
    pub fn with_effects(self, effects: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.set(|attributes| attributes.effects.extend(effects.into_iter().map(Into::into)))
    }

    /// Adds labels for policies and views.
    #[must_use]
    pub fn with_tags(self, tags: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.set(|attributes| attributes.tags.extend(tags.into_iter().map(Into::into)))
    }

    /// Sets a time-out for the whole call, background work included. It replaces the executor's.
    #[must_use]
    pub fn with_timeout(self, timeout: Duration) -> Self {
        self.set(|attributes| attributes.timeout = Some(timeout))
    }

    /// Adds caps on its concurrent calls, and rate limits. A call must pass them all.
    #[must_use]
    pub fn with_limits(self, limits: impl IntoIterator<Item = Limit>) -> Self {
        self.set(|attributes| {
            attributes.limits.extend(limits);
            attributes.limits.sort_by_key(Limit::rank);
        })
    }

    /// Caps its calls in one [`Run`](crate::Run). The model is told when it is past that, and the call does not run.
    #[must_use]
    pub fn with_max_calls_per_run(self, calls: usize) -> Self {
        self.set(|attributes| attributes.max_calls_per_run = Some(calls))
    }

    /// The most threads of the blocking pool that a sync tool's calls hold, hung ones too. 64 by default; 0 counts as 1.
    ///
    /// Further calls wait within their time-out. The tool's clones share the threads.
    #[must_use]
    pub fn with_max_threads(mut self, threads: usize) -> Self {
        self.definition_mut().threads = Threads::new(threads);
        self
    }

    /// Marks it as changing nothing, so that it may overlap with others and be retried.
    #[must_use]
    pub fn read_only(self) -> Self {
        self.set(|attributes| attributes.read_only = true)
    }

    /// Lets it overlap with others although it may write.
    #[must_use]
    pub fn concurrent(self) -> Self {
        self.set(|attributes| attributes.concurrent = true)
    }

    /// Marks it as safe to run twice, so that it may be retried.
    #[must_use]
    pub fn idempotent(self) -> Self {
        self.set(|attributes| attributes.idempotent = true)
    }

    /// Marks it as able to destroy data. Arguments without their closing brace are then refused, and so are any for
    /// a tool without parameters.
    #[must_use]
    pub fn destructive(self) -> Self {
        self.set(|attributes| attributes.destructive = Some(true))
    }

    /// Tells MCP clients that it only adds, where they would assume that it may destroy. It is `destructive = false`.
    #[must_use]
    pub fn non_destructive(self) -> Self {
        self.set(|attributes| attributes.destructive = Some(false))
    }

    /// Tells MCP clients whether it deals with an open world, as a web search does and a notebook does not.
    #[must_use]
    pub fn open_world(self, is_open: bool) -> Self {
        self.set(|attributes| attributes.open_world = Some(is_open))
    }

    /// Adds pictures for MCP clients.
    #[must_use]
    pub fn with_icons(self, icons: impl IntoIterator<Item = impl Into<Icon>>) -> Self {
        self.set(|attributes| attributes.icons.extend(icons.into_iter().map(Into::into)))
    }

    /// Sets the `_meta` that MCP clients get. Anything but a JSON object is an error when the registry is built.
    #[must_use]
    pub fn with_meta(self, meta: impl Serialize) -> Self {
        let meta = serde_json::to_value(meta).unwrap_or_default();
        self.set(|attributes| attributes.meta = Some(Json::from_value(&meta)))
    }

    /// Sets what the model reads of an error that was not written for it.
    #[must_use]
    pub fn with_error_text(self, text: ErrorText) -> Self {
        self.set(|attributes| attributes.error_text = Some(text))
    }

    /// Runs a sync tool on the async thread rather than the blocking pool. Use it only for one that is quick.
    #[must_use]
    pub fn inline(self) -> Self {
        self.set(|attributes| attributes.blocking = false)
    }

    /// Lets the model, a duplicate or `drain` cancel it while it runs.
    #[must_use]
    pub fn cancellable(self) -> Self {
        self.set(|attributes| attributes.cancellable = true)
    }

    /// Makes every call wait for approval.
    #[must_use]
    pub fn needs_approval(self) -> Self {
        self.set(|attributes| attributes.approval = Approval::Always)
    }

    /// Makes a call wait for approval when `predicate` holds for its mended and checked arguments.
    #[must_use]
    pub fn needs_approval_if(self, predicate: impl Fn(&ToolCall) -> bool + Send + Sync + 'static) -> Self {
        self.set(|attributes| attributes.approval = Approval::If(Arc::new(predicate)))
    }

    /// Ends an agent's run when it succeeds. Its result is then the answer.
    #[must_use]
    pub fn ends_run(self) -> Self {
        self.set(|attributes| attributes.ends_run = true)
    }

    /// Withholds it from an opening turn in which the model speaks first.
    #[must_use]
    pub fn ignore_on_enter(self) -> Self {
        self.set(|attributes| attributes.ignore_on_enter = true)
    }

    /// Marks its calls as answered elsewhere: an agent's run pauses until they are.
    #[must_use]
    pub fn external(self) -> Self {
        self.set(|attributes| attributes.external = true)
    }

    /// Keeps it out of an agent's requests until the model has found it with a search tool, which is then added.
    ///
    /// It is no gate: an executor, a script and an MCP client can call it as before. A hosted tool cannot be deferred.
    #[must_use]
    pub fn deferred(self) -> Self {
        self.set(|attributes| attributes.deferred = true)
    }

    /// Lets the [calls that it makes](crate::Context::call_tool) pause an agent's run.
    ///
    /// On resuming, the tool starts again, and each call that has finished gives its recorded result. So it must have
    /// no effect but through those calls, and make the same calls in the same order each time.
    #[must_use]
    pub fn replayable(self) -> Self {
        self.set(|attributes| attributes.replayable = true)
    }

    /// Sets what happens to a call while an earlier one is still running.
    #[must_use]
    pub fn on_duplicate(self, policy: OnDuplicate) -> Self {
        self.set(|attributes| attributes.on_duplicate = policy)
    }

    /// Sets what counts as a duplicate.
    #[must_use]
    pub fn duplicate_by(self, key: DuplicateBy) -> Self {
        self.set(|attributes| attributes.duplicate_by = key)
    }
}
