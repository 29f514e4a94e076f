pub struct Server;

#[toolwright::toolbox(parts = [files])]
impl Server {
    #[prepare]
    fn connect(&self) {}
}

#[toolwright::toolbox(part = files)]
impl Server {
    #[prepare]
    fn open(&self) {}
}

fn main() {}
