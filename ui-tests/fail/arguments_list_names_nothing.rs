use toolwright::tool;

/// Search.
///
/// # Arguments
///
/// * `qeury` - Words to look for.
#[tool]
fn search(_query: String) {}

fn main() {}
