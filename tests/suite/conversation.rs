//! Conversations, and their background work.

use futures_util::FutureExt;
use toolwright::model::{Echo, Message};
use toolwright::testing::ScriptedModel;
use toolwright::{Agent, CancelToken, Conversation, ErrorKind, Run, Templates, Toolset};

use crate::background::export_tool;
use crate::support::*;

fn exporting(model: ScriptedModel) -> Agent {
    Agent::builder(model).tools(registry_of([export_tool()])).build().unwrap()
}

fn started() -> ScriptedModel {
    ScriptedModel::new().reply(reply_of(calls(&["export"]))).text("Started.")
}

fn watched(agent: &Agent) -> (Conversation, Trace) {
    let (trace, conversation) = (Trace::default(), agent.conversation());
    let seen = trace.clone();
    (conversation.on_reply(move |ids, status| seen.push(format!("{status:?}{}", ids.len()))), trace)
}

fn ids(history: &[Message]) -> Vec<&str> {
    assert_valid(history);
    results_in(history).into_iter().map(|result| result.call().id()).collect()
}

#[tokio::test]
async fn the_history_lasts_across_prompts_and_processes() {
    let agent = Agent::builder(Echo).build().unwrap();
    let mut conversation = agent.conversation();
    conversation.prompt("One.").await.unwrap();
    let mut restored = agent.restore(serde_json::from_value(serde_json::to_value(&conversation).unwrap()).unwrap());
    let run = restored.prompt("Two.").await.unwrap();
    assert_eq!(
        (run.history().len(), run.steps().len(), run.conversation_id()),
        (4, 1, conversation.run().conversation_id())
    );
}

#[tokio::test(start_paused = true)]
async fn results_that_wait_together_share_one_reply() {
    let (conversation, trace) = watched(&exporting(started().text("Finished.")));
    let mut conversation = conversation.with_templates(&Templates::new().deferred_reply("News of {id}."));
    conversation.prompt("Export.").await.unwrap();
    pass(30).await;
    let replies = conversation.wait_idle().await.unwrap();
    assert_eq!(
        (replies.len(), replies[0].answer(), trace.text()),
        (1, Some("Finished."), "Scheduled2 Completed2".into())
    );
    assert_eq!(ids(conversation.history()), ["0", "0_update_1", "0_final"]);
    assert!(
        matches!(&conversation.history()[4], Message::User(prompt) if prompt.text() == "News of 0_update_1, 0_final.")
    );
}

#[tokio::test(start_paused = true)]
async fn a_reply_is_skipped_when_the_user_speaks_first_and_can_be_interrupted() {
    let (mut conversation, trace) = watched(&exporting(started().text("Half way.")));
    conversation.prompt("Export.").await.unwrap();
    assert!(conversation.wait_for_results().now_or_never().is_none() && conversation.wait_for_results().await);
    conversation.prompt("Well?").await.unwrap();
    assert!(conversation.wait_for_results().await);
    let token = CancelToken::new();
    token.cancel();
    conversation.reply().cancel_on(token).await.unwrap();
    assert_eq!(trace.text(), "Scheduled1 Skipped1 Scheduled1 Interrupted1");
    assert_eq!(ids(conversation.history()), ["0", "0_update_1", "0_final"]);
}

#[tokio::test(start_paused = true)]
async fn a_lone_run_drains_its_background_calls() {
    assert_eq!(ids(exporting(started()).run("Export.").await.unwrap().history()), ["0", "0_update_1", "0_final"]);
}

#[tokio::test(start_paused = true)]
async fn a_restored_conversation_gives_up_on_calls_that_were_running() {
    let agent = exporting(started().text("Lost."));
    let mut conversation = agent.conversation();
    conversation.prompt("Export.").await.unwrap();
    pass(15).await;
    let mut restored = agent.restore(Run::from_json(&conversation.save().to_json()).unwrap());
    restored.wait_idle().await.unwrap();
    assert_eq!(ids(restored.history()), ["0", "0_update_1", "0_final"]);
    assert!(results_in(restored.history())[2].error().unwrap().is_outcome_unknown());
}

#[tokio::test]
async fn an_opening_turn_withholds_tools_that_ignore_it() {
    let model = ScriptedModel::new().call("greet", "{}").text("Hello.").call("greet", "{}").text("Again.");
    let tools = registry_of([multiply_tool(), Trace::default().tool("greet", 0).ignore_on_enter()]);
    let mut conversation = Agent::builder(model).tools(tools).build().unwrap().conversation();
    conversation.open().await.unwrap();
    conversation.prompt("Hi.").await.unwrap();
    assert_eq!(
        results_in(conversation.history()).into_iter().map(kind).collect::<Vec<_>>(),
        [Some(ErrorKind::Policy), None]
    );
}

#[tokio::test]
async fn declarations_only_grow_at_their_end() {
    let (set, model) = (Toolset::builder("set").build(), ScriptedModel::new().text("1").text("2").text("3"));
    let tools = toolwright::Registry::builder().with(set.clone()).with(multiply_tool()).build().unwrap();
    let mut conversation = Agent::builder(model.clone()).tools(tools).build().unwrap().conversation();
    conversation.prompt("One.").await.unwrap();
    set.add(export_tool()).unwrap();
    conversation.prompt("Two.").await.unwrap();
    let without_multiply = exporting(model.clone());
    without_multiply.restore(Run::from_json(&conversation.save().to_json()).unwrap()).prompt("Three.").await.unwrap();
    let seen: Vec<_> =
        model.requests().into_iter().map(|request| (request.tools.join(" "), request.callable)).collect();
    assert_eq!(
        seen,
        [
            ("multiply".into(), None),
            ("multiply export".into(), None),
            ("multiply export".into(), Some(vec!["export".into()]))
        ]
    );
}

#[tokio::test(start_paused = true)]
async fn a_turns_stream_ends_although_its_background_call_goes_on_reporting() {
    let mut conversation = exporting(started()).conversation();
    let mut stream = conversation.prompt("Export.").stream();
    while stream.next().await.is_some() {}
    pass(30).await;
    assert!(stream.next().await.is_none());
}
