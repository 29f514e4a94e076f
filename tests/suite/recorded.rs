//! Real providers' responses, which are not part of the project. `TOOLWRIGHT_RECORDED` names their folder.

use std::path::PathBuf;

use serde_json::Value;
use toolwright::Run;
use toolwright::model::{Finish, Model, ModelError, Reply, Settings};

use crate::server::{Ending, FORMATS, Response, Server};
use crate::support::*;

/// A recorded response, and what its line in the index expects of it.
struct Recording {
    file: String,
    format: &'static str,
    response: Response,
    expected: Value,
}

/// Each recording twice: to be sent whole, and a byte at a time.
fn recordings() -> Vec<Recording> {
    let folder = PathBuf::from(std::env::var_os("TOOLWRIGHT_RECORDED").expect("TOOLWRIGHT_RECORDED"));
    let index = std::fs::read_to_string(folder.join("index.jsonl")).unwrap();
    assert_eq!(index.lines().count(), 42);
    let mut recordings = Vec::new();
    for line in index.lines() {
        let entry = json(line);
        let file = entry["file"].as_str().unwrap();
        let format = FORMATS.into_iter().rfind(|format| entry["format"].as_str().unwrap().contains(format)).unwrap();
        let status = entry["status"].as_u64().unwrap() as u16;
        let body = std::fs::read(folder.join(file)).unwrap();
        for ending in [Ending::Whole, Ending::Bytewise] {
            let response = Response::new(status, body.clone()).ending(ending);
            recordings.push(Recording { file: file.to_owned(), format, response, expected: entry["expected"].clone() });
        }
    }
    recordings
}

/// The recordings that are not of an error.
fn recorded_replies() -> Vec<Recording> {
    let mut recordings = recordings();
    recordings.retain(|recording| recording.expected_error().is_none());
    recordings
}

fn new_run() -> Run {
    Run::new("Go.", Settings::new()).unwrap()
}

impl Recording {
    fn expected_error(&self) -> Option<&str> {
        self.expected["error"]["message"].as_str()
    }

    async fn serve(&self) -> Server {
        Server::scripted([self.response.clone()]).await
    }

    /// Sends the run's next request to the server.
    async fn ask(&self, server: &Server, run: &mut Run) -> Result<Reply, ModelError> {
        let model = server.model(self.format).max_retries(0).build().unwrap();
        let tools = registry_of([multiply_tool()]);
        model.respond(run.request(&tools).unwrap()).await
    }

    async fn reply(&self) -> Reply {
        let outcome = self.ask(&self.serve().await, &mut new_run()).await;
        outcome.unwrap_or_else(|error| panic!("{}: {error}", self.file))
    }

    /// The sum of those of these usage fields that the provider sent.
    fn expected_tokens(&self, fields: &[&str]) -> u64 {
        fields.iter().filter_map(|field| self.expected["usage"][field].as_u64()).sum()
    }

    fn expected_finish(&self) -> Finish {
        if self.expected["refusal"].is_string() {
            return Finish::Refused;
        }
        match self.expected["finish_reason"].as_str() {
            Some("length" | "incomplete" | "max_tokens") => Finish::Cut,
            Some("SAFETY") => Finish::Refused,
            Some("UNEXPECTED_TOOL_CALL") => Finish::Failed("UNEXPECTED_TOOL_CALL".into()),
            _ => Finish::Complete,
        }
    }
}

#[tokio::test]
#[ignore = "needs TOOLWRIGHT_RECORDED"]
async fn a_recorded_error_gives_its_message() {
    for recording in recordings() {
        let Some(message) = recording.expected_error() else { continue };
        let error = recording.ask(&recording.serve().await, &mut new_run()).await.unwrap_err();
        assert_has(error.message(), &[message]);
    }
}

#[tokio::test]
#[ignore = "needs TOOLWRIGHT_RECORDED"]
async fn a_recorded_reply_gives_its_text() {
    for recording in recorded_replies() {
        let text = match recording.expected["refusal"].as_str() {
            Some(refusal) => refusal,
            None => recording.expected["text"].as_str().unwrap(),
        };
        assert_eq!(recording.reply().await.text(), text, "{}", recording.file);
    }
}

#[tokio::test]
#[ignore = "needs TOOLWRIGHT_RECORDED"]
async fn a_recorded_reply_gives_its_reasoning() {
    for recording in recorded_replies() {
        let Some(reasoning) = recording.expected["reasoning_content"].as_str() else { continue };
        assert_eq!(recording.reply().await.reasoning(), reasoning, "{}", recording.file);
    }
}

#[tokio::test]
#[ignore = "needs TOOLWRIGHT_RECORDED"]
async fn a_recorded_reply_gives_its_calls() {
    for recording in recorded_replies() {
        let file = &recording.file;
        let reply = recording.reply().await;
        let expected_calls = recording.expected["tool_calls"].as_array().unwrap();
        assert_eq!(reply.calls().len(), expected_calls.len(), "{file}");
        for (call, expected) in reply.calls().iter().zip(expected_calls) {
            assert_eq!(call.name(), expected["name"].as_str().unwrap(), "{file}");
            assert_eq!(call.parse_arguments().unwrap_or(Value::Null), expected["arguments"], "{file}");
            match expected["id"].as_str() {
                None | Some("") => assert!(call.id().starts_with("tc_"), "{file}: {} is not generated", call.id()),
                Some(id) => assert_eq!(call.id(), id, "{file}"),
            }
        }
    }
}

#[tokio::test]
#[ignore = "needs TOOLWRIGHT_RECORDED"]
async fn a_recorded_reply_says_how_it_finished() {
    for recording in recorded_replies() {
        assert_eq!(*recording.reply().await.finish(), recording.expected_finish(), "{}", recording.file);
    }
}

#[tokio::test]
#[ignore = "needs TOOLWRIGHT_RECORDED"]
async fn a_recorded_reply_gives_its_usage() {
    let input_fields = [
        "prompt_tokens",
        "input_tokens",
        "cache_read_input_tokens",
        "cache_creation_input_tokens",
        "promptTokenCount",
        "toolUsePromptTokenCount",
    ];
    let output_fields = ["completion_tokens", "output_tokens", "candidatesTokenCount", "thoughtsTokenCount"];
    for recording in recorded_replies() {
        let usage = recording.reply().await.usage().unwrap_or_default();
        assert_eq!(usage.total() - usage.output, recording.expected_tokens(&input_fields), "{}", recording.file);
        // Some providers count reasoning in the total alone.
        let total = match recording.expected_tokens(&["total_tokens", "totalTokenCount"]) {
            0 => recording.expected_tokens(&input_fields) + recording.expected_tokens(&output_fields),
            stated => stated,
        };
        assert_eq!(usage.total(), total, "{}", recording.file);
    }
}

#[tokio::test]
#[ignore = "needs TOOLWRIGHT_RECORDED"]
async fn a_recorded_reply_can_be_sent_back_with_its_opaque_state() {
    for recording in recorded_replies() {
        let server = recording.serve().await;
        let mut run = new_run();
        let reply = recording.ask(&server, &mut run).await.unwrap();
        let is_complete = *reply.finish() == Finish::Complete;
        run.receive(reply).unwrap();
        run.begin("More.", Settings::new()).unwrap();
        _ = recording.ask(&server, &mut run).await.unwrap();

        if is_complete && let Some(states) = recording.expected["opaque"].as_array() {
            for state in states {
                assert_has(&server.received()[1].text, &[state.as_str().unwrap()]);
            }
        }
    }
}
