use toolwright::tool;

#[tool(timeout = 30)]
fn search() {}

fn main() {}
