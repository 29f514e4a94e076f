#[toolwright::toolbox]
const LIMIT: u32 = 1;

fn main() {}
