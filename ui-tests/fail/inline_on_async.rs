use toolwright::tool;

#[tool(inline)]
async fn search() {}

fn main() {}
