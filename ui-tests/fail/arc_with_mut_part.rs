#[toolwright::toolbox(parts = [writing])]
struct Counter(u8);

#[toolwright::toolbox(part = writing)]
impl Counter {
    #[prepare]
    fn bump(&mut self) { self.0 += 1 }
}

fn main() { let _ = toolwright::Registry::builder().with(std::sync::Arc::new(Counter(0))); }
