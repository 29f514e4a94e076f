use toolwright::tool;

#[tool(readonly)]
fn search() {}

fn main() {}
