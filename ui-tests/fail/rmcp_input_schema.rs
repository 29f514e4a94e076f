#[toolwright::tool(input_schema = schema())]
fn read(path: String) -> String { path }

fn main() {}
