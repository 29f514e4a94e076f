pub struct Bank(pub u32);

#[toolwright::toolbox]
impl Bank {
    #[tool(needs_approval = |amount| *amount > self.0)]
    fn pay(&self, amount: u32) -> u32 { amount }
}

fn main() {}
