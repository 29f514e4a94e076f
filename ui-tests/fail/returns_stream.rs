pub trait Stream {}
impl Stream for () {}

#[toolwright::tool]
pub async fn watch() -> std::pin::Pin<Box<dyn Stream + Send>> {
    Box::pin(())
}

fn main() {}
