//! Tools that release the turn.

use std::sync::{Mutex, mpsc};
use std::time::Duration;

use futures_util::FutureExt;
use toolwright::{
    Context, Dialect, DuplicateBy, ErrorKind, Executor, Jobs, OnDuplicate, State, Template, Templates, ToolCall,
    ToolResult, Toolset, tool, toolbox,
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

fn ids(results: &[ToolResult]) -> Vec<&str> {
    results.iter().map(|result| result.call().id()).collect()
}

fn tasks() -> usize {
    tokio::runtime::Handle::current().metrics().num_alive_tasks()
}

#[tokio::test(start_paused = true)]
async fn the_first_update_answers_the_call_and_the_rest_follow_as_pairs() {
    let executor = Executor::builder(registry_of([export_tool()]))
        .after_call(|it| if it.is_interim() { it } else { it.with_outcome(Ok("seen".into())) })
        .build();
    let first = executor.call(&call("export", "c", r#"{"seconds": 400}"#)).await;
    assert!(first.is_interim() && first.text().starts_with("started\n") && first.call().id() == "c");
    assert_eq!(executor.jobs().running()[0].id(), "c");
    assert!(executor.jobs().wait_for_update().await);
    // Past the executor's own time-out, which binds only a call that holds the turn.
    let later = executor.jobs().drain().await;
    assert_eq!((ids(&later), later[1].text()), (vec!["c_update_1", "c_final"], "seen"));
    assert!(!executor.jobs().wait_for_update().await);
}

#[tokio::test]
async fn a_sync_tool_can_update_and_a_kept_context_is_harmless() {
    #[tool]
    fn quick(context: Context, kept: State<Mutex<mpsc::Sender<Context>>>) -> u8 {
        ["a", "b", "c"].into_iter().for_each(|message| context.update(message));
        kept.lock().unwrap().send(context).unwrap();
        7
    }
    let (keep, kept) = mpsc::channel::<Context>();
    let executor = Executor::new(registry_of([quick_tool()]));
    assert!(executor.run(calls(&["quick"])).state(Mutex::new(keep)).await[0].text().starts_with('a'));
    assert_eq!(ids(&executor.jobs().drain().await), ["0_update_1", "0_update_2", "0_final"]);
    let (context, mut events) = (kept.recv().unwrap(), executor.events());
    context.update("late");
    context.progress("late");
    assert!(executor.jobs().take_updates().is_empty() && events.next().now_or_never().is_none());
}

#[tokio::test(start_paused = true)]
async fn the_direct_call_and_a_mut_method_release_nothing() {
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
    let direct = registry_of([export_tool()]).call(&call("export", "c", "{}")).await;
    assert_eq!((direct.text(), direct.updates().join(" ")), ("{}", "started half".into()));
    let locked = Executor::new(registry_of([Locked])).call(&call("work", "c", "{}")).await;
    assert_eq!((locked.text(), locked.updates().join(" ")), ("1", "busy".into()));
}

#[tokio::test(start_paused = true)]
async fn duplicates_are_rejected_by_name_or_by_arguments_even_when_simultaneous() {
    let tool = || export_tool().concurrent().on_duplicate(OnDuplicate::Reject);
    let batch =
        || [call("export", "a", r#"{"seconds": 1}"#), call("export", "b", "{seconds: 1.0}"), call("export", "c", "{}")];
    let results = Executor::new(registry_of([tool()])).run(batch()).await;
    assert_eq!(
        results[1].text(),
        r#"Error: export is already running as call a with {"seconds": 1}; wait for its result"#
    );
    assert!(!results[0].is_error() && results[2].is_error());
    let executor = Executor::new(registry_of([tool().duplicate_by(DuplicateBy::Arguments)]));
    assert_eq!(executor.run(batch()).await.iter().map(ToolResult::is_error).collect::<Vec<_>>(), [false, true, false]);
    executor.jobs().drain().await;
    assert!(!executor.call(&batch()[1]).await.is_error());
}

#[tokio::test(start_paused = true)]
async fn replace_cancels_the_running_call_if_it_can() {
    let tool = || export_tool().on_duplicate(OnDuplicate::Replace);
    assert_eq!(
        kind(&Executor::new(registry_of([tool()])).run(calls(&["export"; 2])).await[1]),
        Some(ErrorKind::Denied)
    );
    let executor = Executor::new(registry_of([tool().cancellable()]));
    assert!(executor.run(calls(&["export"; 2])).await.iter().all(ToolResult::is_interim));
    let ended = executor.jobs().take_updates();
    assert_eq!(
        (ids(&ended), kind(&ended[0]), executor.jobs().running()[0].id()),
        (vec!["0_final"], Some(ErrorKind::Cancelled), "1")
    );
}

#[tokio::test(start_paused = true)]
async fn confirm_adds_a_boolean_that_the_function_never_sees() {
    let raw = Trace::default().tool("raw", 0).with_raw_schema(r#"{"type": "object"}"#);
    let executor = Executor::new(registry_of([export_tool(), raw].map(|tool| tool.on_duplicate(OnDuplicate::Confirm))));
    for dialect in Dialect::ALL {
        let declared = crate::dialect_rules::declared(executor.registry(), *dialect);
        assert!(declared.iter().all(|(_, schema, _)| schema["properties"]["confirm_duplicate"].is_object()));
    }
    let confirmations =
        ["null", "false", "true"].map(|value| call("export", value, &format!(r#"{{"confirm_duplicate": {value}}}"#)));
    let results = executor.run(confirmations).await;
    assert!(results[0].is_interim() && results[1].text().contains("set confirm_duplicate") && results[2].is_interim());
    assert_eq!(texts(executor.jobs().drain().await.iter().filter(|result| !result.is_interim())), ["{}", "{}"]);
    assert_eq!(executor.call(&call("raw", "r", r#"{"x": 1, "confirm_duplicate": true}"#)).await.text(), r#"{"x":1}"#);
}

#[tokio::test(start_paused = true)]
async fn the_model_can_list_and_cancel_its_own_conversations_calls() {
    assert_eq!(Executor::new(registry_of([export_tool()])).definitions(Dialect::Gemini).len(), 1);
    let nested = Toolset::builder("outer").with(Toolset::builder("inner").with(export_tool().cancellable()).build());
    let executor = Executor::new(registry_of([nested.with(export_tool().with_name("fixed")).build()]));
    assert_eq!(executor.registry().names(), ["cancel_running_call", "export", "fixed", "list_running_calls"]);
    let listed = executor.run(calls(&["export", "fixed", "list_running_calls"])).await.remove(2);
    assert_eq!(
        json(listed.text()).as_array().unwrap().iter().map(|job| job["cancellable"] == true).collect::<Vec<_>>(),
        [true, false]
    );
    let cancel = |id: &str| call("cancel_running_call", "x", &format!(r#"{{"id": "{id}"}}"#));
    let other = executor.fork().run([cancel("0"), call("list_running_calls", "y", "")]).await;
    assert_eq!((kind(&other[0]), other[1].text()), (Some(ErrorKind::NotFound), "[]"));
    assert_eq!(
        executor.run([cancel("0"), cancel("1")]).await.iter().map(kind).collect::<Vec<_>>(),
        [None, Some(ErrorKind::Denied)]
    );
    let ended = executor.jobs().drain().await;
    assert_eq!(ids(&ended), ["0_final", "1_update_1", "1_final"]);
    assert_has(ended[0].text(), &["Cancelled: the model cancelled it"]);
}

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
    let (executor, trace) = (Executor::new(registry_of([commit_tool()])), Trace::default());
    executor.run(calls(&["commit"])).state(trace.clone()).await;
    assert_eq!(
        (kind(&executor.jobs().drain().await[0]), trace.text()),
        (Some(ErrorKind::Cancelled), "committed".into())
    );
}

#[tokio::test(start_paused = true)]
async fn a_cancel_before_the_first_poll_still_resolves_the_call() {
    let trace = Trace::default();
    let executor = Executor::new(registry_of([trace.tool("slow", 9).cancellable()]));
    let mut batch = executor.run(calls(&["slow"])).into_future();
    assert!((&mut batch).now_or_never().is_none());
    assert!(executor.jobs().cancel("0") && !executor.jobs().cancel("another"));
    assert_eq!(
        (batch.await[0].text(), trace.text()),
        ("Cancelled: the application cancelled it; the call did not run", String::new())
    );
}

#[tokio::test(start_paused = true)]
async fn a_background_call_keeps_its_own_time_out_and_dropping_the_executor_leaks_no_task() {
    let executor = Executor::new(registry_of([export_tool().with_timeout(Duration::from_secs(5))]));
    executor.run(calls(&["export"])).await;
    assert_eq!(kind(&executor.jobs().drain().await[0]), Some(ErrorKind::Timeout));
    executor.run(calls(&["export"; 3])).await;
    assert!(tasks() > 0);
    drop(executor);
    pass(1).await;
    assert_eq!(tasks(), 0);
}

#[tokio::test(start_paused = true)]
async fn a_toolset_can_own_its_calls_past_the_executor() {
    let jobs = Jobs::new();
    let executor = Executor::new(registry_of([Toolset::builder("exports").with(export_tool()).jobs(&jobs).build()]));
    executor.run(calls(&["export"])).await;
    assert!(executor.jobs().drain().await.is_empty());
    drop(executor);
    assert_eq!(ids(&jobs.drain().await), ["0_update_1", "0_final"]);
}

#[tokio::test(start_paused = true)]
async fn the_innermost_template_wins() {
    let update = |text: &str| Templates::new().update(text);
    let inner = Toolset::builder("inner")
        .with(export_tool().with_name("a"))
        .templates(Templates::new().update(Template::from_fn(|it| it.message.to_uppercase())));
    let outer = Toolset::builder("outer")
        .with(inner.build())
        .with(export_tool().with_name("b"))
        .templates(update("outer {name} {id} {other}"));
    let tools = toolwright::Registry::builder().with(outer.build()).with(export_tool()).build().unwrap();
    let results = Executor::builder(tools)
        .templates(update("executor {message}"))
        .build()
        .run(calls(&["a", "b", "export"]))
        .await;
    assert_eq!(texts(&results), ["STARTED", "outer b 1 {other}", "executor started"]);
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
    let executor = Executor::new(registry_of([flood_tool()]));
    executor.run(calls(&["flood"])).await;
    let waiting = executor.jobs().drain().await;
    assert!(waiting.len() <= 256 && waiting.last().unwrap().call().id() == "0_final");
}

#[tokio::test(start_paused = true)]
async fn dropping_a_toolsets_jobs_ends_its_calls() {
    let jobs = Jobs::new();
    Executor::new(registry_of([Toolset::builder("exports").with(export_tool()).jobs(&jobs).build()]))
        .run(calls(&["export"]))
        .await;
    drop(jobs);
    pass(1).await;
    assert_eq!(tasks(), 0);
}

#[tokio::test(start_paused = true)]
async fn the_texts_for_duplicates_are_templates() {
    let templates = Templates::new().duplicate_rejected("busy with {id}").duplicate_unconfirmed("confirm {name}");
    for (policy, text) in [(OnDuplicate::Reject, "busy with 0"), (OnDuplicate::Confirm, "confirm export")] {
        let executor =
            Executor::builder(registry_of([export_tool().on_duplicate(policy)])).templates(templates.clone());
        assert_has(executor.build().run(calls(&["export", "export"])).await[1].text(), &[text]);
    }
}

#[tokio::test]
async fn a_sync_tool_sees_that_it_is_cancelled() {
    let (sender, mut seen) = tokio::sync::mpsc::unbounded_channel();
    let spin = toolwright::Tool::from_blocking_fn("spin", move |_: serde_json::Value, context| {
        _ = sender.send(context.is_cancelled());
        context.update("started");
        let noticed = (0..60_000).any(|_| {
            std::thread::sleep(Duration::from_millis(1));
            context.is_cancelled()
        });
        _ = sender.send(noticed);
        Ok(())
    });
    let executor = Executor::new(registry_of([spin.cancellable()]));
    assert!(executor.call(&call("spin", "s", "{}")).await.is_interim() && executor.jobs().cancel("s"));
    assert_eq!((seen.recv().await, seen.recv().await), (Some(false), Some(true)));
}
