use toolwright::tool;

#[derive(toolwright::serde::Deserialize)]
#[serde(crate = "toolwright::serde")]
struct Filter;

#[tool]
fn search(_filters: &[Filter]) {}

fn main() {}
