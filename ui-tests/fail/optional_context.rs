#[toolwright::tool]
fn read(context: Option<&toolwright::Context>) -> bool { context.is_some() }

fn main() {}
