use toolwright::tool;

struct Hit;

#[tool]
fn search() -> Hit {
    Hit
}

fn main() {}
