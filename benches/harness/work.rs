//! The three tools' types, inputs and floors.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{Contender, contender};

#[derive(Deserialize, JsonSchema)]
pub struct Pair {
    pub a: i64,
    pub b: i64,
}

#[derive(Deserialize, JsonSchema)]
pub struct Customer {
    pub name: String,
    pub email: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Item {
    pub sku: String,
    pub quantity: u32,
    pub price: f64,
}

#[derive(Deserialize, JsonSchema)]
pub struct Order {
    pub customer: Customer,
    pub items: Vec<Item>,
    pub note: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Receipt {
    lines: usize,
    total: f64,
    letters: usize,
}

#[derive(Deserialize, JsonSchema)]
pub struct Text {
    pub text: String,
}

pub async fn receipt(customer: Customer, items: Vec<Item>, note: Option<String>) -> Receipt {
    let total = items.iter().map(|item| f64::from(item.quantity) * item.price).sum();
    Receipt { lines: items.len(), total, letters: customer.name.len() + note.map_or(0, |note| note.len()) }
}

pub fn order_text(items: usize) -> String {
    let items: Vec<_> = (0..items)
        .map(|n| format!(r#"{{"sku":"TEA-{:05}","quantity":{},"price":{}.25}}"#, n * 7, n % 9 + 1, n % 40 + 3))
        .collect();
    let customer = r#"{"name":"Harbour Street Cafe","email":"orders@example.com"}"#;
    format!(r#"{{"customer":{customer},"items":[{}],"note":"Leave it at the side door."}}"#, items.join(","))
}

/// Each case's tool, argument text, and calls in a round.
pub fn cases() -> [(&'static str, String, usize); 3] {
    let text = json!({"text": "All work and no play. ".repeat(3_000)[..64 << 10]}).to_string();
    [("add", r#"{"a":1231,"b":2331}"#.into(), 5_000), ("order", order_text(8), 1_000), ("length", text, 100)]
}

/// `serde_json::from_str` into a derived struct, the call, and `to_string`.
pub fn floor<'a>(tool: &str, arguments: &'a str) -> Contender<'a> {
    fn of<'a, A: Deserialize<'a>, O: Serialize>(arguments: &'a str, tool: impl AsyncFn(A) -> O + 'a) -> Contender<'a> {
        let work =
            async move |text: &'a str| serde_json::to_string(&tool(serde_json::from_str(text).unwrap()).await).unwrap();
        contender("floor", move || arguments, work, |text| text)
    }
    match tool {
        "add" => of(arguments, async |pair: Pair| pair.a + pair.b),
        "order" => of(arguments, async |order: Order| receipt(order.customer, order.items, order.note).await),
        _ => of(arguments, async |text: Text| text.text.len()),
    }
}
