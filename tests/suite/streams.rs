//! Streams that break up, repeat or abandon a call, and replies that go on in another request.

use serde_json::{Value, json};
use toolwright::model::{Delta, Finish, ModelErrorKind, Usage};
use toolwright::{Agent, AgentError, Run, RunEvent, Stop};

use crate::replies::*;
use crate::server::{Response, Server};
use crate::support::*;

/// An agent with the tools `clear_log` and `other`, whose model gives this response and then answers.
async fn agent(format: &str, response: Response, trace: &Trace) -> (Server, Agent) {
    let server = Server::scripted([response, answer(format)]).await;
    let tools = registry_of([trace.tool("clear_log", 0), trace.tool("other", 0)]);
    let agent = Agent::builder(server.model(format).max_retries(0).build().unwrap()).tools(tools).build().unwrap();
    (server, agent)
}

async fn outcome(format: &str, response: Response, trace: &Trace) -> Result<Run, AgentError> {
    agent(format, response, trace).await.1.run("Go.").stream().finish().await
}

/// Each piece is an index, an id, a name and arguments.
fn chat_stream(pieces: &[(u64, &str, &str, &str)]) -> Response {
    let chunk = |&(index, id, name, arguments): &(u64, &str, &str, &str)| {
        let call = json!({"index": index, "id": id, "function": {"name": name, "arguments": arguments}});
        json!({"choices": [{"delta": {"tool_calls": [call]}}]})
    };
    let finish = json!({"choices": [{"delta": {}, "finish_reason": "tool_calls"}]});
    Response::events(pieces.iter().map(chunk).chain([finish]))
}

/// The name and the result, which is its arguments, of each call that comes of these pieces.
async fn calls_from(pieces: &[(u64, &str, &str, &str)]) -> Vec<String> {
    let run = outcome("chat", chat_stream(pieces), &Trace::default()).await.unwrap();
    run.results().map(|result| format!("{} {}", result.call().name(), result.text())).collect()
}

const DAY: &str = r#"{"day":1}"#;
const ONE_CALL: [&str; 1] = [r#"clear_log {"day":1}"#];

#[tokio::test]
async fn a_call_whose_id_changes_is_one_call() {
    assert_eq!(calls_from(&[(0, "a", "clear_log", ""), (0, "b", "", DAY)]).await, ONE_CALL);
    assert_eq!(calls_from(&[(0, "a", "clear_log", ""), (0, "b", "clear_log", DAY)]).await, ONE_CALL);
    assert_eq!(calls_from(&[(0, "a", "clear_log", "{\"da"), (0, "b", "", "y\":"), (0, "c", "", "1}")]).await, ONE_CALL);
}

#[tokio::test]
async fn an_empty_piece_under_a_new_id_neither_ends_a_call_nor_is_one() {
    let under_new_ids = async |fragments: &[&str]| {
        let ids = ["a", "b", "c", "d"];
        calls_from(&Vec::from_iter(fragments.iter().zip(ids).map(|(text, id)| (0, id, "clear_log", *text)))).await
    };
    assert_eq!(under_new_ids(&["", "{\"day\":", "1}", ""]).await, ONE_CALL);
    assert_eq!(under_new_ids(&[DAY, ""]).await, ONE_CALL);
    assert_eq!(under_new_ids(&[r#"{"a":{}"#, "", r#","b":1}"#]).await, [r#"clear_log {"a":{},"b":1}"#]);
}

#[tokio::test]
async fn the_same_call_twice_stays_two_where_every_call_has_the_id_0() {
    assert_eq!(calls_from(&[(0, "0", "other", "{}"), (1, "0", "other", "{}")]).await, ["other {}", "other {}"]);
}

#[tokio::test]
async fn one_id_under_two_indexes_is_one_call() {
    for (first, second) in [("", DAY), (DAY, ""), (DAY, DAY), ("{}", DAY), ("{\"day\":", "1}")] {
        let pieces = [(0, "a", "clear_log", first), (1, "a", "clear_log", second)];
        assert_eq!(calls_from(&pieces).await, ONE_CALL, "{first} then {second}");
    }
}

#[tokio::test]
async fn two_different_calls_under_one_id_stay_two() {
    let pieces = [(0, "0", "clear_log", ""), (1, "0", "clear_log", ""), (0, "", "", DAY), (1, "", "", r#"{"day":2}"#)];
    assert_eq!(calls_from(&pieces).await, [r#"clear_log {"day":1}"#, r#"clear_log {"day":2}"#]);
}

#[tokio::test]
async fn calls_without_arguments_under_one_index_stay_two() {
    assert_eq!(calls_from(&[(0, "a", "clear_log", ""), (0, "b", "other", "")]).await, ["clear_log {}", "other {}"]);
    assert_eq!(calls_from(&[(0, "a", "other", "{}"), (0, "b", "other", "{}")]).await, ["other {}", "other {}"]);
}

#[tokio::test]
async fn a_name_in_pieces_is_one_name() {
    assert_eq!(calls_from(&[(0, "a", "clear_", ""), (0, "", "log", ""), (0, "", "", DAY)]).await, ONE_CALL);
    assert_eq!(calls_from(&[(0, "a", "clear_", ""), (0, "a", "clear_log", DAY)]).await, ONE_CALL);
}

#[tokio::test]
async fn a_name_in_pieces_is_announced_whole() {
    let stream = chat_stream(&[(0, "a", "clear_", ""), (0, "", "log", ""), (0, "", "", DAY)]);
    let mut events = agent("chat", stream, &Trace::default()).await.1.run("Go.").stream();
    let announced = Delta::Call { index: 0, id: "a".into(), name: "clear_log".into() };
    assert_eq!(events.next().await, Some(RunEvent::Delta(announced)));
}

fn message_start() -> Value {
    json!({"type": "message_start", "message": {"content": []}})
}

fn block(index: u64, id: &str, is_incomplete: bool) -> Vec<Value> {
    let call = json!({"type": "tool_use", "id": id, "name": "clear_log", "input": {}});
    vec![
        json!({"type": "content_block_start", "index": index, "content_block": call}),
        json!({"type": "content_block_stop", "index": index, "incomplete": is_incomplete}),
    ]
}

fn anthropic_stream(parts: &[Vec<Value>], stop_reason: &str) -> Response {
    let end =
        [json!({"type": "message_delta", "delta": {"stop_reason": stop_reason}}), json!({"type": "message_stop"})];
    Response::events([message_start()].into_iter().chain(parts.concat()).chain(end))
}

fn done_item(id: &str) -> Value {
    let item = json!({"type": "function_call", "call_id": id, "name": "clear_log", "arguments": "{}"});
    json!({"type": "response.output_item.done", "item": item})
}

fn completed() -> Value {
    json!({"type": "response.completed", "response": {"output": []}})
}

/// The end of a response that lists the item of this event.
fn completed_with(event: &Value) -> Value {
    json!({"type": "response.completed", "response": {"output": [event["item"]]}})
}

fn done_item_with(fields: Value) -> Value {
    let mut event = done_item("a");
    event["item"].as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    event
}

#[tokio::test]
async fn a_stream_that_begins_again_fails_and_runs_nothing() {
    let chat = |reply: &str, delta: Value| json!({"id": reply, "choices": [{"delta": delta, "finish_reason": "stop"}]});
    let chat_reply = |id: &str| {
        let call = json!({"index": 0, "id": id, "function": {"name": "clear_log", "arguments": DAY}});
        [chat(id, json!({"role": "assistant"})), chat(id, json!({"tool_calls": [call]}))]
    };
    let gemini_reply = |id: &str| {
        let content = json!({"parts": [{"functionCall": {"name": "clear_log"}}]});
        json!({"responseId": id, "candidates": [{"content": content, "finishReason": "STOP"}]})
    };
    let spliced = [
        ("chat", Response::events([chat_reply("a"), chat_reply("b")].concat())),
        ("gemini", Response::events([gemini_reply("a"), gemini_reply("b")])),
        (
            "anthropic",
            anthropic_stream(&[block(0, "a", false), vec![message_start()], block(0, "b", false)], "tool_use"),
        ),
        ("anthropic", anthropic_stream(&[block(0, "a", false), block(0, "a", false)], "tool_use")),
        ("anthropic", anthropic_stream(&[block(0, "a", false), block(0, "b", false)], "tool_use")),
        ("responses", Response::events([done_item("a"), done_item("b"), completed_with(&done_item("b"))])),
        (
            "responses",
            Response::events([done_item("a"), json!({"type": "response.created"}), done_item("b"), completed()]),
        ),
    ];
    for (format, stream) in spliced {
        let trace = Trace::default();
        let error = outcome(format, stream, &trace).await.unwrap_err();
        assert_eq!(error.model_error().unwrap().kind(), ModelErrorKind::Unavailable, "{format}");
        assert_eq!(trace.started(), NOTHING, "{format}");
    }
}

#[tokio::test]
async fn an_item_that_comes_twice_runs_once() {
    for again in [done_item("a"), done_item_with(json!({"status": "completed"}))] {
        let trace = Trace::default();
        outcome("responses", Response::events([done_item("a"), again, completed()]), &trace).await.unwrap();
        assert_eq!(trace.started(), ["a"]);
    }
}

#[tokio::test]
async fn a_call_that_its_response_calls_unfinished_does_not_run() {
    let streams = [
        [done_item_with(json!({"status": "in_progress", "arguments": ""})), completed()],
        [done_item("a"), completed_with(&done_item_with(json!({"status": "incomplete"})))],
    ];
    for events in streams {
        let trace = Trace::default();
        let run = outcome("responses", Response::events(events), &trace).await.unwrap();
        assert_eq!(run.stop(), Some(&Stop::Unfinished(Finish::Cut)));
        assert_eq!(trace.started(), NOTHING);
    }
}

#[tokio::test]
async fn a_call_that_starts_and_never_ends_is_asked_for_again() {
    let added = json!({"type": "response.output_item.added", "item": done_item("a")["item"]});
    let start_alone = block(0, "a", false)[..1].to_vec();
    let streams = [
        ("responses", Response::events([added, completed()])),
        ("anthropic", anthropic_stream(&[start_alone], "tool_use")),
    ];
    for (format, stream) in streams {
        let trace = Trace::default();
        let run = outcome(format, stream, &trace).await.unwrap();
        assert_eq!(run.answer(), Some("Done."), "{format}");
        assert_eq!(trace.started(), NOTHING, "{format}");
    }
}

#[tokio::test]
async fn a_block_with_whole_input_runs_without_its_stop() {
    let mut events = block(0, "a", false);
    events[1] = json!({"type": "content_block_delta", "delta": {"type": "input_json_delta", "partial_json": DAY}});
    let run = outcome("anthropic", anthropic_stream(&[events], "tool_use"), &Trace::default()).await.unwrap();
    assert_eq!(texts(run.results()), [DAY]);
}

#[tokio::test]
async fn a_block_that_is_marked_incomplete_does_not_run() {
    let trace = Trace::default();
    let stream = anthropic_stream(&[block(0, "a", true), block(0, "b", false)], "tool_use");
    outcome("anthropic", stream, &trace).await.unwrap();
    assert_eq!(trace.started(), ["b"]);
}

#[tokio::test]
async fn a_reply_whose_only_call_is_incomplete_is_no_answer() {
    let run =
        outcome("anthropic", anthropic_stream(&[block(0, "a", true)], "end_turn"), &Trace::default()).await.unwrap();
    assert_eq!(*run.steps()[0].reply().finish(), Finish::Failed("incomplete".into()));
    assert_eq!(run.answer(), Some("Done."));
}

#[tokio::test]
async fn content_in_the_start_of_a_message_is_read() {
    let call = json!({"type": "tool_use", "id": "a", "name": "clear_log", "input": {"day": 1}});
    let start = json!({"type": "message_start", "message": {"content": [call], "stop_reason": "tool_use"}});
    let stream = Response::events([start, json!({"type": "message_stop"})]);
    assert_eq!(texts(outcome("anthropic", stream, &Trace::default()).await.unwrap().results()), [DAY]);
}

#[tokio::test]
async fn an_item_that_needs_a_clients_answer_is_no_answer() {
    let items = [
        json!({"type": "custom_tool_call", "call_id": "c"}),
        json!({"type": "computer_call", "call_id": "c"}),
        json!({"type": "tool_search_call", "call_id": "c", "execution": "client"}),
        json!({"type": "mcp_approval_request", "id": "m"}),
    ];
    for item in items {
        let response = Response::json(200, json!({"status": "completed", "output": [item]}));
        let run = outcome("responses", response, &Trace::default()).await.unwrap();
        let reason = format!("unanswered {}", item["type"].as_str().unwrap());
        assert_eq!(run.stop(), Some(&Stop::Unfinished(Finish::Failed(reason))));
    }
}

#[tokio::test]
async fn an_item_that_the_provider_answered_itself_is_no_failure() {
    let pieces = [Piece::HostedCall("s".into()), Piece::HostedResult("s".into()), text("Ran.")];
    let run = outcome("responses", reply("responses", &pieces, End::Done), &Trace::default()).await.unwrap();
    assert_eq!(run.answer(), Some("Ran."));
}

/// The run and the two requests that come of this response.
async fn taken_up(format: &str, response: Value) -> (Run, Value, Value) {
    let (server, agent) = agent(format, Response::json(200, response), &Trace::default()).await;
    let run = agent.run("Go.").await.unwrap();
    (run, server.received()[0].body(), server.last_body())
}

pub fn broken_off() -> Value {
    let content = json!({"parts": [{"text": "Nearly. "}]});
    json!({"candidates": [{"content": content, "finishReason": "CONTINUATION", "continuationToken": "dG9rZW4="}]})
}

#[tokio::test]
async fn gemini_is_asked_the_same_again_with_its_continuation_token() {
    let (_, mut first, second) = taken_up("gemini", broken_off()).await;
    first["continuationToken"] = json!("dG9rZW4=");
    assert_eq!(second, first);
}

#[tokio::test]
async fn the_answer_has_the_text_from_before_a_continuation() {
    assert_eq!(taken_up("gemini", broken_off()).await.0.answer(), Some("Nearly. Done."));
}

#[tokio::test]
async fn a_run_goes_on_after_anthropics_compaction() {
    let block = json!({"type": "compaction", "content": "So far."});
    let (run, _, second) = taken_up("anthropic", json!({"stop_reason": "compaction", "content": [block]})).await;
    assert_eq!(second["messages"][1]["content"][0], block);
    assert_eq!(run.answer(), Some("Done."));
}

#[tokio::test]
async fn a_paused_turn_goes_on_in_its_container() {
    let paused = json!({"stop_reason": "pause_turn", "container": {"id": "box"}, "content": []});
    assert_eq!(taken_up("anthropic", paused).await.2["container"], "box");
}

#[tokio::test]
async fn a_refusal_has_its_explanation_as_its_text() {
    let refusal = json!({"stop_reason": "refusal", "stop_details": {"explanation": "Not that."}, "content": []});
    assert_eq!(taken_up("anthropic", refusal).await.0.steps()[0].reply().text(), "Not that.");
}

/// The usage of an answer with these counts.
async fn usage_of(format: &str, key: &str, counts: Value) -> Usage {
    let mut body = json(str::from_utf8(&answer(format).body).unwrap());
    body[key] = counts;
    taken_up(format, body).await.0.usage()
}

#[tokio::test]
async fn reasoning_that_is_counted_only_in_the_total_is_output() {
    let chat = json!({"prompt_tokens": 9, "completion_tokens": 5, "total_tokens": 354});
    assert_eq!(usage_of("chat", "usage", chat).await, Usage::new(9, 345));
    let responses = json!({"input_tokens": 9, "output_tokens": 5, "output_tokens_details": {"reasoning_tokens": 340}});
    assert_eq!(usage_of("responses", "usage", responses).await, Usage::new(9, 345));
    let gemini = json!({"promptTokenCount": 9, "candidatesTokenCount": 5, "totalTokenCount": 354});
    assert_eq!(usage_of("gemini", "usageMetadata", gemini).await, Usage::new(9, 345));
}

#[tokio::test]
async fn each_of_anthropics_passes_is_counted_once() {
    let last = json!({"type": "message", "input_tokens": 220, "output_tokens": 8});
    for kind in ["compaction", "advisor_message", "message"] {
        let earlier = json!({"type": kind, "input_tokens": 55_196, "output_tokens": 125});
        let counts = json!({"input_tokens": 220, "output_tokens": 8, "iterations": [earlier, last]});
        assert_eq!(usage_of("anthropic", "usage", counts).await.total(), 55_549, "{kind}");
    }
}

#[tokio::test]
async fn a_later_count_of_zero_erases_no_earlier_one() {
    let counts = |input, output| json!({"input_tokens": input, "output_tokens": output});
    let stream = Response::events([
        json!({"type": "message_start", "message": {"usage": counts(5_000, 1)}}),
        json!({"type": "message_delta", "usage": counts(0, 7)}),
        json!({"type": "message_stop"}),
    ]);
    assert_eq!(outcome("anthropic", stream, &Trace::default()).await.unwrap().usage(), Usage::new(5_000, 7));
}

#[tokio::test]
async fn usage_without_counts_is_unknown() {
    let (run, ..) = taken_up("anthropic", json!({"content": [], "usage": {}})).await;
    assert_eq!(run.steps()[0].reply().usage(), None);
}
