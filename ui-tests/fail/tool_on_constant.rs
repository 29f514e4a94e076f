use toolwright::toolbox;

struct Notes;

#[toolbox]
impl Notes {
    #[tool]
    const LIMIT: u8 = 1;
}

fn main() {}
