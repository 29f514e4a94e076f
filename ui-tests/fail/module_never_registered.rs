#![deny(dead_code)]

#[toolwright::toolbox]
mod sums {
    #[tool]
    fn add(a: u8, b: u8) -> u8 { a + b }
}

fn main() {}
