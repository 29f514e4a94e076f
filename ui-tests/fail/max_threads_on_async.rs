use toolwright::tool;

#[tool(max_threads = 4)]
async fn search() {}

fn main() {}
