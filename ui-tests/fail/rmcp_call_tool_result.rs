#![deny(warnings)]

pub type CallToolResult = String;

#[toolwright::tool]
pub fn ping() -> Result<CallToolResult, String> {
    Ok(String::new())
}

fn main() {}
