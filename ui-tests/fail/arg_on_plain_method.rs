use toolwright::toolbox;

struct Notes;

#[toolbox]
impl Notes {
    fn add(&self, #[arg(min = 1)] _count: u8) {}
}

fn main() {}
