use toolwright::tool;

#[tool]
#[arg(min = 1)]
fn search(_limit: u8) {}

fn main() {}
