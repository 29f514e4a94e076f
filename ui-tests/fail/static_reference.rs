use toolwright::tool;

#[tool]
fn search(_query: &'static str) {}

fn main() {}
