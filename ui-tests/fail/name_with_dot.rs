use toolwright::tool;

#[tool(name = "files.search")]
fn search() {}

fn main() {}
