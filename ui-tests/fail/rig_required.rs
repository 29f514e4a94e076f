#[toolwright::tool(required(path))]
fn read(path: String) -> String { path }

fn main() {}
