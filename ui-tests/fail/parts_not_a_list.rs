#[toolwright::toolbox(parts = "files")]
pub struct Server;

fn main() {}
