pub struct Parameters<T>(T);

#[toolwright::tool]
pub fn search(Parameters(text): Parameters<String>) -> String {
    text
}

fn main() {}
