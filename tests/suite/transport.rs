//! What the HTTP transport does when a server misbehaves.

use std::time::Duration;

use serde_json::json;
use toolwright::model::{ModelError, ModelErrorKind, Reply, Request};
use toolwright::providers::{Adapter, HttpModel, HttpModelBuilder, HttpRequest, StreamReader};
use toolwright::{Agent, AgentError, Dialect, Run, Tool};

use crate::server::{Ending, FORMATS, Response, Server};
use crate::support::*;

async fn ask(model: HttpModelBuilder) -> Result<Run, AgentError> {
    let agent = Agent::builder(model.build().unwrap()).tools(registry_of([multiply_tool()])).build().unwrap();
    let mut stream = agent.run("Go.").stream();
    while stream.next().await.is_some() {}
    stream.finish().await
}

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

#[tokio::test]
async fn statuses_become_typed_errors_and_only_some_are_retried() {
    use ModelErrorKind::*;
    let cases = [
        (400, BadRequest, 1),
        (401, Authentication, 1),
        (404, UnknownModel, 1),
        (408, Timeout, 3),
        (409, BadRequest, 3),
        (429, RateLimited, 3),
        (500, Unavailable, 3),
        (529, Unavailable, 3),
    ];
    for (status, kind, tries) in cases {
        let server = Server::scripted([refusal(status)]).await;
        let error = failure(server.model("chat")).await;
        assert_eq!((error.kind(), error.status(), server.received().len()), (kind, Some(status), tries));
        assert_eq!((error.message(), error.request_id()), ("No such model, or not now.", Some("req_1")));
    }
}

#[tokio::test]
async fn a_retry_can_succeed_and_the_server_can_overrule_one() {
    let server = Server::scripted([
        refusal(429),
        refusal(400).header("x-should-retry: true"),
        Response::fixture("chat", "answer.json"),
    ])
    .await;
    assert_eq!(ask(server.model("chat")).await.unwrap().answer(), Some("Done."));
    let quota = Response::new(429, r#"{"error": {"code": "insufficient_quota"}}"#);
    for response in
        [refusal(500).header("x-should-retry: false"), quota, Response::new(429, "").header("retry-after: 121")]
    {
        let server = Server::scripted([response]).await;
        failure(server.model("chat")).await;
        assert_eq!(server.received().len(), 1);
    }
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
        assert_eq!(
            failure(server.model("gemini").max_retries(0)).await.retry_after(),
            Some(Duration::from_millis(millis))
        );
    }
}

#[tokio::test]
async fn a_broken_stream_runs_nothing_and_is_not_repeated() {
    for format in FORMATS {
        let mut most = Response::fixture(format, "calls.sse");
        let text = String::from_utf8(most.body.clone()).unwrap();
        let finish = ["\"tool_calls\"}", "response.completed", "message_stop", "finishReason"]
            .iter()
            .find_map(|word| text.find(word));
        most.body.truncate(finish.unwrap());
        let cases = [
            (most.clone(), ModelErrorKind::Unavailable),
            (most.clone().ending(Ending::Cut), ModelErrorKind::Unavailable),
            (most.ending(Ending::Stall), ModelErrorKind::Timeout),
            (Response::fixture(format, "error.sse"), ModelErrorKind::Unavailable),
        ];
        for (response, kind) in cases {
            let is_stall = response.ending == Ending::Stall;
            let server = Server::scripted([response]).await;
            let error =
                failure(server.model(format).idle_timeout(Duration::from_millis(if is_stall { 500 } else { 60_000 })))
                    .await;
            assert_eq!((error.kind(), server.received().len()), (kind, 1), "{format}: {error}");
        }
    }
}

#[tokio::test]
async fn a_hang_a_closed_port_and_a_body_that_is_not_json_are_errors() {
    let server = Server::scripted([Response::new(200, "").ending(Ending::Hang)]).await;
    assert_eq!(
        failure(server.model("chat").max_retries(0).request_timeout(Duration::from_millis(50))).await.kind(),
        ModelErrorKind::Timeout
    );
    // Bound and not listening, so that no other test can take the port.
    let closed = tokio::net::TcpSocket::new_v4().unwrap();
    closed.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let refused =
        failure(crate::server::model("chat", &format!("http://{}", closed.local_addr().unwrap())).max_retries(0)).await;
    assert_eq!(refused.kind(), ModelErrorKind::Unavailable);
    for (format, body) in FORMATS
        .iter()
        .flat_map(|format| ["<html>Hello</html>", "{}", "", "data: {oops\n\ndata: {}\n\n"].map(|body| (format, body)))
    {
        assert_eq!(
            failure(Server::scripted([Response::new(200, body)]).await.model(format)).await.kind(),
            ModelErrorKind::BadReply,
            "{format} {body}"
        );
    }
}

#[tokio::test]
async fn a_replys_size_and_calls_are_capped() {
    for name in ["calls.json", "calls.sse"] {
        let server = Server::scripted([Response::fixture("chat", name)]).await;
        assert_has(failure(server.model("chat").max_reply_bytes(300)).await.message(), &["limit of 300 bytes"]);
        assert_has(failure(server.model("chat").max_calls(1)).await.message(), &["2 calls"]);
    }
}

#[tokio::test]
async fn the_key_is_sent_and_shows_nowhere_else() {
    const KEY: &str = "sk-0123456789abcdef";
    let elsewhere = Server::scripted([Response::new(200, "")]).await;
    let quoting =
        Response::new(401, json!({"error": format!("Bad key {KEY}, or sk-01***cdef, or {}…", &KEY[..12])}).to_string());
    for (format, header) in
        FORMATS.iter().zip(["authorization: Bearer", "authorization: Bearer", "x-api-key:", "x-goog-api-key:"])
    {
        for response in [quoting.clone(), Response::new(307, "").header(&format!("location: {}", elsewhere.url))] {
            let server = Server::scripted([response]).await;
            let model = || server.model(format).api_key(KEY);
            let error = ask(model()).await.unwrap_err();
            assert_has(&server.received()[0].head, &[&format!("{header} {KEY}\r\n")]);
            let shown = format!("{error} {error:?} {:?} {}", model().build(), error.run().unwrap().to_json());
            assert!(!shown.contains("sk-01"), "{shown}");
        }
    }
    assert!(elsewhere.received().is_empty());
    assert!(!format!("{:?}", elsewhere.model("chat").api_key("bad\nkey").build().unwrap_err()).contains("bad\\nkey"));
}

#[tokio::test]
async fn an_adapter_of_your_own_gets_headers_body_fields_and_tracing() {
    struct Plain;
    impl Adapter for Plain {
        fn base_url(&self) -> &str {
            "http://127.0.0.1:9/api"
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
    let server = Server::scripted([Response::new(200, "Hello.")]).await;
    let model = HttpModel::builder(Plain, "m")
        .base_url(&server.url)
        .header("x-team", "tea")
        .traceparent(|| Some("00-abc".into()));
    assert_eq!(
        ask(model.body_field("options", json!({"b": 2})).body_field("unwanted", ())).await.unwrap().answer(),
        Some("Hello.")
    );
    assert_has(&server.received()[0].head, &["POST /api/say ", "x-team: tea", "traceparent: 00-abc"]);
    assert_eq!(server.received()[0].body(), json!({"model": "m", "options": {"a": 1, "b": 2}}));
}

#[tokio::test]
async fn with_a_hosted_tool_only_a_request_that_was_turned_away_is_retried() {
    let begun = Response::new(200, "data: {\"type\": \"response.created\"}\n\n").ending(Ending::Cut);
    let server = Server::scripted([refusal(500), begun]).await;
    let tools = registry_of([Tool::hosted("code", Dialect::OpenAiResponses, json!({"type": "code_interpreter"}))]);
    let agent = Agent::builder(server.model("responses").build().unwrap()).tools(tools).build().unwrap();
    let error = agent.run("Go.").await.unwrap_err();
    assert_eq!((error.model_error().unwrap().kind(), server.received().len()), (ModelErrorKind::Unavailable, 2));
}
