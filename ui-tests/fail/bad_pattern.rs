use toolwright::tool;

#[tool]
fn search(#[arg(pattern = "[a-")] _query: String) {}

fn main() {}
