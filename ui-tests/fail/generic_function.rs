use toolwright::tool;

#[tool]
fn search<T>(_query: T) {}

fn main() {}
