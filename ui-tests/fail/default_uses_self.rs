pub struct Bank(pub u32);

#[toolwright::toolbox]
impl Bank {
    #[tool]
    fn pay(&self, #[arg(default = self.0)] amount: u32) -> u32 { amount }
}

fn main() {}
