use toolwright::{Registry, tool};

#[tool]
fn search() {}

fn main() {
    _ = Registry::builder().with(search);
}
