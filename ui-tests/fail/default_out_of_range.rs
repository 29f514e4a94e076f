use toolwright::tool;

#[tool]
fn search(#[arg(default = 0, min = 1)] _limit: u8) {}

fn main() {}
