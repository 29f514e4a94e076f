//! Hooks, approval and policies.

use serde_json::json;
use toolwright::{BeforeCall, Decision, ErrorKind, Executor, Policy, Tool, ToolCall, tool};

use crate::support::*;

const PAIR: &str = r#"{"a": 2, "b": 3}"#;

#[tokio::test]
async fn before_hooks_see_mended_calls_and_may_change_or_cancel_one() {
    let trace = Trace::default();
    let seen = trace.clone();
    let executor = Executor::builder(registry_of([multiply_tool()]))
        .before_call(|call, _| match call.id() {
            "change" | "fix" => BeforeCall::Arguments("{a: 5, b: 5}".into()),
            "break" => BeforeCall::Arguments(json!({"a": "x"}).to_string()),
            "cancel" => BeforeCall::Cancel("not now".into()),
            "panic" => panic!("secret"),
            _ => BeforeCall::Continue,
        })
        .before_call_async(move |call, tool| {
            seen.push(format!("{}{}{}", call.id(), call.arguments(), tool.is_some()));
            async { BeforeCall::Continue }
        })
        .build();
    let ids = [
        ("sloppy", "{'A': 2, b: '3'}"),
        ("change", PAIR),
        ("fix", "{}"),
        ("break", PAIR),
        ("cancel", PAIR),
        ("panic", PAIR),
    ];
    let results = executor
        .run(
            ids.map(|(id, arguments)| call("multiply", id, arguments)).into_iter().chain([call("nope", "unknown", "")]),
        )
        .await;
    assert_eq!(texts(&results[..3]), ["6", "25", "25"]);
    assert_eq!(
        (kind(&results[3]), results[4].text(), kind(&results[5])),
        (Some(ErrorKind::InvalidArguments), "Cancelled: not now", Some(ErrorKind::Denied))
    );
    assert_eq!(results[1].call().arguments(), PAIR);
    assert_has(&trace.text(), &[r#"sloppy{"a":2,"b":3}true"#, r#"change{"a":5,"b":5}true"#, "unknown{}false"]);
}

#[tokio::test]
async fn after_hooks_see_every_result_and_one_that_panics_withholds_it() {
    let executor = Executor::builder(registry_of([multiply_tool()]))
        .after_call(|result| {
            let text = format!("[{}]", result.text().len());
            result.with_outcome(Ok(text.into()))
        })
        .after_call_async(async |result| if result.call().id() == "panic" { panic!() } else { result })
        .build();
    let results =
        executor.run([call("multiply", "1", PAIR), call("x", "2", ""), call("multiply", "panic", PAIR)]).await;
    assert_eq!(texts(&results[..2]), ["[1]", "[30]"]);
    assert!(results[2].is_error() && results[2].text().contains("withheld"));
}

#[tokio::test]
async fn the_handler_sees_exactly_what_runs() {
    #[tool(needs_approval = |amount| *amount > 100)]
    fn pay(amount: u32, call: &ToolCall) -> String {
        format!("{amount} {}", call.arguments())
    }
    let trace = Trace::default();
    let asked = trace.clone();
    let executor = Executor::builder(registry_of([pay_tool()]))
        .before_call(|call, _| {
            if call.id() == "raised" { BeforeCall::Arguments("{amount: '700'}".into()) } else { BeforeCall::Continue }
        })
        .on_approval(move |call, _| {
            asked.push(call.arguments());
            async move {
                match call.id() {
                    "no" => Decision::deny("too much"),
                    "later" => Decision::Later,
                    "panic" => panic!(),
                    _ => Decision::Approve,
                }
            }
        })
        .build();
    let amounts =
        [("small", "5"), ("raised", "5"), ("invalid", "-1"), ("no", "200"), ("later", "300"), ("panic", "400")];
    let results = executor.run(amounts.map(|(id, amount)| call("pay", id, &format!("{{amount: {amount}}}")))).await;
    assert_eq!(texts(&results[..2]), [r#"5 {"amount":5}"#, r#"700 {"amount":700}"#]);
    assert_eq!(trace.text(), r#"{"amount":700} {"amount":200} {"amount":300} {"amount":400}"#);
    assert_eq!(results[3].text(), "Error: the call was denied: too much");
    assert!(results[3..].iter().all(|result| kind(result) == Some(ErrorKind::Denied) && result.attempts() == 0));
}

#[tokio::test]
async fn without_a_handler_approval_is_denied() {
    let trace = Trace::default();
    let tools = registry_of([trace.tool("marked", 0).needs_approval(), trace.tool("plain", 0)]);
    let results = Executor::builder(tools)
        .needs_approval_if(|_, tool| tool.name() == "plain")
        .build()
        .run(calls(&["marked", "plain"]))
        .await;
    assert_eq!((results.iter().map(kind).collect(), trace.text()), (vec![Some(ErrorKind::Denied); 2], String::new()));
}

#[tokio::test]
async fn policies_go_by_name_tag_effect_and_flag() {
    #[tool(effects = ["http", "fs"], tags = ["admin"], destructive)]
    fn wipe() {}
    let fetch = || Trace::default().tool("fetch", 0).with_effects(["http"]).idempotent();
    let cases: [(Policy, [bool; 2]); 9] = [
        (Policy::new(), [true, true]),
        (Policy::new().deny_names(["fetch"]), [true, false]),
        (Policy::new().allow_names(["fetch"]), [false, true]),
        (Policy::new().allow_tags(["admin"]), [true, false]),
        (Policy::new().allow_names(["wipe", "fetch"]).deny_tags(["admin"]), [false, true]),
        (Policy::new().deny_effects(["http"]), [false, false]),
        (Policy::new().allow_effects(["http"]), [false, true]),
        (Policy::new().deny_destructive(), [false, true]),
        (Policy::new().only_idempotent(), [false, true]),
    ];
    for (policy, allowed) in cases {
        let tools: [Tool; 2] = [wipe_tool(), fetch()];
        let results =
            Executor::builder(registry_of(tools)).policy(policy.clone()).build().run(calls(&["wipe", "fetch"])).await;
        assert_eq!(
            [kind(&results[0]), kind(&results[1])],
            allowed.map(|is| (!is).then_some(ErrorKind::Policy)),
            "{policy:?}"
        );
    }
}
