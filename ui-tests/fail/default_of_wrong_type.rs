use toolwright::tool;

#[tool]
fn search(#[arg(default = true)] _limit: u8) {}

fn main() {}
