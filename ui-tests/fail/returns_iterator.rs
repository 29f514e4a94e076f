#[toolwright::tool]
pub fn count(to: u8) -> Result<impl Iterator<Item = u8>, String> {
    Ok(0..to)
}

fn main() {}
