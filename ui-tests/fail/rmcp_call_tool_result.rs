#![deny(warnings)]

#[derive(serde::Serialize)]
pub struct CallToolResult;

#[toolwright::tool]
pub fn ping() -> Result<CallToolResult, String> {
    Ok(CallToolResult)
}

fn main() {}
