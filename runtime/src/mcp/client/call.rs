//! One call of a server's tool.

use std::sync::Arc;
use std::time::Duration;

use serde_json::Value;
use tokio::time::{Instant, sleep, timeout};

use super::content::from_mcp;
use super::options::ClientOptions;
use super::status::{Session, Usefulness};
use super::wire::{Failure, Mirror};
use crate::call::{ErrorKind, ToolError, ToolOutput};
use crate::json::{Json, OwnedJson, object};
use crate::sync::{BoxFuture, back_off};
use crate::tool::Context;

/// How often a call is repeated for a server that only asks for that.
const MAX_REPEATS: u32 = 10;
/// The statuses that come before a call runs. A gateway may give any other after it has.
const REFUSALS: &[u16] = &[400, 401, 403, 405, 406, 413, 415, 429];

/// Makes a call with these arguments. It keeps the connection for as long as a tool holds it.
pub(super) type MakeCall =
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
        let timed_out = || ToolError::new(ErrorKind::Timeout, format_args!("timed out after {limit:?}"));
        let mut has_met_an_ended_session = false;
        loop {
            let getting_ready = async { self.ready(next_session().await?).await };
            let (session, mirrors) = match timeout(time_left(), getting_ready).await {
                Ok(Ok(ready)) => ready,
                Ok(Err(error)) => return Err(error.not_run()),
                Err(_) => return Err(timed_out().not_run()),
            };
            let Ok(answer) = timeout(time_left(), self.send(&session, &mirrors)).await else {
                return Err(timed_out().outcome_unknown());
            };
            match answer {
                Ok(result) => return self.outcome(result),
                // The server has not seen the call, so the next session can take it.
                Err(Failure::SessionEnded(_)) if !has_met_an_ended_session => has_met_an_ended_session = true,
                Err(failure) => {
                    // A server that is down may come back as another.
                    if matches!(failure, Failure::Unsent(_)) || failure.suggests_another_revision() {
                        session.link.inbox.doubt_the_list();
                    }
                    return Err(self.error(failure));
                }
            }
        }
    }

    /// Checks that the session still has the tool, and gives the arguments that its calls repeat in headers.
    async fn ready(&self, session: Arc<Session>) -> Result<(Arc<Session>, Vec<Mirror>), ToolError> {
        // A pinned tool may be the one that has changed.
        if self.options.pin.is_some() {
            session.catch_up().await?;
        }
        match session.list.read(|list| list.callable.get(&*self.tool.name).cloned()) {
            Some(mirrors) => Ok((session, mirrors)),
            None => {
                Err(ToolError::new(ErrorKind::NotFound, "the server no longer offers this tool, or it is withheld"))
            }
        }
    }

    async fn send(&self, session: &Session, mirrors: &[Mirror]) -> Result<OwnedJson, Failure> {
        let send_with = async |state: Option<OwnedJson>| {
            let mut params = object! {"name": &*self.tool.name, "arguments": Json::from_value(&self.arguments)};
            params.set_some("requestState", state);
            session.link.call(params, mirrors, self.context.clone()).await
        };
        session.note(Usefulness::WasCalled);
        let answer = send_with(None).await;
        if matches!(answer, Ok(_) | Err(Failure::Refused { .. })) {
            session.note(Usefulness::AnsweredACall);
        }
        let mut result = answer?;
        for repeat in 0..MAX_REPEATS {
            if !only_asks_for_a_repeat(&result) {
                break;
            }
            sleep(back_off(Duration::from_millis(20), Duration::from_secs(1), repeat)).await;
            result = match send_with(result.remove("requestState")).await {
                Ok(result) => result,
                Err(refusal @ Failure::Refused { .. }) => return Err(refusal),
                // The server has had the call once, whatever became of the repeat.
                Err(failure) => return Err(Failure::Lost(failure.to_string())),
            };
        }
        Ok(result)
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
            _ => from_mcp(result, self.tool.has_output_schema).map_err(|mut error| {
                self.options.secrets().mask_error(&mut error);
                error
            }),
        }
    }

    fn error(&self, failure: Failure) -> ToolError {
        match failure {
            Failure::Refused { message, .. } => ToolError::failed(self.options.quote(&message)),
            Failure::Unreadable(_) => {
                ToolError::new(ErrorKind::InvalidOutput, format_args!("the MCP server had the call, but {failure}"))
            }
            Failure::Unsent(_) | Failure::NoToken(_) | Failure::SessionEnded(_) => {
                self.options.error(failure).not_run()
            }
            _ if failure.has_status(REFUSALS) => self.options.error(failure).not_run(),
            Failure::Status { .. } | Failure::Lost(_) => self.options.error(failure).outcome_unknown(),
        }
    }
}

fn only_asks_for_a_repeat(result: &Json<'_>) -> bool {
    result.at("resultType").is("input_required") && result.at("inputRequests").entries().is_empty()
}
