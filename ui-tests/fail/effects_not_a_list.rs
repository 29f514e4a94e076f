use toolwright::tool;

#[tool(effects = "http")]
fn search() {}

fn main() {}
