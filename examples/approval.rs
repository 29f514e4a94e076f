//! Large payments wait for a person. Try `cargo run --example approval`, and answer y or n.

use toolwright::{Decision, Executor, Registry, Tool, ToolCall, tool};

/// Pay an invoice.
#[tool(needs_approval = |amount| *amount > 100)]
fn pay(invoice: u32, amount: u32) -> String {
    format!("Paid {amount} on invoice {invoice}.")
}

fn ask_on_terminal(call: &ToolCall) -> Decision {
    eprint!("Allow {} {}? [y/N] ", call.name(), call.arguments());
    let mut answer = String::new();
    match std::io::stdin().read_line(&mut answer) {
        Ok(_) if answer.trim() == "y" => Decision::Approve,
        _ => Decision::deny("the user said no"),
    }
}

async fn decide(call: ToolCall, _tool: Tool) -> Decision {
    // Waiting for a line blocks its thread, which must not be one that runs other calls.
    let asking = tokio::task::spawn_blocking(move || ask_on_terminal(&call));
    match asking.await {
        Ok(decision) => decision,
        Err(_) => Decision::deny("the user could not be asked"),
    }
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    let registry = Registry::builder().with(pay_tool()).build()?;
    let executor = Executor::builder(registry).on_approval(decide).build();

    let small = ToolCall::new("pay", r#"{"invoice": 1, "amount": 20}"#);
    // The person is shown the mended arguments, which are the ones that run.
    let large_and_sloppy = ToolCall::new("pay", "{invoice: 2, Amount: '900',}");
    for result in executor.run([small, large_and_sloppy]).await {
        println!("{}", result.text());
    }
    Ok(())
}
