//! One call of a server's tool.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use serde_json::Value;
use tokio::time::{Instant, sleep, timeout};

use super::content::from_mcp;
use super::options::ClientOptions;
use super::status::Session;
use super::wire::Failure;
use crate::call::{ErrorKind, ToolError, ToolOutput};
use crate::json::{Json, OwnedJson, object};
use crate::sync::{BoxFuture, back_off, lock};
use crate::tool::Context;

/// How often a call is repeated for a server that only asks for that.
const MAX_REPEATS: u32 = 10;

/// Makes a call with these arguments. It keeps the connection for as long as a tool holds it.
pub(super) type Caller =
    Arc<dyn Fn(RemoteTool, Value, Context) -> BoxFuture<'static, Result<ToolOutput, ToolError>> + Send + Sync>;

#[derive(Clone)]
pub(super) struct RemoteTool {
    /// The server's own.
    pub(super) name: Arc<str>,
    pub(super) has_output_schema: bool,
}

pub(super) struct Call<'c> {
    pub(super) options: &'c ClientOptions,
    pub(super) tool: RemoteTool,
    pub(super) arguments: Value,
    pub(super) context: Context,
}

impl Call<'_> {
    /// `next_session` waits for a session that is open.
    pub(super) async fn make<F>(&self, next_session: impl Fn() -> F) -> Result<ToolOutput, ToolError>
    where
        F: Future<Output = Result<Arc<Session>, ToolError>>,
    {
        let limit = self.options.call_timeout;
        let started = Instant::now();
        let time_left = || limit.saturating_sub(started.elapsed());
        let timed_out = |_| ToolError::new(ErrorKind::Timeout, format_args!("timed out after {limit:?}"));
        let mut has_met_an_ended_session = false;
        loop {
            let session = timeout(time_left(), next_session()).await.map_err(timed_out).flatten();
            let session = session.map_err(ToolError::not_run)?;
            match timeout(time_left(), self.in_session(&session)).await {
                Ok(Ok(outcome)) => return outcome,
                // The server has not seen the call, so the next session can take it.
                Ok(Err(Failure::SessionEnded(_))) if !has_met_an_ended_session => has_met_an_ended_session = true,
                Ok(Err(failure)) => return Err(self.error(failure)),
                Err(elapsed) => return Err(timed_out(elapsed).outcome_unknown()),
            }
        }
    }

    /// The tool's outcome, or why there is none.
    async fn in_session(&self, session: &Session) -> Result<Result<ToolOutput, ToolError>, Failure> {
        let Some(mirrors) = lock(&session.callable).get(&*self.tool.name).cloned() else {
            let gone = "the server no longer offers this tool, or it is withheld";
            return Ok(Err(ToolError::new(ErrorKind::NotFound, gone).not_run()));
        };
        let send = async |state: Option<OwnedJson>| {
            let mut params = object! {"name": &*self.tool.name, "arguments": Json::from_value(&self.arguments)};
            params.set_some("requestState", state);
            session.link.call(params, &mirrors, self.context.clone()).await
        };
        let mut result = send(None).await?;
        session.has_answered_a_call.store(true, Ordering::Relaxed);
        for repeat in 0..MAX_REPEATS {
            if !only_asks_for_a_repeat(&result) {
                break;
            }
            sleep(back_off(Duration::from_millis(20), Duration::from_secs(1), repeat)).await;
            result = match send(result.remove("requestState")).await {
                Ok(result) => result,
                Err(refusal @ Failure::Refused(_)) => return Err(refusal),
                // The server has had the call once, whatever became of the repeat.
                Err(failure) => return Err(Failure::Lost(failure.to_string())),
            };
        }
        Ok(self.outcome(result))
    }

    fn outcome(&self, result: OwnedJson) -> Result<ToolOutput, ToolError> {
        if only_asks_for_a_repeat(&result) {
            let message = format!("the server still asks for the call to be repeated after {MAX_REPEATS} times");
            return Err(ToolError::failed(message).outcome_unknown());
        }
        match result.text("resultType") {
            "input_required" => Err(ToolError::failed("the server asked for input, which this client cannot give")),
            "task" => {
                Err(ToolError::failed("the server started a task, which this client cannot follow").outcome_unknown())
            }
            _ => from_mcp(result, self.tool.has_output_schema),
        }
    }

    fn error(&self, failure: Failure) -> ToolError {
        match failure {
            Failure::Refused(message) => ToolError::failed(message),
            Failure::Unreadable(_) => {
                ToolError::new(ErrorKind::InvalidOutput, format_args!("the MCP server had the call, but {failure}"))
            }
            Failure::Unsent(_) | Failure::NoToken(_) | Failure::SessionEnded(_) => {
                self.options.error(failure).not_run()
            }
            Failure::Status { status, .. } if status.is_client_error() => self.options.error(failure).not_run(),
            Failure::Status { .. } | Failure::Lost(_) => self.options.error(failure).outcome_unknown(),
        }
    }
}

fn only_asks_for_a_repeat(result: &Json<'_>) -> bool {
    result.at("resultType").is("input_required") && result.at("inputRequests").entries().is_empty()
}
