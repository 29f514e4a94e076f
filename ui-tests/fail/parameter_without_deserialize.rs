use toolwright::tool;

#[derive(toolwright::schemars::JsonSchema)]
#[schemars(crate = "toolwright::schemars")]
struct Filter;

#[tool]
fn search(_filter: Option<&Filter>) {}

fn main() {}
