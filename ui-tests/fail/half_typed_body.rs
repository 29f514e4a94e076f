use toolwright::tool;

#[tool]
fn search(
    /// Words to look for.
    query: String,
) -> String {
    query.
}

fn main() {}
