//! A toolbox's lock: who waits for whom, and nested calls.

use std::sync::{Arc, OnceLock};

use futures_util::future::join_all;
use tokio::time::Instant;
use toolwright::testing::ScriptedModel;
use toolwright::{Agent, Context, Executor, Instance, Registry, ToolCall, toolbox};

use crate::support::*;

/// Its tools reach their own registry through `tools`.
#[derive(Default)]
struct Shelf {
    tools: Arc<OnceLock<Registry>>,
}

impl Shelf {
    /// Calls `name` after a second, by the route that `route` names.
    async fn nested(&self, name: &str, route: &str, context: &Context) -> String {
        pass(1).await;
        let (tools, call) = (self.tools.get().unwrap().clone(), ToolCall::new(name, "{seconds: 0}"));
        let scope = context.scope().child(context.call());
        let result = match route {
            "direct" => tools.call(&call).await,
            "executor" => Executor::new(tools).call(&call).await,
            _ => tokio::spawn(async move { Executor::new(tools).run([call]).scope(scope).await.remove(0) })
                .await
                .unwrap(),
        };
        result.text().to_owned()
    }
}

#[toolbox(prefix = "")]
impl Shelf {
    #[tool]
    async fn read(&self, seconds: u64) -> &'static str {
        pass(seconds).await;
        "read"
    }

    #[tool]
    async fn write(&mut self, seconds: u64) -> &'static str {
        pass(seconds).await;
        "written"
    }

    #[tool]
    async fn read_and_call(&self, name: &str, route: &str, context: &Context) -> String {
        self.nested(name, route, context).await
    }

    #[tool]
    async fn write_and_call(&mut self, name: &str, route: &str, context: &Context) -> String {
        self.nested(name, route, context).await
    }

    #[tool]
    fn write_and_ask_an_agent(&mut self) -> String {
        let model = ScriptedModel::new().call("read", "{seconds: 0}").text("Done.");
        let agent = Agent::builder(model).tools(self.tools.get().unwrap().clone()).build().unwrap();
        results_in(agent.run("Go.").blocking().unwrap().history())[0].text().to_owned()
    }

    #[tool]
    async fn read_and_leave_a_writer(&self) {
        let tools = self.tools.get().unwrap().clone();
        tokio::spawn(async move { tools.call(&ToolCall::new("write", "{seconds: 5}")).await });
        pass(1).await;
    }
}

const ROUTES: [&str; 3] = ["direct", "executor", "another task"];
const NEVER: &str = "could never get its toolbox's lock, which the call that waits for it holds; the call did not run";

fn shelf() -> (Instance<Shelf>, Executor) {
    let tools = Arc::<OnceLock<Registry>>::default();
    let instance = Instance::new(Shelf { tools: tools.clone() });
    let registry = tools.get_or_init(|| registry_of([instance.clone()])).clone();
    (instance, Executor::builder(registry).timeout(None).build())
}

/// Makes each call at its second, for so many seconds, and gives the second at which each ended.
async fn ends(schedule: &[(u64, &str, u64)]) -> Vec<u64> {
    let ((_, executor), started) = (shelf(), Instant::now());
    let end = async |&(at, name, seconds): &(u64, &str, u64)| {
        pass(at).await;
        assert_eq!(kind(&executor.call(&ToolCall::new(name, format!("{{seconds: {seconds}}}"))).await), None);
        started.elapsed().as_secs()
    };
    join_all(schedule.iter().map(end)).await
}

#[tokio::test(start_paused = true)]
async fn a_writer_that_waits_for_a_long_reader_does_not_hold_up_other_readers() {
    assert_eq!(ends(&[(0, "read", 100), (1, "write", 1), (2, "read", 1)]).await, [100, 101, 3]);
}

#[tokio::test(start_paused = true)]
async fn the_direct_call_lets_readers_pass_as_well() {
    let (_, executor) = shelf();
    let at = async |second, name, seconds: u64| {
        pass(second).await;
        executor.registry().call(&ToolCall::new(name, format!("{{seconds: {seconds}}}"))).await;
        Instant::now()
    };
    let (_, written, read) = tokio::join!(at(0, "read", 100), at(1, "write", 1), at(2, "read", 1));
    assert!(read < written);
}

#[tokio::test(start_paused = true)]
async fn readers_that_always_overlap_do_not_starve_a_writer() {
    let mut schedule = vec![(1, "write", 0)];
    schedule.extend((0..100).map(|index| (2 * index, "read", 5)));
    let written = ends(&schedule).await[0];
    assert!(written < 40, "the writer went in at {written}");
}

#[tokio::test(start_paused = true)]
async fn writers_that_always_wait_do_not_starve_a_reader() {
    let mut schedule = vec![(1, "read", 0)];
    schedule.extend([(0, "write", 5); 20]);
    assert_eq!(ends(&schedule).await[0], 5);
}

#[tokio::test(start_paused = true)]
async fn a_long_reader_that_passed_a_writer_holds_up_others_only_for_a_moment() {
    assert_eq!(ends(&[(0, "read", 10), (1, "write", 0), (2, "read", 1_000), (20, "read", 0)]).await[3], 20);
}

#[tokio::test(start_paused = true)]
async fn a_writer_is_alone() {
    assert_eq!(ends(&[(0, "write", 10), (1, "read", 10), (2, "write", 10)]).await, [10, 20, 30]);
}

async fn nested(executor: &Executor, outer: &str, name: &str, route: &str) -> String {
    let call = ToolCall::new(outer, serde_json::json!({"name": name, "route": route}).to_string());
    executor.call(&call).await.text().to_owned()
}

#[tokio::test(start_paused = true)]
async fn a_nested_reader_does_not_wait_for_a_writer_that_waits_for_its_parent() {
    for route in ROUTES {
        let (instance, executor) = shelf();
        // The parent passes the writer, who then closes the door when the first reader leaves.
        let first_reader = instance.read().await;
        let leave = async {
            tokio::time::sleep(std::time::Duration::from_millis(500)).await;
            drop(first_reader);
        };
        let write = async { drop(instance.write().await) };
        let ((), text, ()) = tokio::join!(biased; write, nested(&executor, "read_and_call", "read", route), leave);
        assert_eq!(text, "read", "{route}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_reader_that_calls_a_writer_is_refused_at_once() {
    for route in ROUTES {
        assert_has(&nested(&shelf().1, "read_and_call", "write", route).await, &[NEVER]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_writer_that_calls_any_sibling_is_refused_at_once() {
    for (name, route) in ["read", "write"].into_iter().flat_map(|name| ROUTES.map(|route| (name, route))) {
        assert_has(&nested(&shelf().1, "write_and_call", name, route).await, &[NEVER]);
    }
}

#[tokio::test(start_paused = true)]
async fn a_nested_call_is_refused_under_the_direct_call_too() {
    let call = ToolCall::new("read_and_call", r#"{"name": "write", "route": "direct"}"#);
    assert_has(shelf().1.registry().call(&call).await.text(), &[NEVER]);
}

#[tokio::test]
async fn a_sync_tool_that_blocks_on_an_agent_is_not_left_to_deadlock() {
    assert_has(shelf().1.call(&ToolCall::new("write_and_ask_an_agent", "{}")).await.text(), &[NEVER]);
}

#[tokio::test(start_paused = true)]
async fn a_call_that_a_tool_leaves_behind_waits_for_the_lock() {
    let ((instance, executor), started) = (shelf(), Instant::now());
    executor.call(&ToolCall::new("read_and_leave_a_writer", "{}")).await;
    drop(instance.read().await);
    assert_eq!(started.elapsed().as_secs(), 6);
}
