//! An agent as a tool of another.

use std::any::TypeId;

use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::builder::AgentConfig;
use super::step_model::OVER_BUDGET;
use super::turn::Start;
use super::{Agent, Run, Stop, Turn};
use crate::call::{Scope, ToolError, ToolOutput, fresh_id};
use crate::executor::{Nest, WithoutHandler};
use crate::json::{MAX_DEPTH, is_valid};
use crate::model::Prompt;
use crate::tool::{Context, Tool};

#[derive(Deserialize, JsonSchema)]
struct Task {
    /// The task, with all that is needed to do it. The agent sees nothing else of this conversation.
    prompt: String,
}

/// What a sub-agent answers with.
#[derive(Clone, Copy)]
enum AnswerKind {
    Text,
    /// JSON of the type that this asks a turn for.
    Typed(fn(Turn<'static>) -> Turn<'static>),
}

impl Agent {
    /// A tool that takes `{"prompt": ".."}`, runs this agent on it, and gives its answer.
    ///
    /// The agent's calls are [nested](crate::Context::call_tool): they pass the caller's gates as well as its own, and
    /// wait in the caller's run. Its tokens count toward that run's budgets, and only that run's store is written.
    ///
    /// ```
    /// use toolwright::{Agent, Registry, model::Echo};
    ///
    /// let clerk = Agent::builder(Echo).instructions("You bill customers.").build()?;
    /// let tools = Registry::builder().with(clerk.as_tool("clerk", "Bills a customer.")).build()?;
    /// let run = Agent::builder(Echo).tools(tools).build()?
    ///     .run(r#"{"tool_calls": [{"name": "clerk", "arguments": {"prompt": "Billed."}}]}"#).blocking()?;
    /// assert_eq!(run.answer(), Some("Billed."));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[must_use]
    pub fn as_tool(&self, name: impl Into<String>, description: impl Into<String>) -> Tool {
        self.as_typed_tool::<Task, String>(name, description, |task| task.prompt.into())
    }

    /// Like [`as_tool`](Self::as_tool), for a tool whose arguments are the fields of `I`, and whose output is an `A`.
    ///
    /// `prompt` words the task. With `String` as `A`, the output is the agent's text.
    #[must_use]
    pub fn as_typed_tool<I, A>(
        &self,
        name: impl Into<String>,
        description: impl Into<String>,
        prompt: impl Fn(I) -> Prompt + Send + Sync + 'static,
    ) -> Tool
    where
        I: DeserializeOwned + JsonSchema + Send + 'static,
        A: DeserializeOwned + JsonSchema + Send + 'static,
    {
        // Whether a call may wait, and where it is recorded, is for the outermost run to say.
        let config = AgentConfig { recorder: None, without_handler: WithoutHandler::Deny, ..(*self.0).clone() };
        let agent = Self(config.into());
        let is_text = TypeId::of::<A>() == TypeId::of::<String>();
        let answer = if is_text { AnswerKind::Text } else { AnswerKind::Typed(Turn::expect_answer::<A>) };
        let inner_tools = agent.executor().user_registry().clone();
        let secrets = agent.executor().secrets(&Scope::new());
        let run = move |input, context| agent.clone().answer_call(prompt(input), answer, context);
        let tool = Tool::from_fn(name, run).with_description(description).replayable();
        let tool = tool.with_inner_tools(inner_tools).with_inner_secrets(secrets);
        if is_text { tool } else { tool.with_output_schema(schemars::schema_for!(A)) }
    }

    async fn answer_call(self, prompt: Prompt, answer: AnswerKind, context: Context) -> Result<ToolOutput, ToolError> {
        let nest = Nest::of(context.scope());
        let mut turn = match nest.and_then(|nest| nest.checkpoint()) {
            Some(saved) => self.resume(Run::from_json(&saved)?),
            None => {
                let id = context.scope().conversation_id().map_or_else(|| fresh_id("cv_"), str::to_owned);
                Turn::alone(self.conversation_with_id(id), Start::Prompt(prompt))
            }
        };
        if let AnswerKind::Typed(expect) = answer {
            turn = expect(turn);
        }
        let outcome = turn.scope(context.scope().child(context.call())).await;
        let is_over_budget = nest.is_some_and(|nest| nest.is_over_budget());
        let mut run = match outcome {
            Ok(run) => run,
            Err(_) if is_over_budget => return Err(no_answer(OVER_BUDGET)),
            // The error is passed on without its run, which holds the whole history.
            Err(error) => {
                let mut message = format!("the agent failed: {error}");
                self.executor().secrets(context.scope()).mask(&mut message);
                return Err(ToolError::failed(message));
            }
        };

        if let Some(nest) = nest
            && let Err(halt) = nest.check_halt()
        {
            run.make_started_calls_due();
            nest.save_checkpoint(run.to_json());
            return Err(halt);
        }
        match (run.answer(), run.stop()) {
            (Some(text), _) => {
                let mut output = ToolOutput::new(text);
                output.json = matches!(answer, AnswerKind::Typed(_)) && is_valid(text, MAX_DEPTH);
                Ok(output)
            }
            // The executor knows why, and puts a time-out in the place of this.
            (None, Some(Stop::Cancelled)) => Err(ToolError::cancelled("the agent was stopped before it had an answer")),
            _ if is_over_budget => Err(no_answer(OVER_BUDGET)),
            (None, Some(stop)) => Err(no_answer(&stop.to_string())),
            (None, None) => Err(no_answer("a call of its had to wait")),
        }
    }
}

fn no_answer(why: &str) -> ToolError {
    ToolError::failed(format_args!("the agent gave no answer: {why}"))
}
