#![deny(dead_code)]

#[toolwright::tool]
fn forgotten() {}

fn main() {}
