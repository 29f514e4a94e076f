//! Large payments wait for a person. Try `cargo run --example approval`, and answer y or n.

use toolwright::{Decision, Executor, Registry, ToolCall, tool};

/// Pay an invoice.
#[tool(needs_approval = |amount| *amount > 100)]
fn pay(invoice: u32, amount: u32) -> String {
    format!("Paid {amount} on invoice {invoice}.")
}

fn ask(call: &ToolCall) -> Decision {
    eprint!("Allow {} {}? [y/N] ", call.name(), call.arguments());
    match std::io::stdin().lines().next() {
        Some(Ok(line)) if line.trim() == "y" => Decision::Approve,
        _ => Decision::deny("the user said no"),
    }
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let executor = Executor::builder(Registry::builder().with(pay_tool()).build()?)
        .on_approval(async |call, _| tokio::task::spawn_blocking(move || ask(&call)).await.unwrap_or(Decision::Later))
        .build();
    // The second call is sloppy. The person is shown the mended arguments, which are the ones that run.
    let calls = [r#"{"invoice": 1, "amount": 20}"#, "{invoice: 2, Amount: '900',}"];
    for result in executor.run(calls.map(|arguments| ToolCall::new("pay", arguments))).await {
        println!("{}", result.text());
    }
    Ok(())
}
