pub struct Worker;

#[toolwright::toolbox]
impl Worker {
    #[tool]
    fn start(self: std::sync::Arc<Self>) {}
}

fn main() {}
