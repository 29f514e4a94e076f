use toolwright::toolbox;

struct Notes;

#[toolbox]
impl Notes {
    #[tool]
    fn add(&self) {}

    #[tool(name = "add")]
    fn append(&self) {}
}

fn main() {}
