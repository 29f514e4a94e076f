#[toolwright::toolbox]
mod sums {
    #[prepare]
    fn start() {}
}

fn main() { sums::tools(); }
