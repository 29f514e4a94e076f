use toolwright::tool;

#[tool(raw_schema = "{}")]
fn search(_query: String) {}

fn main() {}
