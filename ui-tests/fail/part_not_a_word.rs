struct Server;

#[toolwright::toolbox(part = files::admin)]
impl Server {
    #[tool]
    fn read(&self) {}
}

fn main() {}
