//! One tool's trouble, or a store's, stays its own.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, RwLock};
use std::time::Duration;

use futures_util::future::join_all;
use tokio::sync::Notify;
use tokio::time::Instant;
use toolwright::log::RunLog;
use toolwright::model::Echo;
use toolwright::store::{Entry, Store, StoreError};
use toolwright::testing::{MemoryStore, ScriptedModel};
use toolwright::{Agent, CancelToken, Context, ErrorKind, Executor, Stop, Tool, ToolCall, tool, toolbox};

use crate::mcp_client::eventually;
use crate::support::*;

/// Threads that [pass](Self::pass) it hang for as long as it is [closed](Self::close).
#[derive(Default)]
struct Barrier {
    is_open: RwLock<()>,
    arrived: AtomicUsize,
}

impl Barrier {
    fn close(&self) -> impl Sized + '_ {
        self.is_open.write().unwrap()
    }

    fn pass(&self) {
        self.arrived.fetch_add(1, Ordering::SeqCst);
        drop(self.is_open.read());
    }

    fn arrived(&self) -> usize {
        self.arrived.load(Ordering::SeqCst)
    }

    fn tool(self: &Arc<Self>) -> Tool {
        let barrier = self.clone();
        Tool::from_blocking_fn("hang", move |(), _| {
            barrier.pass();
            Ok(())
        })
    }
}

fn start_calls(
    executor: &Executor,
    name: &'static str,
    count: usize,
) -> Vec<tokio::task::JoinHandle<toolwright::ToolResult>> {
    let start = |executor: Executor| tokio::spawn(async move { executor.call(&ToolCall::new(name, "{}")).await });
    (0..count).map(|_| start(executor.fork())).collect()
}

// Threads

#[tokio::test]
async fn six_hundred_hung_calls_leave_threads_for_other_tools() {
    let barrier = Arc::<Barrier>::default();
    let _closed = barrier.close();
    let executor = Executor::new(registry_of([barrier.tool(), Tool::from_blocking_fn("other", |(), _| Ok("ran"))]));
    start_calls(&executor, "hang", 600);
    eventually(|| barrier.arrived() >= 64).await;
    assert_eq!(executor.call(&ToolCall::new("other", "{}")).await.text(), "ran");
    assert_eq!(barrier.arrived(), 64);
}

#[tokio::test]
async fn a_call_that_was_given_up_counts_for_as_long_as_its_thread_hangs() {
    let barrier = Arc::<Barrier>::default();
    let _closed = barrier.close();
    let tool = barrier.tool().with_max_threads(1);
    let first = start_calls(&Executor::new(registry_of([tool.clone()])), "hang", 1).remove(0);
    eventually(|| barrier.arrived() == 1).await;
    first.abort();
    let hasty = Executor::builder(registry_of([tool])).timeout(Duration::from_millis(1)).build();
    assert_eq!(
        hasty.call(&ToolCall::new("hang", "{}")).await.text(),
        "Error: timed out after 1ms; the call did not run"
    );
}

#[tokio::test]
async fn a_tool_can_be_given_more_threads() {
    static ALL_THERE: std::sync::Barrier = std::sync::Barrier::new(100);
    #[tool(max_threads = 100)]
    fn meet() {
        ALL_THERE.wait();
    }
    for result in join_all(start_calls(&Executor::new(registry_of([meet_tool()])), "meet", 100)).await {
        assert_eq!(kind(&result.unwrap()), None);
    }
}

#[test]
fn calls_that_wait_for_a_lock_leave_the_pool_to_its_holder() {
    struct Files(Arc<Notify>);
    #[toolbox(prefix = "")]
    impl Files {
        #[tool]
        async fn save(&mut self) -> bool {
            self.0.notified().await;
            tokio::fs::try_exists(".").await.unwrap()
        }

        #[tool]
        fn look(&self) {}
    }
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().max_blocking_threads(2).build().unwrap();
    runtime.block_on(async {
        let go_on = Arc::new(Notify::new());
        let executor = Executor::new(registry_of([Files(go_on.clone())]));
        let mut all = start_calls(&executor, "save", 1);
        all.extend(start_calls(&executor, "look", 600));
        for _ in 0..100 {
            tokio::task::yield_now().await;
        }
        go_on.notify_one();
        for result in join_all(all).await {
            assert_eq!(kind(&result.unwrap()), None);
        }
    });
}

// Stores

#[test]
fn a_logged_run_needs_no_thread_of_the_blocking_pool() {
    let (barrier, folder) = (Arc::<Barrier>::default(), tempfile::tempdir().unwrap());
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().max_blocking_threads(1).build().unwrap();
    let _closed = barrier.close();
    let hung = barrier.clone();
    runtime.spawn_blocking(move || hung.pass());
    let agent = Agent::builder(Echo).log(RunLog::open(folder.path().join("log")).unwrap()).build().unwrap();
    assert_eq!(runtime.block_on(agent.run("Hello.").into_future()).unwrap().stop(), Some(&Stop::Answer));
}

/// A log with one conversation, `first`, and another connection that holds the file's write lock.
async fn locked_log(folder: &tempfile::TempDir) -> (Agent, RunLog, rusqlite::Connection) {
    let log = RunLog::open(folder.path().join("log")).unwrap();
    let agent = Agent::builder(Echo).log(log.clone()).build().unwrap();
    agent.conversation_with_id("first").prompt("Hello.").await.unwrap();
    let other = rusqlite::Connection::open(folder.path().join("log")).unwrap();
    other.execute_batch("BEGIN EXCLUSIVE").unwrap();
    (agent, log, other)
}

#[tokio::test]
async fn a_read_does_not_wait_behind_a_write_to_a_locked_log() {
    let folder = tempfile::tempdir().unwrap();
    let (agent, log, other) = locked_log(&folder).await;
    let read_and_unlock = async {
        assert!(agent.load("first").await.unwrap().is_some());
        log.load("first").unwrap();
        other.execute_batch("COMMIT").unwrap();
    };
    let write = async { log.append("second", 0, &[]).await };
    let (written, ()) = tokio::join!(biased; write, read_and_unlock);
    written.unwrap();
}

#[tokio::test]
async fn cancelled_runs_do_not_wait_for_a_locked_log() {
    let folder = tempfile::tempdir().unwrap();
    let (agent, _, _other) = locked_log(&folder).await;
    let token = CancelToken::new();
    let runs = join_all((0..3).map(|_| agent.run("Hello.").cancel_on(token.clone()).into_future()));
    let (outcomes, ()) = tokio::join!(biased; runs, async { token.cancel() });
    for outcome in outcomes {
        assert_has(&outcome.unwrap_err().to_string(), &["the run was cancelled, and it did not answer in 1s"]);
    }
}

/// Each append after the first few is delayed.
struct SlowStore {
    inner: MemoryStore,
    quick_appends: AtomicUsize,
    delay: Duration,
}

impl Store for SlowStore {
    async fn append(&self, conversation: &str, position: u64, entries: &[Entry]) -> Result<(), StoreError> {
        if self.quick_appends.fetch_update(Ordering::SeqCst, Ordering::SeqCst, |left| left.checked_sub(1)).is_err() {
            tokio::time::sleep(self.delay).await;
        }
        self.inner.append(conversation, position, entries).await
    }

    async fn read(&self, conversation: &str, position: u64) -> Result<Vec<Entry>, StoreError> {
        self.inner.read(conversation, position).await
    }
}

/// An agent that makes three calls of 100 seconds, and a token that is cancelled after 5.
fn cancelled_after_five_seconds(quick_appends: usize, delay: Duration) -> (Agent, CancelToken) {
    let store = SlowStore { inner: MemoryStore::new(), quick_appends: quick_appends.into(), delay };
    let model = ScriptedModel::new().reply(reply_of(calls(&["work"; 3])));
    let agent = Agent::builder(model).tools(registry_of([Trace::default().tool("work", 100)])).store(store);
    let (token, timer) = (CancelToken::new(), pass(5));
    let cancelled = token.child();
    tokio::spawn(async move {
        timer.await;
        token.cancel();
    });
    (agent.build().unwrap(), cancelled)
}

#[tokio::test(start_paused = true)]
async fn a_cancelled_run_waits_one_second_for_a_store_that_hangs_at_any_write() {
    for quick_appends in 0..5 {
        let ((agent, token), started) =
            (cancelled_after_five_seconds(quick_appends, Duration::from_secs(999)), Instant::now());
        let error = agent.run("Go.").cancel_on(token).await.unwrap_err();
        assert_eq!(started.elapsed().as_secs(), 6, "after {quick_appends} appends");
        assert_valid(error.run().unwrap().history());
    }
}

#[tokio::test(start_paused = true)]
async fn a_slow_store_still_gets_the_whole_end_of_a_cancelled_run() {
    let (agent, token) = cancelled_after_five_seconds(0, Duration::from_millis(900));
    let run = agent.run("Go.").cancel_on(token).await.unwrap();
    assert_eq!(agent.load(run.conversation_id()).await.unwrap().unwrap().run().to_json(), run.to_json());
}

// Background calls

#[tool]
async fn watch(seconds: Option<u64>, context: &Context) -> &'static str {
    context.update("watching");
    pass(seconds.unwrap_or(u32::MAX.into())).await;
    "ended"
}

fn with_two_in_the_background() -> Executor {
    Executor::builder(registry_of([watch_tool(), watch_tool().with_name("other")])).max_background_calls(2).build()
}

#[tokio::test(start_paused = true)]
async fn a_tool_with_too_many_background_calls_is_refused_and_no_other() {
    let results = with_two_in_the_background().run(calls(&["watch", "watch", "watch", "other"])).await;
    assert_eq!(kinds(&results), [None, None, Some(ErrorKind::RateLimited), None]);
    assert_has(results[2].text(), &["is limited to 2 calls in the background; wait for one to end"]);
}

#[tokio::test(start_paused = true)]
async fn calls_that_started_before_the_background_was_full_keep_the_turn() {
    #[tool(concurrent)]
    async fn late(context: &Context) {
        pass(1).await;
        context.update("begun");
        pass(10).await;
    }
    let executor = Executor::builder(registry_of([late_tool()])).max_background_calls(2).build();
    let results = executor.run(calls(&["late"; 5])).await;
    assert_eq!(results.iter().filter(|result| result.is_interim()).count(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_background_call_that_ends_makes_room() {
    let executor = with_two_in_the_background();
    executor.run([call("watch", "a", "{seconds: 1}"), call("watch", "b", "{}")]).await;
    executor.jobs().wait_for_update().await;
    assert_eq!(kind(&executor.call(&call("watch", "c", "{}")).await), None);
}

#[tokio::test(start_paused = true)]
async fn background_calls_have_a_cap_by_default() {
    let executor = Executor::new(registry_of([watch_tool()]));
    executor.run(calls(&["watch"; 1_100])).await;
    assert_eq!(executor.jobs().running().len(), 1_024);
}

#[tokio::test(start_paused = true)]
async fn thousands_of_background_calls_are_all_drained() {
    let executor = Executor::builder(registry_of([watch_tool().cancellable()])).max_background_calls(5_000).build();
    executor.run(calls(&["watch"; 5_000])).await;
    assert_eq!(executor.jobs().drain().await.len(), 5_000);
}

async fn last_result_of_a_lone_run(tool: Tool, arguments: &str) -> String {
    let model = ScriptedModel::new().call(tool.name(), arguments).text("Started.");
    let run = Agent::builder(model).tools(registry_of([tool])).build().unwrap().run("Go.").await.unwrap();
    results_in(run.history()).last().unwrap().text().to_owned()
}

#[tokio::test(start_paused = true)]
async fn a_lone_run_gives_up_on_a_hung_background_call_at_the_time_out() {
    assert_has(&last_result_of_a_lone_run(watch_tool(), "{}").await, &["timed out after 300s", "outcome is unknown"]);
}

#[tokio::test(start_paused = true)]
async fn a_lone_run_gives_up_on_an_uninterruptible_one_too() {
    #[tool]
    async fn stubborn(context: &Context) {
        let _guard = context.uninterruptible();
        context.update("begun");
        std::future::pending().await
    }
    assert_has(&last_result_of_a_lone_run(stubborn_tool(), "{}").await, &["timed out after 300s"]);
}

#[tokio::test(start_paused = true)]
async fn a_lone_run_waits_out_a_tools_own_longer_time_out() {
    let patient = watch_tool().with_timeout(Duration::from_secs(1_000));
    assert_eq!(last_result_of_a_lone_run(patient, "{seconds: 900}").await, "ended");
}
