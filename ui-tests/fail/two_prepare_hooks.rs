use toolwright::toolbox;

struct Notes;

#[toolbox]
impl Notes {
    #[prepare]
    fn load(&self) {}

    #[prepare]
    fn index(&self) {}
}

fn main() {}
