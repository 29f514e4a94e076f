//! The tools' inputs and floors, and the types of those that are not [shapes](crate::shapes).

use std::hint::black_box;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::shapes::{self, Constrained, Escaped, Flat, Flattened, Nested, Tagged};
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

pub const PAIR: &str = r#"{"a":1231,"b":2331}"#;

pub struct Case {
    pub name: &'static str,
    pub tool: &'static str,
    pub arguments: String,
    /// How many calls a round has.
    pub times: usize,
}

pub fn cases() -> Vec<Case> {
    let case = |tool, arguments: &str, times| Case { name: tool, tool, arguments: arguments.to_owned(), times };
    let text = json!({"text": "All work and no play. ".repeat(3_000)[..64 << 10]}).to_string();
    vec![
        case("add", PAIR, 5_000),
        case("flat", shapes::FLAT, 1_000),
        case("nested", shapes::NESTED, 1_000),
        case("tagged", shapes::TAGGED, 1_000),
        case("constrained", shapes::CONSTRAINED, 1_000),
        case("escaped", shapes::ESCAPED, 1_000),
        case("flattened", shapes::FLATTENED, 1_000),
        Case { name: "flat, sorted", ..case("flat", &sorted(shapes::FLAT), 1_000) },
        Case { name: "nested, sorted", ..case("nested", &sorted(shapes::NESTED), 1_000) },
        Case { name: "tagged, sorted", ..case("tagged", &sorted(shapes::TAGGED), 1_000) },
        case("order", &order_text(8), 1_000),
        case("length", &text, 100),
    ]
}

/// With its keys in the order of the alphabet, as they are after a trip through a `Value`.
fn sorted(text: &str) -> String {
    let mut value: serde_json::Value = serde_json::from_str(text).unwrap();
    value.sort_all_objects();
    value.to_string()
}

/// `serde_json::from_str` into a derived struct, the call, and `to_string`.
pub fn floor<'a>(tool: &str, arguments: &'a str) -> Contender<'a> {
    fn of<'a, A: Deserialize<'a>, O: Serialize>(arguments: &'a str, tool: impl AsyncFn(A) -> O + 'a) -> Contender<'a> {
        let work = async move |text: &'a str| {
            // Or the compiler could leave out the making of what the tool does not read.
            let arguments = black_box(serde_json::from_str(text).unwrap());
            serde_json::to_string(&tool(arguments).await).unwrap()
        };
        contender("floor", move || arguments, work, |text| text)
    }
    match tool {
        "add" => of(arguments, async |pair: Pair| pair.a + pair.b),
        "flat" => of(arguments, async |event: Flat| event.title.len()),
        "nested" => of(arguments, async |nested: Nested| nested.plan.tasks.len()),
        "tagged" => of(arguments, async |tagged: Tagged| tagged.actions.len()),
        "constrained" => of(arguments, async |constrained: Constrained| constrained.reviews.len()),
        "escaped" => of(arguments, async |file: Escaped| file.content.len()),
        "flattened" => of(arguments, async |search: Flattened| search.filter.labels.len()),
        "order" => of(arguments, async |order: Order| receipt(order.customer, order.items, order.note).await),
        _ => of(arguments, async |text: Text| text.text.len()),
    }
}
