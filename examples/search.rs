//! An agent with a thousand tools, of which its model is sent only the one that it finds.
//!
//! Run `cargo run --example search`.

use toolwright::testing::ScriptedModel;
use toolwright::{Agent, Dialect, Registry, Tool, tool};

/// Give a customer's money back.
#[tool]
fn refund_order(order: u32) -> String {
    format!("Order {order} was refunded.")
}

fn report(number: usize) -> Tool {
    Tool::from_fn(format!("report_{number}"), async |(), _| Ok("All is well."))
        .with_description(format!("Show the sales report of shop {number}."))
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let many = Registry::builder().with_all((1..1_000).map(report)).with(refund_order_tool()).build()?;
    println!(
        "Declaring all {} tools takes {} bytes.",
        many.len(),
        many.definitions(Dialect::Anthropic).as_json().len()
    );

    let model = ScriptedModel::new()
        .call("search_tools", r#"{"query": "refunding orders"}"#)
        .call("refund_order", r#"{"order": 7}"#)
        .text("Your money is on its way.");
    let agent = Agent::builder(model.clone()).tools(Registry::builder().with_deferred(many).build()?).build()?;
    let run = agent.run("I want my money back for order 7.").blocking()?;

    for (request, result) in model.requests().iter().zip(run.results()) {
        println!("\nThe model was sent: {}\n{}", request.tools.join(", "), result.text());
    }
    Ok(())
}
