use toolwright::tool;

#[tool]
fn search(_query: impl Into<String>) {}

fn main() {}
