use toolwright::tool;

#[tool(name = "a", name = "b")]
fn search() {}

fn main() {}
