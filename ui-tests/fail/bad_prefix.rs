use toolwright::toolbox;

struct Notes;

#[toolbox(prefix = "my notes")]
impl Notes {
    #[tool]
    fn add(&self) {}
}

fn main() {}
