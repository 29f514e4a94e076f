use toolwright::tool;

struct Notes;

impl Notes {
    #[tool]
    fn add(&self, #[arg(min = 1)] _count: u8) {}
}

fn main() {}
