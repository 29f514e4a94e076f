use toolwright::tool;

struct Filter;

#[tool]
fn search(_filter: Filter) {}

fn main() {}
