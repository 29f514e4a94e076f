use toolwright::tool;

#[tool]
fn search(#[arg(default = "10")] _limit: u8) {}

fn main() {}
