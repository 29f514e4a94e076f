//! Conversations, and their background work.

use std::sync::{Arc, Mutex};

use futures_util::FutureExt;
use toolwright::model::{Echo, Message};
use toolwright::testing::ScriptedModel;
use toolwright::{Agent, CancelToken, Conversation, ErrorKind, Registry, ReplyStatus, Templates, Toolset};

use crate::background::export_tool;
use crate::support::*;

fn exporting(model: ScriptedModel) -> Agent {
    Agent::builder(model).tools(registry_of([export_tool()])).build().unwrap()
}

/// A model that starts an export, which sends an update after 10 seconds and ends after 20.
fn starting_an_export() -> ScriptedModel {
    ScriptedModel::new().reply(reply_of(calls(&["export"]))).text("Started.")
}

/// The history is valid, and holds the export's first answer, its update and its final result.
#[track_caller]
fn assert_holds_the_whole_export(history: &[Message]) {
    assert_valid(history);
    assert_eq!(call_ids(results_in(history)), ["0", "0_update_1", "0_final"]);
}

/// One thing that `on_reply` was told.
#[derive(Clone, Debug, PartialEq)]
struct Notice {
    status: ReplyStatus,
    /// How many results it was about.
    results: usize,
}

#[derive(Clone, Default)]
struct Listener(Arc<Mutex<Vec<Notice>>>);

impl Listener {
    fn listen_to(&self, conversation: Conversation) -> Conversation {
        let notices = self.0.clone();
        conversation.on_reply(move |ids, status| notices.lock().unwrap().push(Notice { status, results: ids.len() }))
    }

    fn notices(&self) -> Vec<Notice> {
        self.0.lock().unwrap().clone()
    }
}

#[tokio::test]
async fn a_conversation_goes_on_in_another_process() {
    let agent = Agent::builder(Echo).build().unwrap();
    let mut conversation = agent.conversation();
    conversation.prompt("One.").await.unwrap();
    let saved = serde_json::to_value(&conversation).unwrap();

    let mut restored = agent.restore(serde_json::from_value(saved).unwrap());
    let run = restored.prompt("Two.").await.unwrap();
    assert_eq!(run.conversation_id(), conversation.run().conversation_id());
    assert_eq!(run.history().len(), 4, "the history holds both turns");
    assert_eq!(run.steps().len(), 1, "the steps are those of the new turn");
}

// Replies to background results

#[tokio::test(start_paused = true)]
async fn results_that_wait_together_share_one_reply() {
    let listener = Listener::default();
    let mut conversation = listener.listen_to(exporting(starting_an_export().text("Finished.")).conversation());
    conversation.prompt("Export.").await.unwrap();
    pass(30).await;

    let replies = conversation.wait_idle().await.unwrap();
    assert_eq!(replies.len(), 1);
    assert_eq!(replies[0].answer(), Some("Finished."));
    assert_eq!(
        listener.notices(),
        [Notice { status: ReplyStatus::Scheduled, results: 2 }, Notice { status: ReplyStatus::Completed, results: 2 }]
    );
    assert_holds_the_whole_export(conversation.history());
}

#[tokio::test(start_paused = true)]
async fn the_prompt_for_a_deferred_reply_is_a_template() {
    let agent = exporting(starting_an_export().text("Finished."));
    let mut conversation = agent.conversation().with_templates(&Templates::new().deferred_reply("News of {id}."));
    conversation.prompt("Export.").await.unwrap();
    pass(30).await;

    conversation.wait_idle().await.unwrap();
    let Message::User(prompt) = &conversation.history()[4] else { panic!("{:#?}", conversation.history()) };
    assert_eq!(prompt.text(), "News of 0_update_1, 0_final.");
}

#[tokio::test(start_paused = true)]
async fn waiting_for_results_lasts_until_there_is_one() {
    let mut conversation = exporting(starting_an_export()).conversation();
    conversation.prompt("Export.").await.unwrap();
    assert_eq!(conversation.wait_for_results().now_or_never(), None);
    assert!(conversation.wait_for_results().await);
}

/// A conversation in which the user spoke while the export's update was waiting for a reply.
async fn speak_before_the_reply(listener: &Listener) -> Conversation {
    let mut conversation = listener.listen_to(exporting(starting_an_export().text("Half way.")).conversation());
    conversation.prompt("Export.").await.unwrap();
    // A wait that is given up must tell the listener nothing.
    assert_eq!(conversation.wait_for_results().now_or_never(), None);
    assert!(conversation.wait_for_results().await);
    conversation.prompt("Well?").await.unwrap();
    conversation
}

#[tokio::test(start_paused = true)]
async fn a_reply_is_skipped_when_the_user_speaks_first() {
    let listener = Listener::default();
    let _conversation = speak_before_the_reply(&listener).await;
    assert_eq!(
        listener.notices(),
        [Notice { status: ReplyStatus::Scheduled, results: 1 }, Notice { status: ReplyStatus::Skipped, results: 1 }]
    );
}

#[tokio::test(start_paused = true)]
async fn a_cancelled_reply_is_interrupted_without_losing_its_results() {
    let listener = Listener::default();
    let mut conversation = speak_before_the_reply(&listener).await;
    let earlier = listener.notices().len();
    assert!(conversation.wait_for_results().await);

    let token = CancelToken::new();
    token.cancel();
    conversation.reply().cancel_on(token).await.unwrap();
    assert_eq!(
        listener.notices()[earlier..],
        [
            Notice { status: ReplyStatus::Scheduled, results: 1 },
            Notice { status: ReplyStatus::Interrupted, results: 1 }
        ]
    );
    assert_holds_the_whole_export(conversation.history());
}

#[tokio::test(start_paused = true)]
async fn a_lone_run_drains_its_background_calls() {
    let run = exporting(starting_an_export()).run("Export.").await.unwrap();
    assert_holds_the_whole_export(run.history());
}

#[tokio::test(start_paused = true)]
async fn a_restored_conversation_gives_up_on_calls_that_were_running() {
    let agent = exporting(starting_an_export().text("Lost."));
    let mut conversation = agent.conversation();
    conversation.prompt("Export.").await.unwrap();
    pass(15).await;

    let mut restored = agent.restore(reloaded(&conversation.save()));
    restored.wait_idle().await.unwrap();
    assert_holds_the_whole_export(restored.history());
    assert_outcome_unknown(results_in(restored.history())[2]);
}

#[tokio::test(start_paused = true)]
async fn a_turns_stream_ends_although_its_background_call_goes_on_reporting() {
    let mut conversation = exporting(starting_an_export()).conversation();
    let mut stream = conversation.prompt("Export.").stream();
    while stream.next().await.is_some() {}
    pass(30).await;
    assert!(stream.next().await.is_none());
}

// Which tools a turn has

#[tokio::test]
async fn an_opening_turn_withholds_tools_that_ignore_it() {
    let model = ScriptedModel::new().call("greet", "{}").text("Hello.").call("greet", "{}").text("Again.");
    let tools = registry_of([multiply_tool(), Trace::default().tool("greet", 0).ignore_on_enter()]);
    let mut conversation = Agent::builder(model).tools(tools).build().unwrap().conversation();
    conversation.open().await.unwrap();
    conversation.prompt("Hi.").await.unwrap();
    assert_eq!(kinds(results_in(conversation.history())), [Some(ErrorKind::Policy), None]);
}

/// Two turns. Between them `export` joins a toolset that comes before `multiply` in the registry.
async fn add_a_tool_between_turns(model: &ScriptedModel) -> Conversation {
    let set = Toolset::builder("set").build();
    let tools = Registry::builder().with(set.clone()).with(multiply_tool()).build().unwrap();
    let mut conversation = Agent::builder(model.clone()).tools(tools).build().unwrap().conversation();
    conversation.prompt("One.").await.unwrap();
    set.add(export_tool()).unwrap();
    conversation.prompt("Two.").await.unwrap();
    conversation
}

#[tokio::test]
async fn a_tool_added_between_turns_is_declared_last() {
    let model = ScriptedModel::new().text("1").text("2");
    add_a_tool_between_turns(&model).await;

    let requests = model.requests();
    assert_eq!(requests.len(), 2);
    assert_eq!(requests[0].tools, ["multiply"]);
    assert_eq!(requests[0].callable, None);
    assert_eq!(requests[1].tools, ["multiply", "export"]);
    assert_eq!(requests[1].callable, None);
}

#[tokio::test]
async fn a_tool_that_is_gone_stays_declared_without_being_callable() {
    let model = ScriptedModel::new().text("1").text("2").text("3");
    let conversation = add_a_tool_between_turns(&model).await;
    let without_multiply = exporting(model.clone());
    without_multiply.restore(reloaded(&conversation.save())).prompt("Three.").await.unwrap();

    let requests = model.requests();
    assert_eq!(requests.len(), 3);
    assert_eq!(requests[2].tools, ["multiply", "export"]);
    assert_eq!(requests[2].callable, Some(vec!["export".into()]));
}
