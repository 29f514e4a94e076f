#[toolwright::toolbox]
mod sums {
    fn add() {}
}

fn main() { sums::tools(); }
