//! The desk's tool, and a model that needs no key.

use std::time::Duration;

use toolwright::model::{Message, Model, ModelError, Reply, Request};
use toolwright::{State, ToolCall, tool};

/// Whose ticket a turn is for. It is no argument of the tool, so the model cannot name another customer.
pub struct Customer {
    pub name: String,
}

/// Refund one of the customer's orders.
#[tool(needs_approval)]
pub async fn refund(order: u32, customer: State<Customer>) -> String {
    println!("Refunding order {order} of {}", customer.name);
    // The bank is slow.
    tokio::time::sleep(Duration::from_secs(2)).await;
    format!("Order {order} was refunded.")
}

/// Asks for a refund when a message has a number in it. Put a provider's model in its place.
pub struct ScriptedClerk;

impl Model for ScriptedClerk {
    fn name(&self) -> &str {
        "script"
    }

    async fn respond(&self, request: Request<'_>) -> Result<Reply, ModelError> {
        let reply = match request.history().last() {
            Some(Message::Results(results)) => Reply::new(results[0].text()),
            Some(Message::User(prompt)) => reply_to_customer(prompt.text()),
            _ => Reply::new("How can I help?"),
        };
        Ok(reply)
    }
}

fn reply_to_customer(message: &str) -> Reply {
    let Some(order) = first_number_in(message) else {
        return Reply::new("Which order is it about?");
    };
    let call = ToolCall::new("refund", format!(r#"{{"order": {order}}}"#));
    Reply::new("I will ask for that refund.").with_call(call)
}

fn first_number_in(text: &str) -> Option<u32> {
    for digits in text.split(|character: char| !character.is_ascii_digit()) {
        if let Ok(number) = digits.parse() {
            return Some(number);
        }
    }
    None
}
