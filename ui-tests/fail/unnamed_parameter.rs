use toolwright::tool;

#[tool]
fn search(_: String) {}

fn main() {}
