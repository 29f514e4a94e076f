//! An agent as a typed tool of another. When it needs an approval the parent's run pauses, and its tokens count there.
//!
//! Run `cargo run --example sub_agent`.

use schemars::JsonSchema;
use serde::Deserialize;
use toolwright::model::{Prompt, Reply, Settings, Usage};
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

fn prompt_for(order: Order) -> Prompt {
    Prompt::from(format!("Bill order {}.", order.id))
}

/// Stands in for a model: it makes one call, and then answers.
fn scripted_model(call: ToolCall, answer: &str, tokens_per_reply: u64) -> ScriptedModel {
    let usage = Usage::new(tokens_per_reply, 0);
    let first_reply = Reply::default().with_call(call).with_usage(usage);
    let second_reply = Reply::new(answer).with_usage(usage);
    ScriptedModel::new().reply(first_reply).reply(second_reply)
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    // The sub-agent charges the customer, and answers with an invoice.
    let charge_call = ToolCall::new("charge", r#"{"cents": 60}"#);
    let invoice_json = r#"{"cents": 60}"#;
    let clerk_model = scripted_model(charge_call, invoice_json, 5_000);
    let clerk_tools = Registry::builder().with(charge_tool()).build()?;
    let clerk = Agent::builder(clerk_model).tools(clerk_tools).build()?;

    // To its parent it is a tool that takes an `Order` and returns an `Invoice`.
    let clerk_as_tool = clerk.as_typed_tool::<Order, Invoice>("clerk", "Bills an order.", prompt_for);
    let clerk_call = ToolCall::new("clerk", r#"{"id": 7}"#);
    let parent_model = scripted_model(clerk_call, "Order 7 is billed.", 10);
    let parent_tools = Registry::builder().with(clerk_as_tool).build()?;
    let budget = Settings::new().max_tokens(20_000);
    let parent = Agent::builder(parent_model).tools(parent_tools).settings(budget).pause_for_approval().build()?;

    let paused = parent.run("Bill order 7.").blocking()?;
    let saved = paused.to_json();

    // From here on, this could be another process.
    let mut run = Run::from_json(&saved)?;
    for pending in run.pending() {
        println!("Approving: {} {}", pending.call.name(), pending.call.arguments());
        run.approve(pending.call.id())?;
    }
    let run = parent.resume(run).blocking()?;
    for result in run.results() {
        let invoice: Invoice = serde_json::from_str(result.text())?;
        println!("The clerk's invoice is for {} cents.", invoice.cents);
    }
    println!("{} It took {} tokens.", run.answer().unwrap_or_default(), run.usage().total());
    Ok(())
}
