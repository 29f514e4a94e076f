//! `around_call`.

use std::sync::{Arc, Mutex};

use toolwright::{BeforeCall, CancelToken, ErrorKind, Executor, ExecutorBuilder, NextCall, Policy, ToolResult};

use crate::background::export_tool;
use crate::support::*;

fn executor(trace: &Trace) -> ExecutorBuilder {
    Executor::builder(registry_of([
        trace.tool("work", 0),
        trace.tool("slow", 10),
        trace.tool("pay", 0).needs_approval(),
    ]))
}

fn noting(executor: ExecutorBuilder, trace: &Trace, name: &'static str) -> ExecutorBuilder {
    let trace = trace.clone();
    executor.around_call(move |_, _, next| {
        let trace = trace.clone();
        async move {
            trace.push(format!("enter {name}"));
            let result = next.run().await;
            trace.push(format!("leave {name}"));
            result
        }
    })
}

#[tokio::test]
async fn the_first_middleware_added_is_the_outermost() {
    let trace = Trace::default();
    noting(noting(executor(&trace), &trace, "outer"), &trace, "inner").build().run(calls(&["work"])).await;
    assert_eq!(trace.entries(), ["enter outer", "enter inner", "start 0", "end 0", "leave inner", "leave outer"]);
}

#[tokio::test]
async fn a_middleware_never_sees_a_call_that_a_gate_refused() {
    let trace = Trace::default();
    let executor = noting(executor(&trace), &trace, "cache").policy(Policy::new().deny_names(["work"])).build();
    let results = executor.run(calls(&["work", "pay"])).await;
    assert_eq!(kinds(&results), [Some(ErrorKind::Policy), Some(ErrorKind::Denied)]);
    assert_eq!(trace.entries(), NOTHING);
}

#[tokio::test]
async fn a_middleware_gets_the_final_arguments_and_the_scope() {
    let executor = executor(&Trace::default()).before_call(|_, _| BeforeCall::Arguments("{n: 2}".into())).around_call(
        async |call, scope, _| {
            ToolResult::new(&call, Ok(format!("{} {}", call.arguments(), scope.state::<u8>().unwrap()).into()))
        },
    );
    assert_eq!(texts(&executor.build().run(calls(&["work"])).state(7_u8).await), [r#"{"n":2} 7"#]);
}

#[tokio::test]
async fn a_cached_result_answers_the_new_call_without_running_the_tool() {
    let trace = Trace::default();
    let cache = Arc::new(Mutex::new(None::<ToolResult>));
    let executor = executor(&trace).around_call(move |_, _, next| {
        let cache = cache.clone();
        async move {
            if let Some(hit) = cache.lock().unwrap().clone() {
                return hit;
            }
            let result = next.run().await;
            cache.lock().unwrap().insert(result).clone()
        }
    });
    let results = executor.build().run(calls(&["work", "work"])).await;
    assert_eq!(trace.started(), ["0"]);
    assert_eq!(call_ids(&results), ["0", "1"]);
    assert_eq!(results[1].attempts(), 0);
}

#[tokio::test]
async fn what_a_middleware_returns_still_passes_the_after_hooks() {
    let executor = executor(&Trace::default())
        .around_call(async |call, _, _| ToolResult::new(&call, Ok("raw".into())))
        .after_call(|result| result.with_outcome(Ok("checked".into())));
    assert_eq!(texts(&executor.build().run(calls(&["work"])).await), ["checked"]);
}

#[tokio::test]
async fn next_runs_nothing_once_the_call_has_been_answered() {
    let trace = Trace::default();
    let kept = Arc::new(Mutex::new(None::<NextCall>));
    let keep = kept.clone();
    let executor = executor(&trace).around_call(move |call, _, next| {
        *keep.lock().unwrap() = Some(next);
        std::future::ready(ToolResult::new(&call, Ok("early".into())))
    });
    executor.build().run(calls(&["work"])).await;
    let next = kept.lock().unwrap().take().unwrap();
    assert_has(next.run().await.text(), &["did not run"]);
    assert_eq!(trace.started(), NOTHING);
}

#[tokio::test]
async fn a_middleware_that_panics_withholds_the_result() {
    let executor = executor(&Trace::default()).around_call(async |_, _, next| {
        next.run().await;
        panic!("broken")
    });
    assert_has(executor.build().run(calls(&["work"])).await[0].text(), &["withheld", "may have run"]);
}

async fn cancelled_after_a_second(executor: ExecutorBuilder) -> ToolResult {
    let (executor, token) = (executor.build(), CancelToken::new());
    let cancel = async {
        pass(1).await;
        token.cancel();
    };
    tokio::join!(executor.run(calls(&["slow"])).cancel_on(token.clone()), cancel).0.remove(0)
}

#[tokio::test(start_paused = true)]
async fn cancelling_ends_a_middleware_that_hangs_before_the_tool() {
    let hanging = executor(&Trace::default()).around_call(|_, _, _| std::future::pending());
    assert_has(cancelled_after_a_second(hanging).await.text(), &["Cancelled", "did not run"]);
}

#[tokio::test(start_paused = true)]
async fn a_middleware_sees_the_result_of_a_cancelled_tool() {
    let trace = Trace::default();
    assert_outcome_unknown(&cancelled_after_a_second(noting(executor(&trace), &trace, "metrics")).await);
    assert_eq!(trace.entries(), ["enter metrics", "start 0", "leave metrics"]);
}

#[tokio::test(start_paused = true)]
async fn a_tool_behind_a_middleware_can_still_go_on_in_the_background() {
    let executor =
        Executor::builder(registry_of([export_tool()])).around_call(async |_, _, next| next.run().await).build();
    assert!(executor.run(calls(&["export"])).await[0].is_interim());
    assert_eq!(call_ids(&executor.jobs().drain().await), ["0_update_1", "0_final"]);
}
