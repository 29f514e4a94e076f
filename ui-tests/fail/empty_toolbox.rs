use toolwright::toolbox;

struct Notes;

#[toolbox]
impl Notes {
    fn add(&self) {}
}

fn main() {}
