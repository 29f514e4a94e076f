//! Text that the lexer is likely to meet, in a form that is quick to compare.

/// Most are short enough to be compared as one number, which saves a call to `memcmp`.
pub(crate) struct Literal {
    text: String,
    /// The first 16 bytes, padded with zeros.
    head: u128,
    /// Ones where `head` has text.
    mask: u128,
}

impl Literal {
    pub(crate) fn new(text: String) -> Self {
        let mut head = [0; 16];
        let mut mask = [0; 16];
        for (position, byte) in text.bytes().take(16).enumerate() {
            head[position] = byte;
            mask[position] = u8::MAX;
        }
        Self { text, head: u128::from_le_bytes(head), mask: u128::from_le_bytes(mask) }
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.text.len()
    }

    #[inline]
    pub(super) fn begins(&self, bytes: &[u8]) -> bool {
        match bytes.first_chunk::<16>() {
            Some(head) if self.len() <= 16 => u128::from_le_bytes(*head) & self.mask == self.head,
            _ => bytes.starts_with(self.text.as_bytes()),
        }
    }
}
