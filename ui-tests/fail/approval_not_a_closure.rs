use toolwright::tool;

#[tool(needs_approval = "big")]
fn pay() {}

fn main() {}
