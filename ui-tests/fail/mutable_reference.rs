use toolwright::tool;

#[tool]
fn search(_hits: &mut Vec<String>) {}

fn main() {}
