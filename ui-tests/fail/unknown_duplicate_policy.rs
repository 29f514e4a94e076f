use toolwright::tool;

#[tool(on_duplicate = rejct)]
fn search() {}

fn main() {}
