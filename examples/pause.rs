//! A run pauses for approval and exits, and a second process finishes it.
//!
//! Run `cargo run --example pause -- run.json`, and then the same with `approve` or `deny` after it.

use toolwright::model::Echo;
use toolwright::{Agent, Registry, Run, Stop, tool};

/// Refund an order.
#[tool(needs_approval)]
fn refund(order: u32) -> String {
    format!("Order {order} was refunded.")
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let agent =
        Agent::builder(Echo).tools(Registry::builder().with(refund_tool()).build()?).pause_for_approval().build()?;
    let mut arguments = std::env::args().skip(1);
    let path = arguments.next().ok_or("name a file for the paused run")?;
    let run = match arguments.next() {
        None => agent.run(r#"{"tool_calls": [{"name": "refund", "arguments": {"order": 7}}]}"#).blocking()?,
        Some(decision) => {
            let mut run = Run::from_json(&std::fs::read_to_string(&path)?)?;
            for pending in run.pending() {
                match decision.as_str() {
                    "approve" => run.approve(pending.call.id())?,
                    "deny" => run.deny(pending.call.id(), "the manager said no")?,
                    _ => return Err("the decision is approve or deny".into()),
                }
            }
            // Removed before anything runs, so that this copy cannot be resumed twice.
            std::fs::remove_file(&path)?;
            agent.resume(run).blocking()?
        }
    };
    if run.stop() == Some(&Stop::Paused) {
        std::fs::write(&path, run.to_json())?;
        run.pending()
            .iter()
            .for_each(|pending| println!("Waiting: {} {}", pending.call.name(), pending.call.arguments()));
    } else {
        println!("{}", run.answer().unwrap_or_default());
    }
    Ok(())
}
