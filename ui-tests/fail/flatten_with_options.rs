use toolwright::tool;

#[tool]
fn search(#[arg(flatten, default)] _options: std::collections::BTreeMap<String, u8>) {}

fn main() {}
