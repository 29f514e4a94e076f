//! A run pauses for approval and exits, and a second process finishes it.
//!
//! Run `cargo run --example pause -- run.json`, and then the same with `approve` or `deny` after it.

use std::error::Error;

use toolwright::model::Echo;
use toolwright::{Agent, Registry, Run, Stop, tool};

/// Refund an order.
#[tool(needs_approval)]
fn refund(order: u32) -> String {
    format!("Order {order} was refunded.")
}

/// The echo model makes the calls that its prompt lists, so this example needs no provider.
const PROMPT: &str = r#"{"tool_calls": [{"name": "refund", "arguments": {"order": 7}}]}"#;

fn main() -> Result<(), Box<dyn Error>> {
    let Some(path) = std::env::args().nth(1) else {
        return Err("name a file for the paused run".into());
    };
    let decision = std::env::args().nth(2);

    let tools = Registry::builder().with(refund_tool()).build()?;
    let agent = Agent::builder(Echo).tools(tools).pause_for_approval().build()?;
    let run = match decision {
        None => agent.run(PROMPT).blocking()?,
        Some(decision) => resume(&agent, &path, &decision)?,
    };

    if run.stop() == Some(&Stop::Paused) {
        std::fs::write(&path, run.to_json())?;
        for pending in run.pending() {
            println!("Waiting: {} {}", pending.call.name(), pending.call.arguments());
        }
    } else {
        println!("{}", run.answer().unwrap_or_default());
    }
    Ok(())
}

fn resume(agent: &Agent, path: &str, decision: &str) -> Result<Run, Box<dyn Error>> {
    let saved = std::fs::read_to_string(path)?;
    let mut run = Run::from_json(&saved)?;
    for pending in run.pending() {
        match decision {
            "approve" => run.approve(pending.call.id())?,
            "deny" => run.deny(pending.call.id(), "the manager said no")?,
            _ => return Err("the decision is approve or deny".into()),
        }
    }
    // Removed before anything runs, so that this copy cannot be resumed twice.
    std::fs::remove_file(path)?;
    let resumed = agent.resume(run).blocking()?;
    Ok(resumed)
}
