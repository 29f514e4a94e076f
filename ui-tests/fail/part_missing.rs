#[toolwright::toolbox(parts = [files, admin])]
struct Server;

#[toolwright::toolbox(part = files)]
impl Server {
    #[tool]
    fn read(&self) {}
}

fn main() { let _ = toolwright::Registry::builder().with(Server); }
