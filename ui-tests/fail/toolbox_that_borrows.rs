use toolwright::toolbox;

struct Notes<'a>(&'a str);

#[toolbox]
impl<'a> Notes<'a> {
    #[tool]
    fn read(&self) {}
}

fn main() {}
