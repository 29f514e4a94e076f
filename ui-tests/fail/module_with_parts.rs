#[toolwright::toolbox(parts = [files])]
mod server {
    #[tool]
    fn read() {}
}

fn main() {}
