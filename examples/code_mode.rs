//! A script reads fifty orders and refunds the late ones. Each refund waits for approval, and nothing runs twice.
//!
//! Run `cargo run --example code_mode --features code`.

use std::sync::atomic::{AtomicU32, Ordering};

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;
use toolwright::code::CodeMode;
use toolwright::testing::ScriptedModel;
use toolwright::{Agent, Registry, Run, Stop, tool};

/// Shows that no order is read again when the script resumes.
static READS: AtomicU32 = AtomicU32::new(0);

#[derive(Serialize, JsonSchema)]
struct Order {
    id: u32,
    days_late: u32,
}

/// Show an order.
#[tool(read_only)]
fn order(id: u32) -> Order {
    READS.fetch_add(1, Ordering::Relaxed);
    Order { id, days_late: id % 20 }
}

/// Refund an order.
#[tool(needs_approval)]
fn refund(id: u32) -> String {
    format!("Order {id} was refunded.")
}

/// What a model would write.
const SCRIPT: &str = "
    const reads = [];
    for (let id = 0; id < 50; id++) {
        reads.push(tools.order({id}));
    }
    const orders = await Promise.all(reads);
    for (const order of orders) {
        if (order.days_late > 18) {
            console.log(await tools.refund({id: order.id}));
        }
    }";

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let tools_for_scripts = Registry::builder().with(order_tool()).with(refund_tool()).build()?;
    let tools = Registry::builder().with(CodeMode::new(tools_for_scripts)).build()?;
    for tool in tools.tools() {
        println!("The model is shown `{}`:\n{}\n", tool.name(), tool.description().unwrap_or_default());
    }

    let arguments = json!({"code": SCRIPT}).to_string();
    let model = ScriptedModel::new().call("run_code", arguments).text("Done.");
    let agent = Agent::builder(model).tools(tools).pause_for_approval().build()?;

    let mut run = agent.run("Refund the orders that are more than 18 days late.").blocking()?;
    while run.stop() == Some(&Stop::Paused) {
        // A paused run is only data, so another process could load it.
        let saved = run.to_json();
        run = Run::from_json(&saved)?;
        for pending in run.pending() {
            println!("Approving: {} {}", pending.call.name(), pending.call.arguments());
            run.approve(pending.call.id())?;
        }
        run = agent.resume(run).blocking()?;
    }
    for result in run.results() {
        println!("\nThe model reads:\n{}", result.text());
    }
    println!("\n{} orders were read.", READS.load(Ordering::Relaxed));
    Ok(())
}
