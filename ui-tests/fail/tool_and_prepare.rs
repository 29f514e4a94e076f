use toolwright::toolbox;

struct Notes;

#[toolbox]
impl Notes {
    #[tool]
    #[prepare]
    fn load(&self) {}
}

fn main() {}
