#[toolwright::tool(params(text = "What to find."))]
pub fn search(text: String) -> String {
    text
}

fn main() {}
