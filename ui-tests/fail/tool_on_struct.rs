use toolwright::tool;

#[tool]
struct Search;

fn main() {}
