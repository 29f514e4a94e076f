use toolwright::toolbox;

struct Notes;

#[toolbox]
impl Notes {
    #[tool(read_only)]
    fn add(&mut self) {}
}

fn main() {}
