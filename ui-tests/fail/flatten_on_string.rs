use toolwright::tool;

#[tool]
fn search(#[arg(flatten)] _query: String) {}

fn main() {}
