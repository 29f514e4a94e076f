//! Asking an MCP client's user to approve a call.

use std::time::Duration;

use rmcp::RoleServer;
use rmcp::model::{
    CallToolRequestParams, ElicitRequest, ElicitRequestParams, ElicitationAction, ElicitationSchema, InputRequest,
    InputRequiredResult,
};
use rmcp::service::RequestContext;
use tokio::time::timeout;

use crate::call::ToolCall;
use crate::mcp::revision::Revision;
use crate::sync::{Raced, race};
use crate::text::escaped_line;

const QUESTION_KEY: &str = "approval";
const DECLINED: &str = "the user did not approve it";
const ANSWER_TIMEOUT: Duration = Duration::from_secs(30 * 60);

pub(super) enum Verdict {
    Approved,
    Denied(&'static str),
    /// The client is to repeat the call with the answer.
    AskFirst(Box<InputRequiredResult>),
}

/// Whether the client can show its user a form.
pub(super) fn can_ask(request: &RequestContext<RoleServer>) -> bool {
    let Some(capabilities) = request.client_capabilities() else { return false };
    let Some(modes) = capabilities.elicitation else { return false };
    // A client that names no mode supports forms.
    modes.form.is_some() || modes.url.is_none()
}

pub(super) async fn ask(
    call: &ToolCall,
    params: &CallToolRequestParams,
    revision: Revision,
    request: &RequestContext<RoleServer>,
) -> Verdict {
    let question = ElicitRequestParams::FormElicitationParams {
        meta: None,
        message: format!("Allow {} to run with {}?", params.name, escaped_line(call.arguments())),
        requested_schema: ElicitationSchema::new(Default::default()),
    };
    match revision {
        Revision::Stateful => ask_in_session(question, request).await,
        Revision::Stateless => ask_by_repeated_call(question, call, params),
    }
}

async fn ask_in_session(question: ElicitRequestParams, request: &RequestContext<RoleServer>) -> Verdict {
    let asking = async { request.peer.create_elicitation(question).await.ok() };
    let Raced::Finished(Ok(Some(answer))) = race(timeout(ANSWER_TIMEOUT, asking), request.ct.cancelled()).await else {
        return Verdict::Denied("the client did not answer the request for approval");
    };
    if answer.action == ElicitationAction::Accept { Verdict::Approved } else { Verdict::Denied(DECLINED) }
}

/// Reads the answer if this call brings one, and otherwise has the client call again with it.
fn ask_by_repeated_call(question: ElicitRequestParams, call: &ToolCall, params: &CallToolRequestParams) -> Verdict {
    // The state is only compared, never acted on: it shows that the answer is about the arguments that would run now.
    // So it needs no signature, and any replica can take the repeated call.
    let state = format!("{} {}", call.name(), call.arguments());
    if params.request_state.as_ref() == Some(&state)
        && let Some(answers) = &params.input_responses
        && let Some(answer) = answers.get(QUESTION_KEY)
    {
        return if answer["action"] == "accept" { Verdict::Approved } else { Verdict::Denied(DECLINED) };
    }
    let questions = [(QUESTION_KEY.to_owned(), InputRequest::Elicitation(ElicitRequest::new(question)))];
    Verdict::AskFirst(Box::new(InputRequiredResult::new(Some(questions.into()), Some(state))))
}
