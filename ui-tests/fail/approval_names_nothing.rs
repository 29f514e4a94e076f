use toolwright::tool;

#[tool(needs_approval = |amont| *amont > 100)]
fn pay(amount: u32) -> u32 {
    amount
}

fn main() {}
