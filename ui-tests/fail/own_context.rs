pub struct Context;

#[toolwright::tool]
pub fn search(_context: &Context) {}

fn main() {}
