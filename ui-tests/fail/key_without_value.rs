use toolwright::tool;

#[tool(title)]
fn search() {}

fn main() {}
