use toolwright::tool;

#[tool]
fn search(#[arg(min = 10, max = 1)] _limit: u8) {}

fn main() {}
