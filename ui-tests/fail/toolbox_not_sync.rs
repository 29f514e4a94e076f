use toolwright::toolbox;

struct Notes(std::cell::Cell<u8>);

#[toolbox]
impl Notes {
    #[tool]
    fn count(&self) -> u8 {
        self.0.get()
    }
}

fn main() {}
