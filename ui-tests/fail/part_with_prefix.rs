#[toolwright::toolbox(parts = [files])]
pub struct Server;

#[toolwright::toolbox(part = files, prefix = "fs")]
impl Server {
    #[tool]
    fn read(&self) {}
}

fn main() {}
