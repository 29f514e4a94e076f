#[toolwright::toolbox(parts = [files])]
struct Server;

#[toolwright::toolbox(part = files)]
impl Server {
    #[tool]
    fn list(&self) {}
}

#[toolwright::toolbox(part = files)]
impl Server {
    #[tool]
    fn list_users(&self) {}
}

fn main() { let _ = toolwright::Registry::builder().with(Server); }
