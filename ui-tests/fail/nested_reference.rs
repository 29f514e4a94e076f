use toolwright::tool;

#[tool]
fn search(_words: Vec<&str>) {}

fn main() {}
