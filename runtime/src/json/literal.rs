//! Text that the lexer is likely to meet, in a form that is quick to compare.

/// It is compared eight bytes at a time, which for a short text costs less than calling `memcmp` does.
pub(crate) struct Literal {
    text: String,
    words: Vec<Word>,
}

struct Word {
    /// The last word is padded with zeros.
    bytes: u64,
    /// Ones where there is text.
    mask: u64,
}

impl Literal {
    pub(crate) fn new(text: String) -> Self {
        let words = text.as_bytes().chunks(8).map(Word::of).collect();
        Self { text, words }
    }

    #[inline]
    pub(super) fn len(&self) -> usize {
        self.text.len()
    }

    #[inline(always)]
    pub(super) fn begins(&self, bytes: &[u8]) -> bool {
        let (chunks, _) = bytes.as_chunks::<8>();
        if chunks.len() < self.words.len() {
            return bytes.len() >= self.len() && self.text.bytes().zip(bytes).all(|(own, other)| own == *other);
        }
        self.words.iter().zip(chunks).all(|(word, chunk)| u64::from_le_bytes(*chunk) & word.mask == word.bytes)
    }
}

impl Word {
    fn of(text: &[u8]) -> Self {
        let mut bytes = [0; 8];
        bytes[..text.len()].copy_from_slice(text);
        Self { bytes: u64::from_le_bytes(bytes), mask: u64::MAX >> (64 - 8 * text.len()) }
    }
}
