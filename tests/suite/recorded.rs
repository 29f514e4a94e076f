//! Real providers' responses, which are not part of the project. `TOOLWRIGHT_RECORDED` names their folder.

use serde_json::Value;
use toolwright::Run;
use toolwright::model::{Finish, Model, Reply, Settings};

use crate::server::{Ending, Response, Server};
use crate::support::*;

#[tokio::test]
#[ignore = "needs TOOLWRIGHT_RECORDED"]
async fn every_recorded_body_gives_its_expected_values() {
    let folder = std::path::PathBuf::from(std::env::var_os("TOOLWRIGHT_RECORDED").expect("TOOLWRIGHT_RECORDED"));
    let entries: Vec<_> = std::fs::read_to_string(folder.join("index.jsonl")).unwrap().lines().map(json).collect();
    assert_eq!(entries.len(), 42);
    for (entry, ending) in entries.iter().flat_map(|entry| [(entry, Ending::Whole), (entry, Ending::Bytewise)]) {
        let (file, expected) = (entry["file"].as_str().unwrap(), &entry["expected"]);
        let format = crate::server::FORMATS
            .into_iter()
            .rfind(|format| entry["format"].as_str().unwrap().contains(format))
            .unwrap();
        let response =
            Response::new(entry["status"].as_u64().unwrap() as u16, std::fs::read(folder.join(file)).unwrap());
        let server = Server::scripted([response.ending(ending)]).await;
        let model = server.model(format).max_retries(0).build().unwrap();
        let (mut run, tools) = (Run::new("Go.", Settings::new()).unwrap(), registry_of([multiply_tool()]));
        let outcome = model.respond(run.request(&tools).unwrap()).await;
        if let Some(message) = expected["error"]["message"].as_str() {
            assert_has(outcome.unwrap_err().message(), &[message]);
            continue;
        }
        let reply = outcome.unwrap_or_else(|error| panic!("{file}: {error}"));
        check(file, &reply, expected);
        let is_whole = *reply.finish() == Finish::Complete;
        run.receive(reply).unwrap();
        run.begin("More.", Settings::new()).unwrap();
        _ = model.respond(run.request(&tools).unwrap()).await.unwrap();
        for opaque in expected["opaque"].as_array().into_iter().flatten().filter(|_| is_whole) {
            assert_has(&server.received()[1].text, &[opaque.as_str().unwrap()]);
        }
    }
}

fn check(file: &str, reply: &Reply, expected: &Value) {
    assert_eq!(reply.text(), expected["refusal"].as_str().or(expected["text"].as_str()).unwrap(), "{file}");
    assert!(expected["reasoning_content"].as_str().is_none_or(|reasoning| reply.reasoning() == reasoning), "{file}");
    let calls = expected["tool_calls"].as_array().unwrap();
    assert_eq!(reply.calls().len(), calls.len(), "{file}");
    for (call, expected) in reply.calls().iter().zip(calls) {
        assert_eq!(
            (call.name(), &call.parse_arguments().unwrap_or(Value::Null)),
            (expected["name"].as_str().unwrap(), &expected["arguments"]),
            "{file}"
        );
        assert!(
            expected["id"]
                .as_str()
                .filter(|id| !id.is_empty())
                .map_or(call.id().starts_with("tc_"), |id| call.id() == id),
            "{file}"
        );
    }
    let finish = match expected["finish_reason"].as_str().unwrap_or_default() {
        _ if expected["refusal"].is_string() => Finish::Refused,
        "length" | "incomplete" | "max_tokens" => Finish::Cut,
        "SAFETY" => Finish::Refused,
        "UNEXPECTED_TOOL_CALL" => Finish::Failed("UNEXPECTED_TOOL_CALL".into()),
        _ => Finish::Complete,
    };
    assert_eq!(*reply.finish(), finish, "{file}");
    let sum = |keys: &str| keys.split(' ').filter_map(|key| expected["usage"][key].as_u64()).sum::<u64>();
    let usage = reply.usage().unwrap_or_default();
    let input = sum(
        "prompt_tokens input_tokens cache_read_input_tokens cache_creation_input_tokens promptTokenCount toolUsePromptTokenCount",
    );
    assert_eq!(
        (usage.total() - usage.output, usage.output),
        (input, sum("completion_tokens output_tokens candidatesTokenCount thoughtsTokenCount")),
        "{file}"
    );
}
