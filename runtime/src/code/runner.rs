//! A call of `run_code`: running the script, and making the calls that it asks for.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;

use super::description;
use super::limits::ScriptLimits;
use super::messages::{ScriptState, Value};
use super::printed::Printed;
use super::script::Script;
use super::threads::Threads;
use crate::call::{ErrorKind, ToolError, ToolOutput, ToolResult, cut};
use crate::executor::{Executor, Nest};
use crate::json::{Json, MAX_DEPTH, clip, is_valid};
use crate::name::digest;
use crate::registry::Registry;
use crate::tool::{Context, Tool};

pub(super) const NAME: &str = "run_code";
const NO_OUTPUT: &str = "The script ended. Any calls that it made are done, and running it again would repeat them. \
                         It printed and returned nothing; a value comes back only by `return` or `console.log`.";
/// An error is cut like other output, but never to less than this.
const MIN_ERROR_BYTES: usize = 1_000;

#[derive(Deserialize, JsonSchema)]
struct Code {
    /// The body of an async JavaScript function.
    code: String,
}

pub(super) struct Runner {
    /// For its tools. Its settings count only in the direct call, where no executor runs the script.
    own: Executor,
    limits: ScriptLimits,
    threads: Threads,
}

impl Runner {
    pub(super) fn new(tools: Registry, limits: ScriptLimits) -> Self {
        Self { own: Executor::new(tools), limits, threads: Threads::new(limits.threads) }
    }

    pub(super) fn tool(self: &Arc<Self>) -> Tool {
        let runner = self.clone();
        let tool = Tool::from_fn(NAME, move |Code { code }, context| runner.clone().answer(code, context));
        tool.replayable().with_inner_tools(self.own.user_registry().clone())
    }

    /// Of the tools as they are now.
    pub(super) fn description(&self) -> String {
        description::of(&self.own.without_controls().catalog(), &self.limits)
    }

    async fn answer(self: Arc<Self>, code: String, context: Context) -> Result<ToolOutput, ToolError> {
        let printed = Printed::new(self.limits.output_bytes);
        let outcome = self.run(code, &context, &printed).await;
        let printed = printed.text();
        match outcome {
            Ok(returned) => Ok(self.output(returned, &printed)),
            Err(error) => {
                let mut message = clip(error.message(), self.limits.output_bytes.max(MIN_ERROR_BYTES)).into_owned();
                if !printed.is_empty() {
                    message += &format!("\nIt had printed:\n{printed}");
                }
                Err(error.with_message(message))
            }
        }
    }

    /// Each time that the script can go no further, all the calls that it has made run as one batch.
    ///
    /// It gets their results in the order of the calls, so that a replay sees just what the first run saw.
    async fn run(&self, code: String, context: &Context, printed: &Printed) -> Result<Option<Value>, ToolError> {
        if code.len() > self.limits.code_bytes() {
            let message = format!("the script is longer than {} bytes", self.limits.code_bytes());
            return Err(ToolError::new(ErrorKind::InvalidArguments, message));
        }
        // JavaScript would read it as template literals, and fail with an error that says nothing.
        if code.trim_start().starts_with("```") {
            return Err(ToolError::new(ErrorKind::InvalidArguments, "send the code alone, without a Markdown fence"));
        }
        let nest = Nest::of(context.scope());
        let executor = match nest {
            Some(nest) => nest.executor().with_tools_of(&self.own),
            None => self.own.fork(),
        };
        let place = self.threads.take_place().await?;
        let mut script = Script::start(code, seed(context), self.limits, printed.clone(), place).await?;
        let mut answers = Vec::new();
        loop {
            let calls = match script.run_on(answers).await? {
                ScriptState::Waits(calls) => calls,
                ScriptState::Returned(value) => return Ok(value),
                ScriptState::Failed(failure) => return Err(failure.into_error(&self.limits)),
            };
            let results = executor.run(calls).scope(context.scope().child(context.call())).await;
            if let Some(nest) = nest {
                nest.check_halt()?;
            }
            answers = results.iter().map(|result| self.value_of(result)).collect();
        }
    }

    fn value_of(&self, result: &ToolResult) -> Result<Value, ToolError> {
        if let Some(error) = result.error() {
            return Err(error.clone());
        }
        if !result.found_tools().is_empty() {
            let catalog = self.own.user_registry().catalog();
            let found = result.found_tools().iter().filter_map(|name| catalog.get(name));
            return Ok(Value::Text(description::declarations(found)));
        }
        Ok(match result.data() {
            Some(json) => Value::Json(json.to_owned()),
            None => Value::Text(result.full_text().to_owned()),
        })
    }

    /// What it printed, and then what it returned.
    fn output(&self, returned: Option<Value>, printed: &str) -> ToolOutput {
        let Some(returned) = returned else {
            return if printed.is_empty() { NO_OUTPUT.into() } else { printed.into() };
        };
        let (Value::Text(text) | Value::Json(text)) = &returned;
        let below_printed =
            |text: &str| if printed.is_empty() { text.to_owned() } else { format!("{printed}\n{text}") };
        if text.len() > self.limits.output_bytes {
            return below_printed(&cut(text, self.limits.output_bytes)).into();
        }
        // A script can redefine what its value is written with.
        let is_json = matches!(returned, Value::Json(_)) && is_valid(text, MAX_DEPTH);
        let mut output = ToolOutput::new(below_printed(text));
        if printed.is_empty() {
            output.json = is_json;
            return output;
        }
        output.with_data_text(if is_json { text.clone() } else { Json::from(text.as_str()).to_text() })
    }
}

/// The same in a replay, and in another process.
fn seed(context: &Context) -> u32 {
    let run = context.scope().run_id().unwrap_or_default();
    (digest(&format!("{run} {}", context.call().id())) >> 16) as u32
}
