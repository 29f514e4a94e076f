//! Typed answers: asking for one, mending it, and sending a wrong one back.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use toolwright::model::Message;
use toolwright::testing::ScriptedModel;
use toolwright::{Agent, Run, Stop};

use crate::agent::builder;
use crate::replies::{End, Piece, reply, text};
use crate::server::{Response, Server};
use crate::support::*;

#[derive(Debug, PartialEq, Deserialize, JsonSchema)]
struct Verdict {
    #[schemars(range(max = 5))]
    stars: u8,
}

async fn ask_for_a_verdict(model: ScriptedModel) -> Run {
    let agent = builder(&model).build().unwrap();
    agent.run("Rate.").expect_answer::<Verdict>().await.unwrap()
}

fn wrong_and_then_sloppy() -> ScriptedModel {
    ScriptedModel::new().text(r#"{"stars": 9}"#).text("```json\n{stars: '4'}\n```")
}

#[tokio::test]
async fn a_sloppy_typed_answer_is_mended() {
    let run = ask_for_a_verdict(wrong_and_then_sloppy()).await;
    assert_eq!(run.answer_as::<Verdict>().unwrap(), Verdict { stars: 4 });
}

#[tokio::test]
async fn the_prompt_holds_the_schema_of_a_typed_answer() {
    let run = ask_for_a_verdict(wrong_and_then_sloppy()).await;
    let [Message::User(prompt), ..] = run.history() else { panic!("{:?}", run.history()) };
    assert_has(prompt.text(), &["Rate.", "\"maximum\":5"]);
}

#[tokio::test]
async fn a_wrong_typed_answer_is_sent_back_with_the_reason() {
    let run = ask_for_a_verdict(wrong_and_then_sloppy()).await;
    let [_prompt, _wrong, Message::User(correction), _answer] = run.history() else { panic!("{:?}", run.history()) };
    assert_has(correction.text(), &["stars: expected an integer from 0 to 5, got 9"]);
}

#[tokio::test]
async fn a_run_gives_up_on_a_typed_answer_that_stays_wrong() {
    let run = ask_for_a_verdict(ScriptedModel::new().text("a").text("b").text("c")).await;
    assert!(matches!(run.stop(), Some(Stop::WrongAnswer(_))), "{:?}", run.stop());
    assert!(run.answer_as::<Verdict>().is_err());
}

#[tokio::test]
async fn a_typed_answer_that_is_a_list_may_come_wrapped_or_bare() {
    for text in [r#"{"value": ["1"]}"#, "[1]"] {
        let agent = builder(&ScriptedModel::new().text(text)).build().unwrap();
        let run = agent.run("List.").expect_answer::<Vec<u8>>().await.unwrap();
        assert_eq!(run.answer_as::<Vec<u8>>().unwrap(), [1], "{text}");
    }
}

#[tokio::test]
async fn remarks_before_a_hosted_call_and_commentary_are_no_part_of_a_typed_answer() {
    let (remark, verdict) = (r#"Größe: perhaps {"stars":1}."#, r#"{"stars":3}"#);
    let searched = [text(remark), Piece::HostedCall("s".into()), Piece::HostedResult("s".into()), text(verdict)];
    let message = |phase, text| json!({"type": "message", "phase": phase, "content": [{"text": text}]});
    let commented = json!({"output": [message("commentary", remark), message("final_answer", verdict)]});
    let parts = json!([{"text": remark}, {"codeExecutionResult": {}}, {"text": verdict}]);
    let ran_code = json!({"candidates": [{"content": {"parts": parts}, "finishReason": "STOP"}]});
    let replies = [
        ("anthropic", reply("anthropic", &searched, End::Done)),
        ("responses", reply("responses", &searched, End::Done)),
        ("responses", Response::json(200, commented)),
        ("gemini", Response::json(200, ran_code)),
    ];
    for (format, response) in replies {
        let server = Server::scripted([response]).await;
        let agent = Agent::builder(server.model(format).build().unwrap()).build().unwrap();
        let run = agent.run("Rate.").expect_answer::<Verdict>().await.unwrap();
        assert_eq!(run.answer_as::<Verdict>().unwrap(), Verdict { stars: 3 }, "{format}");
    }
}
