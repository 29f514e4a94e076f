//! The tools, as toolwright's users write them.

#![expect(unused_variables, reason = "the tools only measure what they are given")]

use harness::shapes::{Action, Filter, Page, Plan, Review};
use harness::work::{self, Customer, Item, Receipt};
use toolwright::{Registry, tool};

#[tool]
async fn add(a: i64, b: i64) -> i64 {
    a + b
}

#[tool(needs_approval = |a| *a > 1_000_000)]
async fn add_unless_large(a: i64, b: i64) -> i64 {
    a + b
}

#[tool]
fn add_on_a_thread(a: i64, b: i64) -> i64 {
    a + b
}

#[tool]
#[expect(clippy::too_many_arguments)]
async fn flat(
    title: String,
    description: String,
    location: String,
    organiser: String,
    starts_at: String,
    time_zone: String,
    minutes: u32,
    seats: u32,
    price: f64,
    is_private: bool,
    send_invitations: bool,
    link: Option<String>,
) -> usize {
    title.len()
}

#[tool]
async fn nested(plan: Plan) -> usize {
    plan.tasks.len()
}

#[tool]
async fn tagged(actions: Vec<Action>) -> usize {
    actions.len()
}

#[tool]
async fn constrained(
    #[arg(pattern = r"^[A-Z]{3}-[0-9]{5}$")] product: String,
    #[arg(min_len = 1, max_len = 10)] reviews: Vec<Review>,
) -> usize {
    reviews.len()
}

#[tool]
async fn escaped(path: String, content: String) -> usize {
    content.len()
}

#[tool]
async fn flattened(query: String, #[arg(flatten)] filter: Filter, #[arg(flatten)] page: Page) -> usize {
    filter.labels.len()
}

#[tool]
pub async fn order(customer: Customer, items: Vec<Item>, note: Option<String>) -> Receipt {
    work::receipt(customer, items, note).await
}

#[tool]
async fn length(text: &str) -> usize {
    text.len()
}

pub fn registry() -> Registry {
    let sums = [add_tool(), add_unless_large_tool(), add_on_a_thread_tool()];
    let shapes = [flat_tool(), nested_tool(), tagged_tool(), constrained_tool(), escaped_tool(), flattened_tool()];
    Registry::builder().with_all(sums).with_all(shapes).with_all([order_tool(), length_tool()]).build().unwrap()
}
