//! Several models, each behind the one before.

use serde_json::json;
use toolwright::model::{Capabilities, Fallback, Model, ModelError, ModelErrorKind, Settings, ToolChoice};
use toolwright::testing::ScriptedModel;
use toolwright::{Agent, AgentError, Dialect, Run, Tool};

use crate::server::{Ending, Response, Server};
use crate::support::*;

fn failing(kind: ModelErrorKind) -> ScriptedModel {
    ScriptedModel::new().error(ModelError::new(kind, "No."))
}

fn saying(text: &str) -> ScriptedModel {
    ScriptedModel::new().text(text)
}

async fn ask(model: Fallback) -> Result<Run, AgentError> {
    Agent::builder(model).build().unwrap().run("Go.").stream().finish().await
}

#[tokio::test]
async fn an_error_goes_to_the_next_model_that_is_for_its_kind() {
    let cases = [
        (ModelErrorKind::RateLimited, "spare"),
        (ModelErrorKind::Timeout, "spare"),
        (ModelErrorKind::Unavailable, "spare"),
        (ModelErrorKind::ContextOverflow, "roomy"),
    ];
    for (kind, answer) in cases {
        let model =
            Fallback::new(failing(kind)).or(saying("spare")).or_on([ModelErrorKind::ContextOverflow], saying("roomy"));
        assert_eq!(ask(model).await.unwrap().answer(), Some(answer), "{kind:?}");
    }
}

#[tokio::test]
async fn an_error_that_no_model_is_for_is_passed_on() {
    let model =
        Fallback::new(failing(ModelErrorKind::Timeout)).or(failing(ModelErrorKind::BadRequest)).or(saying("No."));
    assert_eq!(ask(model).await.unwrap_err().model_error().unwrap().kind(), ModelErrorKind::BadRequest);
}

#[tokio::test]
async fn a_spare_that_fails_does_not_hide_an_overflow() {
    let overflow = ModelErrorKind::ContextOverflow;
    let model = Fallback::new(failing(overflow)).or_on([overflow], failing(ModelErrorKind::RateLimited));
    assert_eq!(ask(model).await.unwrap_err().model_error().unwrap().kind(), overflow);
}

#[tokio::test]
async fn each_request_starts_at_the_first_model() {
    let first = failing(ModelErrorKind::Timeout).text("first");
    let spare = ScriptedModel::new().call("multiply", TWO_AND_THREE).text("spare");
    assert_eq!(ask(Fallback::new(first).or(spare)).await.unwrap().answer(), Some("first"));
}

#[tokio::test]
async fn a_reply_names_the_model_that_gave_it() {
    let run = ask(Fallback::new(failing(ModelErrorKind::Timeout)).or(toolwright::model::Echo)).await.unwrap();
    assert_eq!(run.model(), Some("echo"));
}

#[tokio::test]
async fn a_model_that_cannot_take_the_request_is_passed_over() {
    let mut unforced = Capabilities::default();
    unforced.forced_tool_choice = false;
    let model = Fallback::new(failing(ModelErrorKind::Timeout)).or(saying("unable").with_capabilities(unforced));
    let agent = Agent::builder(model.or(saying("able"))).tools(registry_of([multiply_tool()])).build().unwrap();
    let run = agent.run("Go.").settings(Settings::new().tool_choice(ToolChoice::Required)).await.unwrap();
    assert_eq!(run.answer(), Some("able"));
}

#[test]
fn an_answers_schema_is_left_to_the_providers_only_if_all_enforce_it() {
    let mut enforcing = Capabilities::default();
    enforcing.structured_output = true;
    let model = Fallback::new(ScriptedModel::new().with_capabilities(enforcing));
    assert!(model.capabilities().structured_output);
    assert!(!model.or(ScriptedModel::new()).capabilities().structured_output);
}

#[tokio::test]
async fn a_request_that_has_streamed_goes_no_further() {
    let begun = Response::events([json!({"choices": [{"delta": {"content": "Hel"}}]})]).ending(Ending::Cut);
    let server = Server::scripted([begun]).await;
    let spare = saying("spare");
    ask(Fallback::new(server.model("chat").build().unwrap()).or(spare.clone())).await.unwrap_err();
    assert_eq!(spare.requests().len(), 0);
}

#[tokio::test]
async fn a_request_whose_hosted_tools_may_have_run_goes_no_further() {
    let begun = Response::events([json!({"type": "response.created"})]).ending(Ending::Cut);
    for (response, spare_requests) in [(begun, 0), (Response::new(503, ""), 1)] {
        let server = Server::scripted([response]).await;
        let spare = saying("spare");
        let model = Fallback::new(server.model("responses").max_retries(0).build().unwrap()).or(spare.clone());
        let tools = registry_of([Tool::hosted("code", Dialect::OpenAiResponses, json!({"type": "code_interpreter"}))]);
        _ = Agent::builder(model).tools(tools).build().unwrap().run("Go.").await;
        assert_eq!(spare.requests().len(), spare_requests);
    }
}
