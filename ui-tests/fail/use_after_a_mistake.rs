use toolwright::{Registry, tool};

#[tool(readonly)]
fn search(
    /// Words to look for.
    _query: &str,
) {
}

fn main() {
    search("tea");
    _ = Registry::builder().with(search_tool());
}
