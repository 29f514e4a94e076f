use toolwright::tool;

#[tool]
fn search(_query: String, #[arg(rename = "query")] _text: String) {}

fn main() {}
