#[toolwright::tool(annotations(read_only_hint = true))]
pub fn search() {}

fn main() {}
