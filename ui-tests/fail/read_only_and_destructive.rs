use toolwright::tool;

#[tool(read_only, destructive)]
fn search() {}

fn main() {}
