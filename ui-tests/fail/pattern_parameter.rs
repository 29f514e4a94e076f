use toolwright::tool;

#[tool]
fn plot((_x, _y): (u8, u8)) {}

fn main() {}
