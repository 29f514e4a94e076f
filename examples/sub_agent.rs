//! An agent as a typed tool of another. Its call waits in the parent's run, and its tokens count there.
//!
//! Run `cargo run --example sub_agent`.

use schemars::JsonSchema;
use serde::Deserialize;
use toolwright::model::{Reply, Settings, Usage};
use toolwright::testing::ScriptedModel;
use toolwright::{Agent, Registry, Run, ToolCall, tool};

/// Charge the customer.
#[tool(needs_approval)]
fn charge(cents: u32) -> String {
    format!("Charged {cents} cents.")
}

#[derive(Deserialize, JsonSchema)]
struct Order {
    /// The order's number.
    id: u32,
}

#[derive(Deserialize, JsonSchema)]
struct Invoice {
    cents: u32,
}

/// A model that makes one call and then answers, for so many tokens a reply.
fn model(call: ToolCall, answer: &str, tokens: u64) -> ScriptedModel {
    let usage = Usage::new(tokens, 0);
    ScriptedModel::new()
        .reply(Reply::default().with_call(call).with_usage(usage))
        .reply(Reply::new(answer).with_usage(usage))
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let clerk = Agent::builder(model(ToolCall::new("charge", r#"{"cents": 60}"#), r#"{"cents": 60}"#, 5_000))
        .tools(Registry::builder().with(charge_tool()).build()?)
        .build()?
        .as_typed_tool::<Order, Invoice>("clerk", "Bills an order.", |order| {
            format!("Bill order {}.", order.id).into()
        });
    let agent = Agent::builder(model(ToolCall::new("clerk", r#"{"id": 7}"#), "Order 7 is billed.", 10))
        .tools(Registry::builder().with(clerk).build()?)
        .settings(Settings::new().max_tokens(20_000))
        .pause_for_approval()
        .build()?;

    let saved = agent.run("Bill order 7.").blocking()?.to_json();

    // From here on, this could be another process.
    let mut run = Run::from_json(&saved)?;
    for pending in run.pending() {
        println!("Approving: {} {}", pending.call.name(), pending.call.arguments());
        run.approve(pending.call.id())?;
    }
    let run = agent.resume(run).blocking()?;
    for result in run.results() {
        let invoice: Invoice = serde_json::from_str(result.text())?;
        println!("The clerk's invoice is for {} cents.", invoice.cents);
    }
    println!("{} It took {} tokens.", run.answer().unwrap_or_default(), run.usage().total());
    Ok(())
}
