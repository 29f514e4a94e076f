use toolwright::toolbox;

struct Notes;

#[toolbox]
impl Notes {
    #[tool]
    fn close(self) {}
}

fn main() {}
