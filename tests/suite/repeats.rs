//! A cap on one tool's calls in a run, and a model that goes round in circles.

use std::sync::atomic::{AtomicU32, Ordering};

use toolwright::model::{Message, Reply, Settings};
use toolwright::testing::{MemoryStore, ScriptedModel};
use toolwright::{Agent, ErrorKind, Executor, Next, Run, Stop, Tool, tool};

use crate::support::*;

#[tool(max_calls_per_run = 2)]
async fn search(_page: Option<u8>) {}

fn searching(model: ScriptedModel) -> Agent {
    Agent::builder(model).tools(registry_of([search_tool()])).build().unwrap()
}

#[tokio::test]
async fn a_call_past_the_cap_of_its_run_is_refused() {
    let model = ScriptedModel::new().call("search", "{}").call("search", "{}").call("search", "{}").text("Done.");
    let run = searching(model).run("Go.").await.unwrap();
    let refusal = r#"Error: tool "search" is limited to 2 calls in one run; go on without it; the call did not run"#;
    assert_eq!(results_in(run.history())[2].text(), refusal);
}

#[tokio::test]
async fn the_calls_of_one_reply_count_toward_the_cap() {
    let model = ScriptedModel::new().reply(reply_of(calls(&["search"; 3]))).text("Done.");
    let run = searching(model).run("Go.").await.unwrap();
    assert_has(results_in(run.history())[2].text(), &["the calls before this one take what is left"]);
    assert_eq!(kinds(results_in(run.history())), [None, None, Some(ErrorKind::Policy)]);
}

#[tokio::test]
async fn a_call_that_did_not_run_does_not_count() {
    let model =
        ScriptedModel::new().call("search", "{page: -1}").call("search", "{}").call("search", "{}").text("Done.");
    let run = searching(model).run("Go.").await.unwrap();
    assert_eq!(kinds(results_in(run.history())), [Some(ErrorKind::InvalidArguments), None, None]);
}

#[tokio::test]
async fn the_next_run_of_a_conversation_counts_anew() {
    let twice = || reply_of(calls(&["search"; 2]));
    let mut conversation =
        searching(ScriptedModel::new().reply(twice()).text("One.").reply(twice()).text("Two.")).conversation();
    conversation.prompt("Go.").await.unwrap();
    conversation.prompt("Again.").await.unwrap();
    assert_eq!(kinds(results_in(conversation.history())), [None; 4]);
}

#[tokio::test]
async fn the_count_survives_saving_between_any_two_steps() {
    let executor = Executor::new(registry_of([search_tool()]));
    let mut run = Run::new("Go.", Settings::new()).unwrap();
    for _ in 0..3 {
        run.request(executor.registry()).unwrap();
        run = reloaded(&run);
        run.receive(reply_of(calls(&["search"]))).unwrap();
        let Next::Call(due) = run.next() else { panic!("no call is due") };
        run.settle(executor.run(due).await.remove(0)).unwrap();
        run.next();
        run = reloaded(&run);
    }
    assert_eq!(kinds(results_in(run.history())), [None, None, Some(ErrorKind::Policy)]);
}

/// A model that multiplies each number by one in turn, and then answers.
fn multiplying(numbers: &[u8]) -> ScriptedModel {
    let mut model = ScriptedModel::new();
    for number in numbers {
        model = model.call("multiply", format!("{{a: {number}, b: 1}}"));
    }
    model.text("Done.")
}

async fn run_with_two_repeats(model: ScriptedModel, tool: Tool) -> Run {
    let agent = Agent::builder(model).tools(registry_of([tool])).settings(Settings::new().max_repeats(2));
    agent.build().unwrap().run("Go.").await.unwrap()
}

fn warnings(run: &Run) -> usize {
    let is_warning =
        |message: &&Message| matches!(message, Message::User(prompt) if prompt.text().contains("repeating"));
    run.history().iter().filter(is_warning).count()
}

#[tokio::test]
async fn a_model_that_repeats_itself_is_told_so_and_may_go_on() {
    let run = run_with_two_repeats(multiplying(&[1, 1, 1]), multiply_tool()).await;
    assert_eq!((warnings(&run), run.answer()), (1, Some("Done.")));
}

#[tokio::test]
async fn a_model_that_repeats_itself_after_the_warning_is_stopped() {
    let run = run_with_two_repeats(multiplying(&[1; 9]), multiply_tool()).await;
    assert_eq!((run.stop(), run.steps().len()), (Some(&Stop::Repeating), 4));
    assert_valid(run.history());
}

#[tokio::test]
async fn a_model_that_goes_back_and_forth_is_stopped() {
    let run = run_with_two_repeats(multiplying(&[1, 2, 1, 2, 1, 2]), multiply_tool()).await;
    assert_eq!(run.stop(), Some(&Stop::Repeating));
}

#[tokio::test]
async fn something_new_in_between_is_progress() {
    let run = run_with_two_repeats(multiplying(&[1, 2, 1, 3, 1, 4, 1]), multiply_tool()).await;
    assert_eq!((warnings(&run), run.answer()), (0, Some("Done.")));
}

#[tokio::test]
async fn the_same_call_with_another_result_is_no_repeat() {
    static POLLS: AtomicU32 = AtomicU32::new(0);
    let poll = Tool::from_fn("multiply", async |_: serde_json::Value, _| Ok(POLLS.fetch_add(1, Ordering::Relaxed)));
    assert_eq!(warnings(&run_with_two_repeats(multiplying(&[1; 9]), poll).await), 0);
}

#[tokio::test]
async fn arguments_in_another_order_are_the_same_call() {
    let turned = |model: ScriptedModel| model.call("multiply", r#"{"b": 1, "a": 1}"#);
    let model = turned(turned(ScriptedModel::new().call("multiply", r#"{"a":1,"b":1}"#))).reply(Reply::new("Done."));
    assert_eq!(warnings(&run_with_two_repeats(model, multiply_tool()).await), 1);
}

#[tokio::test]
async fn repeats_are_allowed_by_default() {
    let agent = Agent::builder(multiplying(&[1; 9])).tools(registry_of([multiply_tool()])).build().unwrap();
    assert_eq!(agent.run("Go.").await.unwrap().answer(), Some("Done."));
}

#[tokio::test]
async fn a_run_that_was_stopped_for_repeating_loads_from_its_store_as_it_was() {
    let agent = Agent::builder(multiplying(&[1; 9])).tools(registry_of([multiply_tool()])).store(MemoryStore::new());
    let agent = agent.settings(Settings::new().max_repeats(1)).build().unwrap();
    let run = agent.run("Go.").await.unwrap();
    let loaded = agent.load(run.conversation_id()).await.unwrap().unwrap();
    assert_eq!(loaded.run().to_json(), run.to_json());
    assert_eq!(loaded.run().steps().len(), 3);
}
