struct Counter(u8);

#[toolwright::toolbox]
impl Counter {
    #[tool]
    fn bump(&mut self) { self.0 += 1 }
}

fn main() { let _ = toolwright::Registry::builder().with(std::sync::Arc::new(Counter(0))); }
