use toolwright::tool;

#[tool]
fn search(#[arg(defualt = 1)] _limit: u8) {}

fn main() {}
