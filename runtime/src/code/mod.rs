//! Code mode: the model writes JavaScript that calls tools, so that large results never enter its context.

mod description;
mod engine;
mod limits;
mod literals;
mod messages;
mod printed;
mod runner;
mod script;
mod threads;
mod typescript;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use limits::ScriptLimits;
use runner::Runner;

use crate::registry::Registry;
use crate::tool::Tool;
use crate::toolset::{Member, ToolSource, Toolset};

/// The tool `run_code`, whose scripts call the tools of a registry.
///
/// Those calls are [nested](crate::Context::call_tool): they pass the gates of the executor that runs the script, and
/// one that needs approval pauses the run. A script has no files, network, imports or clock.
///
/// ```
/// use toolwright::{Executor, Registry, ToolCall, code::CodeMode, tool};
///
/// /// List an order's prices, in cents.
/// #[tool(read_only)]
/// fn prices(order: u32) -> Vec<u32> { vec![order, 60] }
///
/// # tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
/// let inner = Registry::builder().with(prices_tool()).build().unwrap();
/// let executor = Executor::new(Registry::builder().with(CodeMode::new(inner)).build().unwrap());
/// let code = r#"{"code": "return Math.max(...await tools.prices({order: 7}));"}"#;
/// assert_eq!(executor.call(&ToolCall::new("run_code", code)).await.text(), "60");
/// # });
/// ```
#[derive(Clone)]
#[must_use]
pub struct CodeMode {
    tools: Registry,
    adjust: Arc<dyn Fn(Tool) -> Tool + Send + Sync>,
    limits: ScriptLimits,
}

impl CodeMode {
    /// Scripts for these tools. The model is shown their signatures, and finds [deferred](crate::Tool::deferred) ones
    /// by search.
    pub fn new(tools: Registry) -> Self {
        Self { tools, adjust: Arc::new(|tool| tool), limits: ScriptLimits::default() }
    }

    /// Changes the tool `run_code` itself, as with `|tool| tool.with_name("script").needs_approval()`.
    ///
    /// It is called again whenever the tool is described anew.
    pub fn adjust_tool(self, adjust: impl Fn(Tool) -> Tool + Send + Sync + 'static) -> Self {
        Self { adjust: Arc::new(adjust), ..self }
    }

    /// How long a script may run, not counting its waits for calls. 5 seconds by default.
    pub fn max_time(mut self, time: Duration) -> Self {
        self.limits.time = time;
        self
    }

    /// How much memory a script may take. 64 MiB by default, and at least 4 MiB. Its text may take a 256th of that.
    pub fn max_memory_bytes(mut self, bytes: usize) -> Self {
        self.limits.memory_bytes = bytes.max(4 << 20);
        self
    }

    /// How much stack a script may take. 1 MiB by default, and from 256 KiB to 8 MiB.
    pub fn max_stack_bytes(mut self, bytes: usize) -> Self {
        self.limits.stack_bytes = bytes.clamp(256 << 10, 8 << 20);
        self
    }

    /// How many calls a script may make. 1,000 by default. The executor's [limits](crate::NestingLimits) hold as well.
    pub fn max_calls(mut self, calls: usize) -> Self {
        self.limits.calls = calls;
        self
    }

    /// How much the model reads of what a script prints, and again of what it returns. 32 KiB by default.
    pub fn max_output_bytes(mut self, bytes: usize) -> Self {
        self.limits.output_bytes = bytes;
        self
    }

    /// How many threads its scripts may hold, one each. 64 by default; 0 counts as 1.
    ///
    /// Further scripts wait within their call's time-out. They are refused while eight, or all, of the threads are held
    /// by scripts that are past their time and could not be stopped.
    pub fn max_threads(mut self, threads: usize) -> Self {
        self.limits.threads = threads.max(1);
        self
    }

    /// The toolset. Its clones share their threads, so several registries or profiles can hold it.
    pub fn build(self) -> Toolset {
        // As hidden members, the tools are prepared with the registry, and it hears when they change.
        let builder = Toolset::builder(runner::NAME).with(self.tools.filter(|_| false));
        let runner = Arc::new(Runner::new(self.tools, self.limits));
        let undescribed = runner.tool();
        builder.with_derived(move || (self.adjust)(undescribed.clone().with_description(runner.description()))).build()
    }
}

impl ToolSource for CodeMode {
    fn into_member(self) -> Member {
        self.build().into_member()
    }
}

impl fmt::Debug for CodeMode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CodeMode").field("tools", &self.tools).finish_non_exhaustive()
    }
}
