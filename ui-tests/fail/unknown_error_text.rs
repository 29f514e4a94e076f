#[toolwright::tool(error_text = "secret")]
fn read() {}

fn main() {}
