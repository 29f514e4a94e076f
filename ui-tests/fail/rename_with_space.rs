use toolwright::tool;

#[tool]
fn search(#[arg(rename = "the query")] _query: String) {}

fn main() {}
