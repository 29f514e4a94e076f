use toolwright::toolbox;

struct Notes;

#[toolbox]
impl Notes {
    #[prepare]
    fn load(&self, _path: String) {}
}

fn main() {}
