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

/// One of the many tools that this task does not need.
fn sales_report_tool(shop: u32) -> Tool {
    let name = format!("report_{shop}");
    let description = format!("Show the sales report of shop {shop}.");
    Tool::from_fn(name, async |_no_arguments: (), _context| Ok("All is well.")).with_description(description)
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut builder = Registry::builder();
    for shop in 1..=999 {
        builder = builder.with(sales_report_tool(shop));
    }
    let all_tools = builder.with(refund_order_tool()).build()?;
    let bytes = all_tools.definitions(Dialect::Anthropic).as_json().len();
    println!("Declaring all {} tools takes {bytes} bytes.", all_tools.len());

    // In the place of deferred tools, the model is sent one tool that searches them.
    let tools = Registry::builder().with_deferred(all_tools).build()?;
    let model = ScriptedModel::new()
        .call("search_tools", r#"{"query": "refunding orders"}"#)
        .call("refund_order", r#"{"order": 7}"#)
        .text("Your money is on its way.");
    let agent = Agent::builder(model.clone()).tools(tools).build()?;
    let run = agent.run("I want my money back for order 7.").blocking()?;

    // Each step made one call, so a result has the same place as the request that led to it.
    let requests = model.requests();
    for (step, result) in run.results().enumerate() {
        println!("\nThe model was sent: {}", requests[step].tools.join(", "));
        println!("{}", result.text());
    }
    Ok(())
}
