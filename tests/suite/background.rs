//! Tools that release the turn.

use std::sync::{Mutex, mpsc};
use std::time::Duration;

use futures_util::FutureExt;
use toolwright::{
    Context, Dialect, DuplicateBy, ErrorKind, Executor, Jobs, OnDuplicate, Registry, State, Template, Templates, Tool,
    ToolCall, ToolResult, Toolset, tool, toolbox,
};

use crate::support::*;

#[tool]
pub async fn export(#[arg(default = 10)] seconds: u64, context: &Context, call: &ToolCall) -> String {
    context.update("started");
    pass(seconds).await;
    context.update("half");
    pass(seconds).await;
    call.arguments().to_owned()
}

fn executor_of(tool: Tool) -> Executor {
    Executor::new(registry_of([tool]))
}

// Updates

/// An export that outlasts the executor's own time-out, which binds only a call that holds the turn.
fn long_export() -> ToolCall {
    call("export", "c", r#"{"seconds": 400}"#)
}

#[tokio::test(start_paused = true)]
async fn the_first_update_answers_the_call() {
    let first = executor_of(export_tool()).call(&long_export()).await;
    assert!(first.is_interim());
    assert!(first.text().starts_with("started\n"), "{first:?}");
    assert_eq!(first.call().id(), "c");
}

#[tokio::test(start_paused = true)]
async fn a_call_goes_on_running_after_its_first_update() {
    let executor = executor_of(export_tool());
    executor.call(&long_export()).await;
    assert_eq!(executor.jobs().running()[0].id(), "c");
}

#[tokio::test(start_paused = true)]
async fn what_follows_the_first_update_comes_under_ids_of_its_own() {
    let executor = executor_of(export_tool());
    executor.call(&long_export()).await;
    assert!(executor.jobs().wait_for_update().await);
    assert_eq!(call_ids(&executor.jobs().drain().await), ["c_update_1", "c_final"]);
}

#[tokio::test(start_paused = true)]
async fn there_is_no_update_to_wait_for_once_all_is_drained() {
    let executor = executor_of(export_tool());
    executor.call(&long_export()).await;
    executor.jobs().drain().await;
    assert!(!executor.jobs().wait_for_update().await);
}

#[tokio::test(start_paused = true)]
async fn the_final_result_passes_the_after_hooks() {
    let executor = Executor::builder(registry_of([export_tool()]))
        .after_call(|result| if result.is_interim() { result } else { result.with_outcome(Ok("seen".into())) })
        .build();
    let first = executor.call(&long_export()).await;
    assert!(first.text().starts_with("started\n"), "{first:?}");
    let later = executor.jobs().drain().await;
    assert_eq!(later[1].text(), "seen");
}

// Sends three updates, and hands its context out.
#[tool]
fn quick(context: Context, kept: State<Mutex<mpsc::Sender<Context>>>) -> u8 {
    for message in ["a", "b", "c"] {
        context.update(message);
    }
    kept.lock().unwrap().send(context).unwrap();
    7
}

#[tokio::test]
async fn a_sync_tool_can_send_updates() {
    let (keep, _kept) = mpsc::channel::<Context>();
    let executor = executor_of(quick_tool());
    let results = executor.run(calls(&["quick"])).state(Mutex::new(keep)).await;
    assert!(results[0].text().starts_with('a'), "{results:?}");
    assert_eq!(call_ids(&executor.jobs().drain().await), ["0_update_1", "0_update_2", "0_final"]);
}

#[tokio::test]
async fn a_context_kept_past_its_call_reports_nothing() {
    let (keep, kept) = mpsc::channel::<Context>();
    let executor = executor_of(quick_tool());
    executor.run(calls(&["quick"])).state(Mutex::new(keep)).await;
    executor.jobs().drain().await;

    let context = kept.recv().unwrap();
    let mut events = executor.events();
    context.update("late");
    context.progress("late");
    assert!(executor.jobs().take_updates().is_empty());
    assert!(events.next().now_or_never().is_none());
}

#[tokio::test(start_paused = true)]
async fn the_direct_call_collects_updates_instead_of_releasing_the_turn() {
    let result = registry_of([export_tool()]).call(&call("export", "c", "{}")).await;
    assert_eq!(result.text(), "{}");
    assert_eq!(result.updates(), ["started", "half"]);
}

#[tokio::test(start_paused = true)]
async fn a_mut_method_collects_updates_instead_of_releasing_the_turn() {
    struct Locked;
    #[toolbox(prefix = "")]
    impl Locked {
        #[tool]
        async fn work(&mut self, context: &Context) -> u8 {
            context.update("busy");
            pass(1).await;
            1
        }
    }
    let result = Executor::new(registry_of([Locked])).call(&call("work", "c", "{}")).await;
    assert_eq!(result.text(), "1");
    assert_eq!(result.updates(), ["busy"]);
}

#[tokio::test(start_paused = true)]
async fn uncollected_updates_do_not_pile_up() {
    #[tool]
    async fn flood(context: &Context) {
        for _ in 0..2_000 {
            context.update("again");
            tokio::task::yield_now().await;
        }
    }
    let executor = executor_of(flood_tool());
    executor.run(calls(&["flood"])).await;
    let waiting = executor.jobs().drain().await;
    assert!(waiting.len() <= 256, "{} results were kept", waiting.len());
    assert_eq!(waiting.last().unwrap().call().id(), "0_final");
}

// Duplicates

fn rejecting_export() -> Tool {
    export_tool().concurrent().on_duplicate(OnDuplicate::Reject)
}

/// The first two have the same arguments, spelled differently.
fn simultaneous_exports() -> [ToolCall; 3] {
    [call("export", "a", r#"{"seconds": 1}"#), call("export", "b", "{seconds: 1.0}"), call("export", "c", "{}")]
}

#[tokio::test(start_paused = true)]
async fn duplicates_are_rejected_by_name_even_when_simultaneous() {
    let results = executor_of(rejecting_export()).run(simultaneous_exports()).await;
    assert!(!results[0].is_error());
    assert_eq!(
        results[1].text(),
        r#"Error: export is already running as call a with {"seconds": 1}; wait for its result"#
    );
    assert!(results[2].is_error());
}

#[tokio::test(start_paused = true)]
async fn duplicates_can_go_by_arguments_instead() {
    let executor = executor_of(rejecting_export().duplicate_by(DuplicateBy::Arguments));
    let results = executor.run(simultaneous_exports()).await;
    let [first, same_arguments, other_arguments] = &results[..] else { panic!("{results:?}") };
    assert!(!first.is_error());
    assert!(same_arguments.is_error());
    assert!(!other_arguments.is_error());
}

#[tokio::test(start_paused = true)]
async fn a_call_is_no_duplicate_of_one_that_has_ended() {
    let executor = executor_of(rejecting_export().duplicate_by(DuplicateBy::Arguments));
    executor.run(simultaneous_exports()).await;
    executor.jobs().drain().await;
    let [_, once_rejected, _] = simultaneous_exports();
    let result = executor.call(&once_rejected).await;
    assert!(!result.is_error(), "{result:?}");
}

#[tokio::test(start_paused = true)]
async fn replace_is_denied_when_the_running_call_is_not_cancellable() {
    let executor = executor_of(export_tool().on_duplicate(OnDuplicate::Replace));
    let results = executor.run(calls(&["export"; 2])).await;
    assert_eq!(kind(&results[1]), Some(ErrorKind::Denied));
}

#[tokio::test(start_paused = true)]
async fn replace_cancels_the_running_call() {
    let executor = executor_of(export_tool().on_duplicate(OnDuplicate::Replace).cancellable());
    for result in executor.run(calls(&["export"; 2])).await {
        assert!(result.is_interim(), "{result:?}");
    }
    let ended = executor.jobs().take_updates();
    assert_eq!(call_ids(&ended), ["0_final"]);
    assert_eq!(kind(&ended[0]), Some(ErrorKind::Cancelled));
    assert_eq!(executor.jobs().running()[0].id(), "1");
}

/// Both `export`, and `raw` with its raw schema, want a duplicate confirmed.
fn confirming() -> Executor {
    let raw = Trace::default().tool("raw", 0).with_raw_schema(r#"{"type": "object"}"#);
    let tools = [export_tool().on_duplicate(OnDuplicate::Confirm), raw.on_duplicate(OnDuplicate::Confirm)];
    Executor::new(registry_of(tools))
}

fn first_unconfirmed_and_confirmed_exports() -> [ToolCall; 3] {
    [
        call("export", "first", r#"{"confirm_duplicate": null}"#),
        call("export", "unconfirmed", r#"{"confirm_duplicate": false}"#),
        call("export", "confirmed", r#"{"confirm_duplicate": true}"#),
    ]
}

#[tokio::test(start_paused = true)]
async fn confirm_adds_a_parameter_in_every_dialect() {
    let executor = confirming();
    for dialect in Dialect::ALL {
        for (name, schema, _) in crate::dialect_rules::declared(executor.registry(), *dialect) {
            assert!(schema["properties"]["confirm_duplicate"].is_object(), "{name} in {dialect:?}: {schema}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_duplicate_runs_only_when_it_is_confirmed() {
    let results = confirming().run(first_unconfirmed_and_confirmed_exports()).await;
    assert!(results[0].is_interim());
    assert_has(results[1].text(), &["set confirm_duplicate"]);
    assert!(results[2].is_interim());
}

#[tokio::test(start_paused = true)]
async fn a_function_never_sees_the_confirmation() {
    let executor = confirming();
    executor.run(first_unconfirmed_and_confirmed_exports()).await;
    let later = executor.jobs().drain().await;
    let final_results = later.iter().filter(|result| !result.is_interim());
    assert_eq!(texts(final_results), ["{}", "{}"]);
}

#[tokio::test(start_paused = true)]
async fn a_tool_with_a_raw_schema_never_sees_the_confirmation() {
    let result = confirming().call(&call("raw", "r", r#"{"x": 1, "confirm_duplicate": true}"#)).await;
    assert_eq!(result.text(), r#"{"x":1}"#);
}

// The model's own tools for running calls

/// Has `export`, which is cancellable and two toolsets deep, and `fixed`, which is not cancellable.
fn with_a_nested_cancellable_tool() -> Executor {
    let inner = Toolset::builder("inner").with(export_tool().cancellable()).build();
    let outer = Toolset::builder("outer").with(inner).with(export_tool().with_name("fixed")).build();
    Executor::new(registry_of([outer]))
}

/// Call 0 is cancellable, and call 1 is not.
async fn with_two_running_calls() -> Executor {
    let executor = with_a_nested_cancellable_tool();
    executor.run(calls(&["export", "fixed"])).await;
    executor
}

fn cancellation_of(id: &str) -> ToolCall {
    call("cancel_running_call", "x", &format!(r#"{{"id": "{id}"}}"#))
}

#[tokio::test(start_paused = true)]
async fn no_tools_are_added_when_nothing_is_cancellable() {
    assert_eq!(executor_of(export_tool()).definitions(Dialect::Gemini).len(), 1);
}

#[tokio::test(start_paused = true)]
async fn a_cancellable_tool_at_any_depth_adds_the_tools_for_running_calls() {
    let executor = with_a_nested_cancellable_tool();
    assert_eq!(executor.registry().names(), ["cancel_running_call", "export", "fixed", "list_running_calls"]);
}

#[tokio::test(start_paused = true)]
async fn the_list_of_running_calls_says_which_are_cancellable() {
    let executor = with_a_nested_cancellable_tool();
    let results = executor.run(calls(&["export", "fixed", "list_running_calls"])).await;
    let listed = json(results[2].text());
    assert_eq!(listed.as_array().unwrap().len(), 2);
    assert_eq!(listed[0]["cancellable"], true);
    assert_eq!(listed[1]["cancellable"], false);
}

#[tokio::test(start_paused = true)]
async fn the_model_cannot_list_another_conversations_calls() {
    let executor = with_two_running_calls().await;
    let results = executor.fork().run([call("list_running_calls", "y", "")]).await;
    assert_eq!(results[0].text(), "[]");
}

#[tokio::test(start_paused = true)]
async fn the_model_cannot_cancel_another_conversations_call() {
    let executor = with_two_running_calls().await;
    let results = executor.fork().run([cancellation_of("0")]).await;
    assert_eq!(kind(&results[0]), Some(ErrorKind::NotFound));

    let from_its_own = executor.run([cancellation_of("0")]).await;
    assert_eq!(kind(&from_its_own[0]), None, "the call was still there to be cancelled");
}

#[tokio::test(start_paused = true)]
async fn the_model_can_cancel_only_a_cancellable_call() {
    let executor = with_two_running_calls().await;
    let results = executor.run([cancellation_of("0"), cancellation_of("1")]).await;
    assert_eq!(kinds(&results), [None, Some(ErrorKind::Denied)]);

    let ended = executor.jobs().drain().await;
    assert_eq!(call_ids(&ended), ["0_final", "1_update_1", "1_final"]);
    assert_has(ended[0].text(), &["Cancelled: the model cancelled it"]);
}

// Cancelling

#[tokio::test(start_paused = true)]
async fn a_critical_stretch_is_not_interrupted() {
    #[tool(cancellable)]
    async fn commit(context: &Context, trace: State<Trace>) {
        let guard = context.uninterruptible();
        context.update("committing");
        pass(5).await;
        trace.push("committed");
        drop(guard);
        pass(5).await;
        trace.push("tidied");
    }
    let trace = Trace::default();
    let executor = executor_of(commit_tool());
    executor.run(calls(&["commit"])).state(trace.clone()).await;
    let ended = executor.jobs().drain().await;
    assert_eq!(kind(&ended[0]), Some(ErrorKind::Cancelled));
    assert_eq!(trace.entries(), ["committed"]);
}

#[tokio::test(start_paused = true)]
async fn a_cancel_before_the_first_poll_still_resolves_the_call() {
    let trace = Trace::default();
    let executor = executor_of(trace.tool("slow", 9).cancellable());
    let mut batch = executor.run(calls(&["slow"])).into_future();
    assert!((&mut batch).now_or_never().is_none());

    assert!(executor.jobs().cancel("0"));
    let results = batch.await;
    assert_eq!(results[0].text(), "Cancelled: the application cancelled it; the call did not run");
    assert_eq!(trace.entries(), NOTHING);
}

#[tokio::test(start_paused = true)]
async fn cancelling_an_unknown_id_finds_no_call() {
    let executor = executor_of(export_tool().cancellable());
    executor.run(calls(&["export"])).await;
    assert!(!executor.jobs().cancel("another"));
}

/// Blocks until the call is cancelled, but gives up after a minute or so.
fn block_until_cancelled(context: &Context) {
    for _ in 0..60_000 {
        std::thread::sleep(Duration::from_millis(1));
        if context.is_cancelled() {
            return;
        }
    }
}

#[tokio::test]
async fn a_sync_tool_sees_that_it_is_cancelled() {
    let (sender, mut is_cancelled) = tokio::sync::mpsc::unbounded_channel();
    let spin = Tool::from_blocking_fn("spin", move |_: serde_json::Value, context| {
        _ = sender.send(context.is_cancelled());
        context.update("started");
        block_until_cancelled(&context);
        _ = sender.send(context.is_cancelled());
        Ok(())
    });
    let executor = executor_of(spin.cancellable());
    assert!(executor.call(&call("spin", "s", "{}")).await.is_interim());
    assert!(executor.jobs().cancel("s"));
    assert_eq!(is_cancelled.recv().await, Some(false), "at the start");
    assert_eq!(is_cancelled.recv().await, Some(true), "at the end");
}

// How long a background call lives

fn with_a_five_second_time_out() -> Executor {
    executor_of(export_tool().with_timeout(Duration::from_secs(5)))
}

#[tokio::test(start_paused = true)]
async fn a_background_call_keeps_its_own_time_out() {
    let executor = with_a_five_second_time_out();
    executor.run(calls(&["export"])).await;
    let ended = executor.jobs().drain().await;
    assert_eq!(kind(&ended[0]), Some(ErrorKind::Timeout));
}

#[tokio::test(start_paused = true)]
async fn dropping_the_executor_leaks_no_task() {
    let executor = with_a_five_second_time_out();
    // One call has timed out, and three are running.
    executor.run(calls(&["export"])).await;
    executor.jobs().drain().await;
    executor.run(calls(&["export"; 3])).await;
    assert!(alive_tasks() > 0);

    drop(executor);
    pass(1).await;
    assert_eq!(alive_tasks(), 0);
}

fn with_exports_owned_by(jobs: &Jobs) -> Executor {
    let exports = Toolset::builder("exports").with(export_tool()).jobs(jobs).build();
    Executor::new(registry_of([exports]))
}

#[tokio::test(start_paused = true)]
async fn a_toolset_can_own_its_calls_past_the_executor() {
    let jobs = Jobs::new();
    let executor = with_exports_owned_by(&jobs);
    executor.run(calls(&["export"])).await;
    assert!(executor.jobs().drain().await.is_empty());
    drop(executor);
    assert_eq!(call_ids(&jobs.drain().await), ["0_update_1", "0_final"]);
}

#[tokio::test(start_paused = true)]
async fn dropping_a_toolsets_jobs_ends_its_calls() {
    let jobs = Jobs::new();
    with_exports_owned_by(&jobs).run(calls(&["export"])).await;
    drop(jobs);
    pass(1).await;
    assert_eq!(alive_tasks(), 0);
}

// Templates

#[tokio::test(start_paused = true)]
async fn the_innermost_template_wins() {
    let shouting = Template::from_fn(|values| values.message.to_uppercase());
    let inner = Toolset::builder("inner")
        .with(export_tool().with_name("a"))
        .templates(Templates::new().update(shouting))
        .build();
    let outer = Toolset::builder("outer")
        .with(inner)
        .with(export_tool().with_name("b"))
        .templates(Templates::new().update("outer {name} {id} {other}"))
        .build();
    let tools = Registry::builder().with(outer).with(export_tool()).build().unwrap();
    let executor = Executor::builder(tools).templates(Templates::new().update("executor {message}")).build();

    let results = executor.run(calls(&["a", "b", "export"])).await;
    assert_eq!(texts(&results), ["STARTED", "outer b 1 {other}", "executor started"]);
}

/// The result of a second export, with both texts for duplicates replaced.
async fn templated_duplicate(policy: OnDuplicate) -> ToolResult {
    let templates = Templates::new().duplicate_rejected("busy with {id}").duplicate_unconfirmed("confirm {name}");
    let executor = Executor::builder(registry_of([export_tool().on_duplicate(policy)])).templates(templates).build();
    executor.run(calls(&["export", "export"])).await.remove(1)
}

#[tokio::test(start_paused = true)]
async fn the_text_for_a_rejected_duplicate_is_a_template() {
    let result = templated_duplicate(OnDuplicate::Reject).await;
    assert_has(result.text(), &["busy with 0"]);
}

#[tokio::test(start_paused = true)]
async fn the_text_for_an_unconfirmed_duplicate_is_a_template() {
    let result = templated_duplicate(OnDuplicate::Confirm).await;
    assert_has(result.text(), &["confirm export"]);
}
