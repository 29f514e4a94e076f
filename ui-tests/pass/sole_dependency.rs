//! toolwright is this crate's only dependency.
#![forbid(unsafe_code)]
#![deny(warnings, missing_docs)]

use toolwright::{Registry, tool, toolbox};

/// Count words.
#[tool]
pub fn count(text: &str, #[arg(default = 1, min = 1)] at_least: usize) -> Vec<usize> {
    text.split(' ').map(str::len).filter(|length| *length >= at_least).collect()
}

/// Some notes.
pub struct Notes(Vec<String>);

#[toolbox]
impl Notes {
    /// Keep a note.
    #[tool]
    pub async fn add(&mut self, text: String) {
        self.0.push(text);
    }
}

fn main() {
    assert_eq!(Registry::builder().with(count_tool()).with(Notes(Vec::new())).build().unwrap().len(), 2);
}
