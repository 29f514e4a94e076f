use toolwright::tool;

#[tool(needs_approval = true)]
fn pay() {}

fn main() {}
