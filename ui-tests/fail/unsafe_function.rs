use toolwright::tool;

#[tool]
unsafe fn search() {}

fn main() {}
