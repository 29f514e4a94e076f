//! Asking an MCP client's user to approve a call.

use std::time::Duration;

use rmcp::model::{
    CallToolRequestParams, ElicitRequest, ElicitRequestParams, ElicitationAction, ElicitationSchema, InputRequest,
    InputRequiredResult,
};

use super::revision::{Request, is_stateless};
use crate::call::ToolCall;
use crate::sync::unless;
use crate::text::escaped_line;

const KEY: &str = "approval";
const DECLINED: &str = "the user did not approve it";
const PATIENCE: Duration = Duration::from_secs(30 * 60);

pub(super) enum Verdict {
    Approved,
    Denied(&'static str),
    /// The client is to repeat the call with the answer.
    AskFirst(Box<InputRequiredResult>),
}

pub(super) fn can_ask(request: &Request) -> bool {
    let elicitation = request.client_capabilities().and_then(|capabilities| capabilities.elicitation);
    elicitation.is_some_and(|modes| modes.form.is_some() || modes.url.is_none())
}

pub(super) async fn ask(call: &ToolCall, params: &CallToolRequestParams, request: &Request) -> Verdict {
    let message = format!("Allow {} to run with {}?", call.name(), escaped_line(call.arguments()));
    let question = ElicitRequestParams::FormElicitationParams {
        meta: None,
        message,
        requested_schema: ElicitationSchema::new(Default::default()),
    };
    if !is_stateless(request) {
        let answer = tokio::time::timeout(PATIENCE, request.peer.create_elicitation(question));
        return match unless(answer, request.ct.cancelled()).await {
            Ok(Ok(Ok(answer))) if answer.action == ElicitationAction::Accept => Verdict::Approved,
            Ok(Ok(Ok(_))) => Verdict::Denied(DECLINED),
            _ => Verdict::Denied("the client did not answer the request for approval"),
        };
    }
    // The state is only compared, never acted on: it shows that the answer is about the arguments that would run now.
    // So it needs no signature, and any replica can take the repeated call.
    let state = format!("{} {}", call.name(), call.arguments());
    let answer = params.input_responses.as_ref().and_then(|answers| answers.get(KEY));
    match answer.filter(|_| params.request_state.as_ref() == Some(&state)) {
        Some(answer) if answer["action"] == "accept" => Verdict::Approved,
        Some(_) => Verdict::Denied(DECLINED),
        None => {
            let questions = [(KEY.to_owned(), InputRequest::Elicitation(ElicitRequest::new(question)))];
            Verdict::AskFirst(Box::new(InputRequiredResult::new(Some(questions.into()), Some(state))))
        }
    }
}
