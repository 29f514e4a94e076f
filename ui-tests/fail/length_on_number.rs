use toolwright::tool;

#[tool]
fn search(#[arg(max_len = 3)] _limit: u8) {}

fn main() {}
