use toolwright::tool;

#[tool]
fn search() -> Result<u8, Vec<u8>> {
    Ok(1)
}

fn main() {}
