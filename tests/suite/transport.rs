//! What the HTTP transport does when a server misbehaves.

use std::time::Duration;

use serde_json::json;
use toolwright::model::{ModelError, ModelErrorKind, Reply, Request};
use toolwright::providers::{Adapter, HttpModel, HttpModelBuilder, HttpRequest, StreamReader};
use toolwright::{Agent, AgentError, Dialect, Run, Tool};

use crate::server::{Ending, FORMATS, Response, Server, closed_url, model};
use crate::support::*;

/// Streams a run of the model to its end.
async fn ask(model: HttpModelBuilder) -> Result<Run, AgentError> {
    let agent = Agent::builder(model.build().unwrap()).tools(registry_of([multiply_tool()])).build().unwrap();
    let mut stream = agent.run("Go.").stream();
    while stream.next().await.is_some() {}
    stream.finish().await
}

/// The error of a run that must fail with nothing but its prompt in the history, so no call has run.
async fn failure(model: HttpModelBuilder) -> ModelError {
    let error = ask(model).await.unwrap_err();
    assert_eq!(error.run().unwrap().history().len(), 1);
    error.model_error().unwrap().clone()
}

fn refusal(status: u16) -> Response {
    Response::new(status, r#"{"error": {"message": "No such model, or not now."}}"#)
        .header("retry-after-ms: 1")
        .header("x-request-id: req_1")
}

const ERROR_STATUSES: [(u16, ModelErrorKind); 8] = [
    (400, ModelErrorKind::BadRequest),
    (401, ModelErrorKind::Authentication),
    (404, ModelErrorKind::UnknownModel),
    (408, ModelErrorKind::Timeout),
    (409, ModelErrorKind::BadRequest),
    (429, ModelErrorKind::RateLimited),
    (500, ModelErrorKind::Unavailable),
    (529, ModelErrorKind::Unavailable),
];

#[tokio::test]
async fn a_status_becomes_a_typed_error() {
    for (status, kind) in ERROR_STATUSES {
        let server = Server::scripted([refusal(status)]).await;
        assert_eq!(failure(server.model("chat")).await.kind(), kind, "{status}");
    }
}

#[tokio::test]
async fn an_error_keeps_what_the_server_said() {
    for (status, _) in ERROR_STATUSES {
        let server = Server::scripted([refusal(status)]).await;
        let error = failure(server.model("chat")).await;
        assert_eq!(error.status(), Some(status));
        assert_eq!(error.message(), "No such model, or not now.", "{status}");
        assert_eq!(error.request_id(), Some("req_1"), "{status}");
    }
}

/// How many requests a run makes before it fails, when each gets this response.
async fn tries_against(response: Response) -> usize {
    let server = Server::scripted([response]).await;
    failure(server.model("chat")).await;
    server.received().len()
}

#[tokio::test]
async fn a_lasting_failure_is_not_retried() {
    for status in [400, 401, 404] {
        assert_eq!(tries_against(refusal(status)).await, 1, "{status}");
    }
}

#[tokio::test]
async fn a_passing_failure_is_retried_twice() {
    for status in [408, 409, 429, 500, 529] {
        assert_eq!(tries_against(refusal(status)).await, 3, "{status}");
    }
}

#[tokio::test]
async fn a_retry_can_succeed() {
    let server = Server::scripted([refusal(429), refusal(429), Response::fixture("chat", "answer.json")]).await;
    assert_eq!(ask(server.model("chat")).await.unwrap().answer(), Some("Done."));
}

#[tokio::test]
async fn the_server_can_ask_for_a_retry() {
    let try_again = refusal(400).header("x-should-retry: true");
    let server = Server::scripted([try_again, Response::fixture("chat", "answer.json")]).await;
    assert_eq!(ask(server.model("chat")).await.unwrap().answer(), Some("Done."));
}

#[tokio::test]
async fn the_server_can_forbid_a_retry() {
    assert_eq!(tries_against(refusal(500).header("x-should-retry: false")).await, 1);
}

#[tokio::test]
async fn a_spent_quota_is_not_retried() {
    assert_eq!(tries_against(Response::new(429, r#"{"error": {"code": "insufficient_quota"}}"#)).await, 1);
}

#[tokio::test]
async fn a_retry_that_is_over_two_minutes_away_is_not_waited_for() {
    assert_eq!(tries_against(Response::new(429, "").header("retry-after: 121")).await, 1);
}

#[tokio::test]
async fn each_form_of_retry_after_is_read() {
    let limited = |header| Response::new(429, "").header(header);
    let in_body = Response::new(429, r#"{"error": {"details": [{"retryDelay": "34.5s"}]}}"#);
    let cases = [
        (limited("retry-after-ms: 250"), 250),
        (limited("retry-after: 1.5"), 1_500),
        (limited("retry-after: Sun, 06 Nov 1994 08:49:37 GMT"), 0),
        (in_body, 34_500),
    ];
    for (response, millis) in cases {
        let server = Server::scripted([response]).await;
        let error = failure(server.model("gemini").max_retries(0)).await;
        assert_eq!(error.retry_after(), Some(Duration::from_millis(millis)));
    }
}

/// The format's stream of two calls, up to the word that would say it has finished.
fn unfinished_stream(format: &str) -> Response {
    let finishing_word = match format {
        "chat" => "\"tool_calls\"}",
        "responses" => "response.completed",
        "anthropic" => "message_stop",
        _ => "finishReason",
    };
    let mut response = Response::fixture(format, "calls.sse");
    let end = str::from_utf8(&response.body).unwrap().find(finishing_word).unwrap();
    response.body.truncate(end);
    response
}

async fn assert_unavailable_without_a_retry(format: &str, response: Response) {
    let server = Server::scripted([response]).await;
    let error = failure(server.model(format).idle_timeout(Duration::from_secs(60))).await;
    assert_eq!(error.kind(), ModelErrorKind::Unavailable, "{format}: {error}");
    assert_eq!(server.received().len(), 1, "{format}");
}

#[tokio::test]
async fn a_stream_that_ends_early_fails_without_a_retry() {
    for format in FORMATS {
        assert_unavailable_without_a_retry(format, unfinished_stream(format)).await;
    }
}

#[tokio::test]
async fn a_stream_whose_connection_drops_fails_without_a_retry() {
    for format in FORMATS {
        assert_unavailable_without_a_retry(format, unfinished_stream(format).ending(Ending::Cut)).await;
    }
}

#[tokio::test]
async fn a_stream_with_an_error_event_fails_without_a_retry() {
    for format in FORMATS {
        assert_unavailable_without_a_retry(format, Response::fixture(format, "error.sse")).await;
    }
}

#[tokio::test]
async fn a_stream_that_stalls_times_out_without_a_retry() {
    for format in FORMATS {
        let server = Server::scripted([unfinished_stream(format).ending(Ending::Stall)]).await;
        let error = failure(server.model(format).idle_timeout(Duration::from_millis(500))).await;
        assert_eq!(error.kind(), ModelErrorKind::Timeout, "{format}: {error}");
        assert_eq!(server.received().len(), 1, "{format}");
    }
}

#[tokio::test]
async fn a_server_that_never_answers_times_out() {
    let server = Server::scripted([Response::new(200, "").ending(Ending::Hang)]).await;
    let error = failure(server.model("chat").max_retries(0).request_timeout(Duration::from_millis(50))).await;
    assert_eq!(error.kind(), ModelErrorKind::Timeout);
}

#[tokio::test]
async fn a_closed_port_is_unavailable() {
    let error = failure(model("chat", &closed_url()).max_retries(0)).await;
    assert_eq!(error.kind(), ModelErrorKind::Unavailable);
}

#[tokio::test]
async fn a_body_that_is_not_of_the_format_is_a_bad_reply() {
    for format in FORMATS {
        for body in ["<html>Hello</html>", "{}", "", "data: {oops\n\ndata: {}\n\n"] {
            let server = Server::scripted([Response::new(200, body)]).await;
            assert_eq!(failure(server.model(format)).await.kind(), ModelErrorKind::BadReply, "{format} {body}");
        }
    }
}

#[tokio::test]
async fn a_replys_size_is_capped() {
    for name in ["calls.json", "calls.sse"] {
        let server = Server::scripted([Response::fixture("chat", name)]).await;
        assert_has(failure(server.model("chat").max_reply_bytes(300)).await.message(), &["limit of 300 bytes"]);
    }
}

#[tokio::test]
async fn a_replys_calls_are_capped() {
    for name in ["calls.json", "calls.sse"] {
        let server = Server::scripted([Response::fixture("chat", name)]).await;
        assert_has(failure(server.model("chat").max_calls(1)).await.message(), &["2 calls"]);
    }
}

const KEY: &str = "sk-0123456789abcdef";

/// A refusal that quotes the key whole, masked and shortened.
fn quoting_the_key() -> Response {
    let message = format!("Bad key {KEY}, or sk-01***cdef, or {}…", &KEY[..12]);
    Response::new(401, json!({"error": message}).to_string())
}

fn redirect_to(server: &Server) -> Response {
    Response::new(307, "").header(&format!("location: {}", server.url))
}

#[track_caller]
fn assert_no_key_in(text: &str) {
    assert!(!text.contains("sk-01"), "{text}");
}

/// The run must send the key in the format's header, and fail without showing any of it.
async fn assert_fails_without_showing_the_key(format: &str, response: Response) {
    let header = match format {
        "anthropic" => "x-api-key:",
        "gemini" => "x-goog-api-key:",
        _ => "authorization: Bearer",
    };
    let server = Server::scripted([response]).await;
    let error = ask(server.model(format).api_key(KEY)).await.unwrap_err();
    assert_has(&server.received()[0].head, &[&format!("{header} {KEY}\r\n")]);
    assert_no_key_in(&error.to_string());
    assert_no_key_in(&format!("{error:?}"));
    assert_no_key_in(&error.run().unwrap().to_json());
}

#[tokio::test]
async fn a_key_that_the_server_quotes_is_not_shown() {
    for format in FORMATS {
        assert_fails_without_showing_the_key(format, quoting_the_key()).await;
    }
}

#[tokio::test]
async fn the_key_does_not_follow_a_redirect() {
    let elsewhere = Server::scripted([Response::new(200, "")]).await;
    for format in FORMATS {
        assert_fails_without_showing_the_key(format, redirect_to(&elsewhere)).await;
        assert_eq!(elsewhere.received().len(), 0, "{format}");
    }
}

#[test]
fn a_models_debug_output_has_no_key() {
    for format in FORMATS {
        let model = model(format, &closed_url()).api_key(KEY).build().unwrap();
        assert_no_key_in(&format!("{model:?}"));
    }
}

#[test]
fn a_key_that_is_no_valid_header_is_not_shown() {
    let error = model("chat", &closed_url()).api_key("bad\nkey").build().unwrap_err();
    assert!(!format!("{error:?}").contains("bad\\nkey"), "{error:?}");
}

/// An adapter of a user's own, which takes the whole body as the reply's text.
struct Plain {
    base_url: String,
}

impl Adapter for Plain {
    fn base_url(&self) -> &str {
        &self.base_url
    }

    fn request(&self, model: &str, _: &Request<'_>) -> Result<HttpRequest, ModelError> {
        Ok(HttpRequest::new("/say", json!({"model": model, "options": {"a": 1}, "unwanted": 1}).to_string()))
    }

    fn read(&self, body: &str) -> Result<Reply, ModelError> {
        Ok(Reply::new(body))
    }

    fn stream_reader(&self) -> Box<dyn StreamReader> {
        unreachable!("the server sends no events")
    }
}

/// A server that says hello, and a model on `Plain` that is pointed at it.
async fn plain_model() -> (Server, HttpModelBuilder) {
    let server = Server::scripted([Response::new(200, "Hello.")]).await;
    let adapter = Plain { base_url: format!("{}/api", closed_url()) };
    let model = HttpModel::builder(adapter, "m").base_url(&server.url);
    (server, model)
}

#[tokio::test]
async fn an_adapter_of_your_own_reads_the_reply() {
    let (_, model) = plain_model().await;
    assert_eq!(ask(model).await.unwrap().answer(), Some("Hello."));
}

#[tokio::test]
async fn a_base_url_without_a_path_keeps_the_adapters_path() {
    let (server, model) = plain_model().await;
    ask(model).await.unwrap();
    assert_has(&server.received()[0].head, &["POST /api/say "]);
}

#[tokio::test]
async fn an_adapter_of_your_own_gets_extra_headers() {
    let (server, model) = plain_model().await;
    ask(model.header("x-team", "tea")).await.unwrap();
    assert_has(&server.received()[0].head, &["x-team: tea"]);
}

#[tokio::test]
async fn an_adapter_of_your_own_gets_the_trace_header() {
    let (server, model) = plain_model().await;
    ask(model.traceparent(|| Some("00-abc".into()))).await.unwrap();
    assert_has(&server.received()[0].head, &["traceparent: 00-abc"]);
}

#[tokio::test]
async fn body_fields_are_merged_into_an_adapters_body() {
    let (server, model) = plain_model().await;
    ask(model.body_field("options", json!({"b": 2})).body_field("unwanted", ())).await.unwrap();
    assert_eq!(server.received()[0].body(), json!({"model": "m", "options": {"a": 1, "b": 2}}));
}

#[tokio::test]
async fn with_a_hosted_tool_only_a_request_that_was_turned_away_is_retried() {
    let begun = Response::new(200, "data: {\"type\": \"response.created\"}\n\n").ending(Ending::Cut);
    let server = Server::scripted([refusal(500), begun]).await;
    let tools = registry_of([Tool::hosted("code", Dialect::OpenAiResponses, json!({"type": "code_interpreter"}))]);
    let agent = Agent::builder(server.model("responses").build().unwrap()).tools(tools).build().unwrap();
    let error = agent.run("Go.").await.unwrap_err();
    assert_eq!(error.model_error().unwrap().kind(), ModelErrorKind::Unavailable);
    assert_eq!(server.received().len(), 2);
}
