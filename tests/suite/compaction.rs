//! Conversations that outgrow the window.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};
use toolwright::model::{
    Capabilities, Compaction, Delta, Message, Model, ModelError, ModelErrorKind, Prompt, Reply, Request, Settings,
    Usage,
};
use toolwright::testing::{MemoryStore, ScriptedModel};
use toolwright::{Agent, AgentBuilder, Attachment, Run, RunEvent, Stop, Tool, ToolCall, ToolResult};

use crate::history_rules::{check, signature};
use crate::replies::*;
use crate::server::{Response, Server, model};
use crate::support::*;

/// A tool that returns so many bytes.
fn page(bytes: usize) -> Tool {
    Tool::from_fn("page", move |_: Value, _| std::future::ready(Ok("x".repeat(bytes))))
}

fn both_views(tokens: u64) -> [Compaction; 2] {
    [Compaction::drop_results_past(tokens), Compaction::summarize_past(tokens)]
}

/// A server that refuses over 64 KB and any invalid history, and otherwise calls `page` until step 1,000.
async fn strict_server(format: &'static str) -> String {
    let steps = AtomicUsize::new(0);
    Server::answering(move |request| {
        if request.text.len() > 64_000 {
            return overflow(format);
        }
        let body = request.body();
        if let Err(rule) = check(format, &body) {
            return Response::new(400, rule);
        }
        if request.text.contains("Write a summary") {
            return reply(format, &[text("Many pages were read.")], End::Done);
        }
        match steps.fetch_add(1, Ordering::Relaxed) + 1 {
            1_000 => answer(format),
            step => {
                let call = call_of("page", &format!("call_{step}"), json!({}));
                reply(format, &[Piece::Thinking(signature(&body, usize::MAX)), call], End::Calls)
            }
        }
    })
    .await
}

async fn assert_finishes_a_thousand_steps(format: &'static str) {
    for view in both_views(u64::MAX) {
        let model = model(format, &strict_server(format).await).build().unwrap();
        let settings = Settings::new().max_steps(1_000).compaction(view);
        let agent = Agent::builder(model).tools(registry_of([page(3_000)])).settings(settings).build().unwrap();
        let run = agent.run("Read every page.").await.unwrap();
        assert_eq!(run.answer(), Some("Done."), "{view:?}");
        assert_eq!(run.results().filter(|result| result.text().len() == 3_000).count(), 999, "{view:?}");
    }
}

#[tokio::test]
async fn a_thousand_steps_fit_through_64_kb_on_chat() {
    assert_finishes_a_thousand_steps("chat").await;
}

#[tokio::test]
async fn a_thousand_steps_fit_through_64_kb_on_responses() {
    assert_finishes_a_thousand_steps("responses").await;
}

#[tokio::test]
async fn a_thousand_steps_fit_through_64_kb_on_anthropic() {
    assert_finishes_a_thousand_steps("anthropic").await;
}

#[tokio::test]
async fn a_thousand_steps_fit_through_64_kb_on_gemini() {
    assert_finishes_a_thousand_steps("gemini").await;
}

/// A model with a window, which calls `page` until a run has so many calls, and numbers its summaries.
#[derive(Clone)]
struct Reader {
    window_bytes: usize,
    calls_left: Arc<AtomicUsize>,
    steps: Arc<Mutex<Vec<Vec<Message>>>>,
    summaries: Trace,
}

impl Reader {
    fn new(calls: usize, window_bytes: usize) -> Self {
        Self { window_bytes, calls_left: Arc::new(calls.into()), steps: Arc::default(), summaries: Trace::default() }
    }

    /// The history of each request that was accepted and was not for a summary.
    fn steps(&self) -> Vec<Vec<Message>> {
        self.steps.lock().unwrap().clone()
    }

    fn last_step(&self) -> Vec<Message> {
        self.steps().pop().unwrap()
    }

    fn agent(&self, page_bytes: usize, view: Compaction) -> AgentBuilder {
        let settings = Settings::new().max_steps(500).compaction(view);
        Agent::builder(self.clone()).tools(registry_of([page(page_bytes)])).settings(settings)
    }
}

impl Model for Reader {
    fn name(&self) -> &str {
        "reader"
    }

    async fn respond(&self, request: Request<'_>) -> Result<Reply, ModelError> {
        assert_valid(request.history());
        if words(request.history()).len() > self.window_bytes {
            return Err(ModelError::new(ModelErrorKind::ContextOverflow, "Too long."));
        }
        if request.is_summary() {
            self.summaries.push(words(request.history()));
            let summary = format!("Summary {}.", self.summaries.entries().len());
            request.emit(Delta::Text(summary.clone()));
            return Ok(Reply::new(summary).with_usage(Usage::new(100, 0)));
        }
        self.steps.lock().unwrap().push(request.history().to_vec());
        let reply = match self.calls_left.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |left| left.checked_sub(1))
        {
            Ok(left) => reply_of([ToolCall::new("page", "{}").with_id(format!("c{left}"))]),
            Err(_) => Reply::new("Done."),
        };
        Ok(reply.with_usage(Usage::default()))
    }
}

/// All that a model reads of these messages.
fn words(history: &[Message]) -> String {
    let mut words = Vec::new();
    for message in history {
        match message {
            Message::User(prompt) => words.push(prompt.text()),
            Message::Assistant(reply) => {
                words.push(reply.text());
                words.extend(reply.calls().iter().flat_map(|call| [call.id(), call.arguments()]));
            }
            Message::Results(results) => words.extend(texts(results.iter())),
            _ => {}
        }
    }
    words.join(" ")
}

const NO_WINDOW: usize = usize::MAX;

#[tokio::test]
async fn below_the_threshold_the_whole_history_is_sent() {
    for view in both_views(10_000) {
        let reader = Reader::new(5, NO_WINDOW);
        let run = reader.agent(1_000, view).build().unwrap().run("Read.").await.unwrap();
        assert_eq!(reader.last_step(), run.history()[..11]);
    }
}

#[tokio::test]
async fn what_is_sent_stays_within_the_threshold_and_keeps_the_prompt() {
    for view in both_views(4_000) {
        let reader = Reader::new(200, NO_WINDOW);
        reader.agent(1_000, view).build().unwrap().run("Read.").await.unwrap();
        for sent in reader.steps().iter().map(|history| words(history)) {
            assert!(sent.len() <= 16_000 && sent.starts_with("Read."), "{view:?}: {sent}");
        }
    }
}

#[tokio::test]
async fn what_is_sent_rarely_changes_its_start() {
    for view in both_views(20_000) {
        let reader = Reader::new(300, NO_WINDOW);
        reader.agent(1_000, view).build().unwrap().run("Read.").await.unwrap();
        let changes = reader.steps().windows(2).filter(|pair| !pair[1].starts_with(&pair[0])).count();
        assert!((1..=8).contains(&changes), "{view:?}: {changes}");
    }
}

#[tokio::test]
async fn old_results_give_way_to_a_note_and_the_newest_stay() {
    let reader = Reader::new(4, NO_WINDOW);
    reader.agent(4_000, Compaction::drop_results_past(4_000)).build().unwrap().run("Read.").await.unwrap();
    let note = "[This old result is left out to save room.]";
    assert_eq!(texts(results_in(&reader.last_step())), [note, note, note, &"x".repeat(4_000)]);
}

#[tokio::test]
async fn every_call_that_is_no_longer_sent_was_summarised_on_top_of_the_summary_before() {
    let reader = Reader::new(60, NO_WINDOW);
    reader.agent(1_000, Compaction::summarize_past(4_000)).build().unwrap().run("Read.").await.unwrap();
    let summaries = reader.summaries.entries();
    assert_has(&summaries[1], &["Summary 1."]);
    assert_has(&words(&reader.last_step()), &[&format!("Summary {}.", summaries.len())]);
    let seen = summaries.concat() + &words(&reader.last_step());
    for call in 1..=60 {
        assert_eq!(seen.matches(&format!(" c{call} ")).count(), 1, "{call}");
    }
}

#[tokio::test]
async fn without_a_compaction_an_overflow_fails_the_turn() {
    let agent = Agent::builder(Reader::new(5, 2_000)).tools(registry_of([page(1_000)])).build().unwrap();
    let error = agent.run("Read.").await.unwrap_err();
    assert_eq!(error.model_error().unwrap().kind(), ModelErrorKind::ContextOverflow);
}

#[tokio::test]
async fn a_result_that_is_larger_than_the_window_is_cut_in_what_is_sent() {
    for view in both_views(u64::MAX) {
        let reader = Reader::new(3, 20_000);
        let run = reader.agent(200_000, view).build().unwrap().run("Read.").await.unwrap();
        assert_has(&words(&reader.last_step()), &["of 200000 bytes are missing"]);
        assert_eq!(run.results().last().unwrap().text().len(), 200_000);
    }
}

#[tokio::test]
async fn a_prompt_that_is_larger_than_the_window_fails_its_own_turn_and_no_other() {
    for view in both_views(u64::MAX) {
        let reader = Reader::new(3, 20_000);
        let mut conversation = reader.agent(1_000, view).build().unwrap().conversation();
        conversation.prompt("Remember the word plum.").await.unwrap();
        let error = conversation.prompt("y".repeat(50_000)).await.unwrap_err();
        assert_eq!(error.model_error().unwrap().kind(), ModelErrorKind::ContextOverflow);
        assert_eq!(json(&conversation.save().to_json())["view"], Value::Null, "{view:?}");

        assert_eq!(conversation.prompt("Never mind.").await.unwrap().answer(), Some("Done."));
    }
}

#[tokio::test]
async fn a_history_that_is_many_windows_long_is_summarised_in_pieces() {
    let reader = Reader::new(0, 20_000);
    let history = (0..200).map(|number| Message::User(Prompt::new(format!("fact {number} {}", "z".repeat(1_000)))));
    let agent = reader.agent(0, Compaction::summarize_past(u64::MAX)).build().unwrap();
    agent.resume(Run::from_history(history).unwrap()).await.unwrap();
    let seen = reader.summaries.entries().concat() + &words(&reader.last_step());
    for number in 0..200 {
        assert_has(&seen, &[&format!("fact {number} ")]);
    }
}

#[tokio::test]
async fn a_loaded_conversation_sends_the_same_and_asks_for_no_summary_again() {
    for view in both_views(4_000) {
        let reader = Reader::new(20, NO_WINDOW);
        let store = MemoryStore::new();
        let agent = reader.agent(1_000, view).store(store.clone()).build().unwrap();
        let run = agent.run("Read.").await.unwrap();
        let (before, summaries) = (reader.last_step(), reader.summaries.entries());

        let mut stored = agent.load(run.conversation_id()).await.unwrap().unwrap();
        assert_eq!(*stored.run(), reloaded(&run), "{view:?}");
        stored.prompt("More.").await.unwrap();
        assert!(words(&reader.last_step()).starts_with(&words(&before)), "{view:?}");
        assert_eq!(reader.summaries.entries(), summaries, "{view:?}");
    }
}

#[test]
fn a_saved_view_that_does_not_fit_its_history_is_damage() {
    let mut saved = json(&Run::new("Go.", Settings::new()).unwrap().to_json());
    saved["view"] = json!({"start": 2});
    assert_has(&Run::from_json(&saved.to_string()).unwrap_err().to_string(), &["view does not fit"]);
}

fn summarizing(reader: &Reader) -> AgentBuilder {
    reader.agent(1_000, Compaction::summarize_past(4_000))
}

#[tokio::test]
async fn summaries_count_toward_usage_and_are_no_steps() {
    let reader = Reader::new(40, NO_WINDOW);
    let run = reloaded(&summarizing(&reader).build().unwrap().run("Read.").await.unwrap());
    assert_eq!(run.usage().input, 100 * reader.summaries.entries().len() as u64);
    assert_eq!(run.steps().len(), 41);
}

#[tokio::test]
async fn a_summary_can_spend_the_budget() {
    let agent = summarizing(&Reader::new(40, NO_WINDOW)).settings(Settings::new().max_tokens(100)).build().unwrap();
    assert_eq!(agent.run("Read.").await.unwrap().stop(), Some(&Stop::TokenBudget));
}

#[tokio::test]
async fn a_summary_is_not_streamed() {
    let mut stream = summarizing(&Reader::new(40, NO_WINDOW)).build().unwrap().run("Read.").stream();
    let mut streamed = String::new();
    while let Some(event) = stream.next().await {
        if let RunEvent::Delta(Delta::Text(text)) = event {
            streamed += &text;
        }
    }
    assert_eq!(streamed, "Done.");
}

#[tokio::test]
async fn another_model_can_write_the_summaries_behind_the_hooks() {
    let reader = Reader::new(16, NO_WINDOW);
    let writer = ScriptedModel::new().text("By another.").text("By another.");
    let agent = summarizing(&reader).summary_model(writer.clone());
    let agent = agent.before_step(async |request, _| Ok(request.with_instructions("Hooked.")));
    agent.build().unwrap().run("Read.").await.unwrap();
    assert_has(&words(&reader.last_step()), &["By another."]);
    assert_eq!(writer.requests()[0].instructions.as_deref(), Some("Hooked."));
}

#[tokio::test]
async fn messages_that_get_no_summary_are_left_out_with_a_note() {
    let reader = Reader::new(16, NO_WINDOW);
    let silent = ScriptedModel::new().text("").text("").text("").text("").text("").text("");
    let run = summarizing(&reader).summary_model(silent).build().unwrap().run("Read.").await.unwrap();
    assert_has(&words(&reader.last_step()), &["left out to save room"]);
    assert_eq!(run.results().count(), 16);
}

#[tokio::test]
async fn a_turn_whose_summary_failed_can_be_resumed() {
    let reader = Reader::new(16, NO_WINDOW);
    let flaky =
        ScriptedModel::new().error(ModelError::new(ModelErrorKind::Unavailable, "Down.")).text("Late.").text("Late.");
    let agent = summarizing(&reader).summary_model(flaky).build().unwrap();
    let failed = agent.run("Read.").await.unwrap_err().into_run().unwrap();
    agent.resume(reloaded(&failed)).await.unwrap();
    assert_has(&words(&reader.last_step()), &["Late."]);
}

#[tokio::test]
async fn a_reply_that_calls_a_tool_is_no_summary_and_is_asked_for_again_without_tools() {
    let leak = r#"<tool_call>{"name": "page", "arguments": {}}</tool_call>"#;
    let first_replies = [
        ScriptedModel::new().reply(Reply::new("Let me look.").with_call(ToolCall::new("page", "{}"))),
        ScriptedModel::new().text(leak),
        ScriptedModel::new().error(ModelError::new(ModelErrorKind::FailedCall, "The model called a tool.")),
    ];
    for writer in first_replies {
        let reader = Reader::new(16, NO_WINDOW);
        let writer = writer.text("Good.").text("Good.");
        summarizing(&reader).summary_model(writer.clone()).build().unwrap().run("Read.").await.unwrap();
        let requests = writer.requests();
        assert_eq!(requests[1].history, requests[0].history);
        assert_eq!(requests[1].tools, NOTHING);
    }
}

#[tokio::test]
async fn a_summary_is_not_held_to_the_runs_sampling() {
    let mut plain = Capabilities::default();
    plain.sampling = false;
    let writer = ScriptedModel::new().text("Good.").text("Good.").with_capabilities(plain);
    let agent =
        summarizing(&Reader::new(16, NO_WINDOW)).summary_model(writer).settings(Settings::new().temperature(0.2));
    assert_eq!(agent.build().unwrap().run("Read.").await.unwrap().answer(), Some("Done."));
}

#[tokio::test]
async fn a_summary_without_usage_stops_a_run_that_has_a_budget() {
    let agent = summarizing(&Reader::new(16, NO_WINDOW)).summary_model(ScriptedModel::new().text("Good."));
    let run = agent.build().unwrap().run("Read.").settings(Settings::new().max_tokens(9_000)).await.unwrap();
    assert_eq!(run.stop(), Some(&Stop::UsageUnknown));
}

fn prompt(text: &str) -> Message {
    Message::User(Prompt::new(text))
}

fn said(text: &str) -> Message {
    Message::Assistant(Reply::new(text))
}

fn step(id: &str, arguments: Value, result: &str) -> [Message; 2] {
    let call = call("page", id, &arguments.to_string());
    let results = [ToolResult::new(&call, Ok(result.into()))];
    [Message::Assistant(reply_of([call])), Message::Results(results.into())]
}

/// What the model reads when it goes on from this history.
async fn read_after(history: Vec<Message>, view: Compaction, window_bytes: usize) -> Reader {
    let reader = Reader::new(0, window_bytes);
    reader.agent(0, view).build().unwrap().resume(Run::from_history(history).unwrap()).await.unwrap();
    reader
}

#[tokio::test]
async fn the_last_answer_stays_for_the_prompt_that_follows_it() {
    for view in both_views(1_000) {
        let long = "a".repeat(5_000);
        let reader = read_after(vec![prompt("Write."), said(&long), prompt("Shorter.")], view, NO_WINDOW).await;
        assert_has(&words(&reader.last_step()), &[&long]);
    }
}

#[tokio::test]
async fn a_result_that_the_model_has_not_read_stays_when_background_results_follow_it() {
    for view in both_views(1_000) {
        let fresh = "f".repeat(5_000);
        let history = [&[prompt("Go.")], &step("new", json!({}), &fresh)[..]].concat();
        let mut run = Run::from_history(history).unwrap();
        run.post([ToolResult::new(&call("page", "job_final", "{}"), Ok("Finished.".into()))]);
        let reader = Reader::new(0, NO_WINDOW);
        reader.agent(0, view).build().unwrap().resume(run).await.unwrap();
        assert_has(&words(&reader.last_step()), &[&fresh, "Finished."]);
    }
}

/// A small prompt, a long one, a call with long arguments, and then small steps.
fn history_with_long_messages() -> Vec<Message> {
    let write = step("write", json!({"path": "notes.txt", "text": "w".repeat(30_000)}), "Written.");
    let opening = [prompt("My name is Ann."), prompt(&"p".repeat(30_000))];
    let steps = [write, step("small", json!({}), "Small."), step("last", json!({}), &"l".repeat(9_000))];
    [&opening[..], &steps.concat(), &[prompt("Who am I?")]].concat()
}

#[tokio::test]
async fn one_long_old_message_is_shortened_and_takes_no_others_with_it() {
    let reader = read_after(history_with_long_messages(), Compaction::drop_results_past(8_000), NO_WINDOW).await;
    assert_has(&words(&reader.last_step()), &["My name is Ann.", "notes.txt", "bytes are left out here"]);
}

#[tokio::test]
async fn a_message_that_is_too_long_to_summarise_takes_no_others_with_it() {
    let reader = read_after(history_with_long_messages(), Compaction::summarize_past(8_000), 20_000).await;
    assert_has(&reader.summaries.entries().concat(), &["My name is Ann.", "notes.txt", "Small."]);
}

#[tokio::test]
async fn a_pdf_is_not_counted_as_text() {
    let pdf = Prompt::new("Read this.").with_attachment(Attachment::from_bytes("application/pdf", vec![0; 450_000]));
    let history = vec![Message::User(pdf), said("Read."), prompt("What does clause 3 say?")];
    let reader = read_after(history.clone(), Compaction::drop_results_past(100_000), NO_WINDOW).await;
    assert_eq!(reader.last_step(), history);
}
