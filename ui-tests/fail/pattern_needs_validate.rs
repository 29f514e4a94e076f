#[toolwright::tool]
pub fn greet(#[arg(pattern = r"^\p{L}+$")] _name: &str) {}

fn main() {}
