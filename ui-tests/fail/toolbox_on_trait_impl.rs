use toolwright::toolbox;

struct Notes;

trait Store {
    fn add(&self);
}

#[toolbox]
impl Store for Notes {
    #[tool]
    fn add(&self) {}
}

fn main() {}
