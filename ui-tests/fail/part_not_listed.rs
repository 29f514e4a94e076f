#[toolwright::toolbox(parts = [files])]
struct Server;

#[toolwright::toolbox(part = files)]
impl Server {
    #[tool]
    fn read(&self) {}
}

#[toolwright::toolbox(part = admin)]
impl Server {
    #[tool]
    fn stop(&self) {}
}

fn main() { let _ = toolwright::Registry::builder().with(Server); }
