struct Server;

#[toolwright::toolbox(parts = [files, files])]
impl Server {
    #[tool]
    fn read(&self) {}
}

fn main() {}
