use toolwright::toolbox;

struct Notes;

#[toolbox]
impl Notes {
    #[prepare]
    fn load(&self) -> u8 {
        1
    }
}

fn main() {}
