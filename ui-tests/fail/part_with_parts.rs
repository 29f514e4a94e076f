struct Server;

#[toolwright::toolbox(part = files, parts = [admin])]
impl Server {
    #[tool]
    fn read(&self) {}
}

fn main() {}
