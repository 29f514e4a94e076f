#[toolwright::tool(read_only = "yes")]
pub fn search() {}

fn main() {}
