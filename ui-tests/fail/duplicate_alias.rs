use toolwright::tool;

#[tool]
fn search(_query: String, #[arg(alias = "query")] _text: String) {}

fn main() {}
