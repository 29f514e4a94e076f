use toolwright::tool;

#[tool]
fn größe() {}

fn main() {}
