#[toolwright::toolbox(parts = [files, admin])]
struct Server;

#[toolwright::toolbox(part = files)]
impl Server {
    #[tool]
    fn list(&self) {}
}

#[toolwright::toolbox(part = admin)]
impl Server {
    #[tool(name = "list")]
    fn list_users(&self) {}
}

fn main() { let _ = toolwright::Registry::builder().with(Server); }
