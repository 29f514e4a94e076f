//! How time and memory grow from a usual job to one ten times its size.

use std::time::Instant;

use futures_util::FutureExt;
use futures_util::future::join_all;
use harness::work::{self, Customer, Item, Receipt};
use harness::{live_bytes, peak_bytes_during, runtime};
use toolwright::model::{Model, ModelError, Reply, Request, Settings};
use toolwright::{Agent, Conversation, Dialect, Registry, ToolCall, tool};

const ROUNDS: usize = 15;

#[tool]
async fn order(customer: Customer, items: Vec<Item>, note: Option<String>) -> Receipt {
    work::receipt(customer, items, note).await
}

/// Calls a tool until the run has this many steps.
struct Steps(usize);

impl Model for Steps {
    fn name(&self) -> &str {
        "steps"
    }

    async fn respond(&self, request: Request<'_>) -> Result<Reply, ModelError> {
        tokio::task::yield_now().await;
        let is_last = request.history().len() / 2 + 1 >= self.0;
        Ok(if is_last {
            Reply::new("Done.")
        } else {
            Reply::default().with_call(ToolCall::new("t0", work::order_text(1)))
        })
    }
}

fn registry(tools: usize) -> Registry {
    Registry::builder().with_all((0..tools).map(|n| order_tool().with_name(format!("t{n}")))).build().unwrap()
}

fn agent(tools: usize, steps: usize) -> Agent {
    Agent::builder(Steps(steps)).tools(registry(tools)).settings(Settings::new().max_steps(steps)).build().unwrap()
}

fn converse(agent: &Agent, count: usize) -> Vec<Conversation> {
    let one = |_| {
        let mut conversation = agent.conversation();
        runtime().spawn(async {
            conversation.prompt("Go.").await.unwrap();
            conversation
        })
    };
    runtime().block_on(join_all((0..count).map(one))).into_iter().map(Result::unwrap).collect()
}

/// `make` sets up a job of a given size, untimed. Each round times ten usual jobs and then one large one, so that a
/// change in the machine's speed meets both. The round with the median growth is reported.
fn grow<J: Fn()>(what: &str, usual: usize, make: impl Fn(usize) -> J) {
    let (small, large) = (make(usual), make(usual * 10));
    let millis = |job: &J, times: u32| {
        let started = Instant::now();
        (0..times).for_each(|_| job());
        (started.elapsed() / times).as_secs_f64() * 1e3
    };
    let mut rounds: Vec<_> = (0..ROUNDS).map(|_| (millis(&small, 10), millis(&large, 1))).collect();
    rounds.sort_by(|left, right| (left.1 / left.0).total_cmp(&(right.1 / right.0)));
    let (time, ten_time) = rounds[ROUNDS / 2];
    let [memory, ten_memory] = [small, large].map(|job| peak_bytes_during(job) as f64 / f64::from(1 << 20));
    println!(
        "| {what} | {time:.2} ms, {memory:.2} MiB | {ten_time:.1} ms, {ten_memory:.1} MiB | {:.1} | {:.1} |",
        ten_time / time,
        ten_memory / memory
    );
}

fn main() {
    println!("| Job | Usual size | Ten times | Time grows | Peak memory grows |\n|---|---|---|---|---|");
    grow("Build and declare 100 tools", 100, |tools| {
        move || assert_eq!(registry(tools).definitions(Dialect::OpenAiResponsesStrict).len(), tools)
    });
    grow("Build, index and search 1,000 tools", 1_000, |count| {
        // Each has words of its own, so that the vocabulary grows too.
        let tool =
            |n| order_tool().with_name(format!("t{n}")).with_description(format!("Orders item{n} for shop {n}."));
        let tools: Vec<_> = (0..count).map(tool).collect();
        move || assert_eq!(Registry::builder().with_all(tools.clone()).build().unwrap().search("shops", 5).len(), 5)
    });
    for (what, needs_repair) in [("1 MiB of valid arguments", false), ("1 MiB needing repair", true)] {
        grow(what, 1, |mebibytes| {
            let text = work::order_text((mebibytes << 20) / 48);
            let (registry, call) =
                (registry(1), ToolCall::new("t0", if needs_repair { text.replace('"', "'") } else { text }));
            // Without a runtime, a costly check stays on this thread, whose memory is the one that is counted.
            move || assert!(!registry.call(&call).now_or_never().unwrap().is_error())
        });
    }
    grow("A run of 100 steps", 100, |steps| {
        let agent = agent(10, steps);
        move || assert_eq!(runtime().block_on(agent.run("Go.").into_future()).unwrap().steps().len(), steps)
    });
    grow("1,000 conversations at once", 1_000, |count| {
        let agent = agent(100, 2);
        move || assert_eq!(converse(&agent, count).len(), count)
    });
    let agent = agent(100, 2);
    drop(converse(&agent, 1));
    let before = live_bytes();
    let idle = converse(&agent, 1_000);
    println!(
        "\nAn idle conversation with 100 tools, its four messages included: {} bytes",
        (live_bytes() - before) / idle.len() as isize
    );
}
