use toolwright::{schemars, serde};

#[derive(serde::Deserialize, schemars::JsonSchema)]
#[serde(crate = "serde")]
#[schemars(crate = "schemars")]
pub struct Query<'a> {
    text: &'a str,
}

#[toolwright::tool]
pub fn search(query: Query<'_>) -> usize {
    query.text.len()
}

fn main() {}
