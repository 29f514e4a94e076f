use toolwright::tool;

#[tool]
fn search(#[arg(min = 1)] _query: String) {}

fn main() {}
