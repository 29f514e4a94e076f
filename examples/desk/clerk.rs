//! The desk's tool, and a model that needs no key.

use std::time::Duration;

use toolwright::model::{Message, Model, ModelError, Reply, Request};
use toolwright::{State, ToolCall, tool};

/// Whose ticket a turn is for. It comes from the request, so the model cannot name another.
pub struct Customer(pub String);

/// Refund one of the customer's orders.
#[tool(needs_approval)]
pub async fn refund(order: u32, customer: State<Customer>) -> String {
    println!("Refunding order {order} of {}", customer.0);
    // The bank is slow.
    tokio::time::sleep(Duration::from_secs(2)).await;
    format!("Order {order} was refunded.")
}

/// Asks for a refund when a message has a number in it. Put a provider's model in its place.
pub struct Script;

impl Model for Script {
    fn name(&self) -> &str {
        "script"
    }

    async fn respond(&self, request: Request<'_>) -> Result<Reply, ModelError> {
        match request.history().last() {
            Some(Message::Results(results)) => Ok(Reply::new(results[0].text())),
            Some(Message::User(prompt)) => match order_in(prompt.text()) {
                Some(order) => {
                    let call = ToolCall::new("refund", format!(r#"{{"order": {order}}}"#));
                    Ok(Reply::new("I will ask for that refund.").with_call(call))
                }
                None => Ok(Reply::new("Which order is it about?")),
            },
            _ => Ok(Reply::new("How can I help?")),
        }
    }
}

fn order_in(text: &str) -> Option<u32> {
    text.split(|letter: char| !letter.is_ascii_digit()).find_map(|digits| digits.parse().ok())
}
