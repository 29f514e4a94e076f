//! Strict JSON tokens, shared by the tree parser and the one-pass decoder.

use std::borrow::Cow;

use super::{Json, Literal};

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Syntax {
    #[error("invalid JSON at byte {0}")]
    At(usize),
    #[error("nested too deeply")]
    TooDeep,
    #[error("more than the limit of {0} values")]
    TooMany(usize),
}

#[derive(Clone, Copy)]
pub(crate) struct Lexer<'a> {
    pub(crate) text: &'a str,
    pub(crate) at: usize,
}

impl<'a> Lexer<'a> {
    #[inline]
    pub(crate) fn new(text: &'a str) -> Self {
        Self { text, at: 0 }
    }

    #[inline]
    pub(crate) fn rest(&self) -> &'a str {
        self.text.get(self.at..).unwrap_or_default()
    }

    #[inline]
    fn rest_as_bytes(&self) -> &'a [u8] {
        self.text.as_bytes().get(self.at..).unwrap_or_default()
    }

    #[inline]
    fn byte(&self) -> Option<u8> {
        self.text.as_bytes().get(self.at).copied()
    }

    /// The next byte after white space.
    #[inline]
    pub(crate) fn peek(&mut self) -> Option<u8> {
        loop {
            let byte = self.byte()?;
            if byte > b' ' || !matches!(byte, b' ' | b'\n' | b'\t' | b'\r') {
                return Some(byte);
            }
            self.at += 1;
        }
    }

    #[inline]
    pub(crate) fn eat(&mut self, byte: u8) -> bool {
        let found = self.byte() == Some(byte) || self.peek() == Some(byte);
        if found {
            self.at += 1;
        }
        found
    }

    #[inline]
    pub(crate) fn expect(&mut self, byte: u8) -> Result<(), Syntax> {
        if self.eat(byte) { Ok(()) } else { Err(Syntax::At(self.at)) }
    }

    #[inline]
    pub(crate) fn eat_word(&mut self, word: &str) -> bool {
        let found = self.rest_as_bytes().starts_with(word.as_bytes());
        if found {
            self.at += word.len();
        }
        found
    }

    /// Passes white space, and then `literal` if that comes next.
    #[inline(always)]
    pub(crate) fn eat_literal(&mut self, literal: &Literal) -> bool {
        self.peek();
        let found = literal.begins(self.rest_as_bytes());
        if found {
            self.at += literal.len();
        }
        found
    }

    /// Like [`eat_literal`](Self::eat_literal) for the first of these that comes next, whose position it gives.
    #[inline]
    pub(crate) fn eat_one_of<'l>(&mut self, literals: impl Iterator<Item = &'l Literal>) -> Option<usize> {
        self.peek();
        let rest = self.rest_as_bytes();
        let (position, literal) = literals.enumerate().find(|(_, literal)| literal.begins(rest))?;
        self.at += literal.len();
        Some(position)
    }

    #[inline]
    pub(crate) fn end(&mut self) -> Result<(), Syntax> {
        if self.peek().is_none() { Ok(()) } else { Err(Syntax::At(self.at)) }
    }

    /// Steps to a container's next member; false once `close` has been passed.
    #[inline]
    pub(crate) fn more(&mut self, first: bool, close: u8) -> Result<bool, Syntax> {
        match self.peek() {
            Some(byte) if byte == close => {
                self.at += 1;
                Ok(false)
            }
            _ if first => Ok(true),
            Some(b',') => {
                self.at += 1;
                Ok(true)
            }
            _ => Err(Syntax::At(self.at)),
        }
    }

    #[inline(always)]
    pub(crate) fn string(&mut self) -> Result<Cow<'a, str>, Syntax> {
        match self.plain_string() {
            Some(text) => Ok(Cow::Borrowed(text)),
            None => self.escaped_string().map(Cow::Owned),
        }
    }

    /// A string without escapes. Stays put at anything else.
    pub(crate) fn plain_string(&mut self) -> Option<&'a str> {
        let mut ahead = *self;
        ahead.expect(b'"').ok()?;
        let text = ahead.plain();
        if ahead.byte() != Some(b'"') {
            return None;
        }
        self.at = ahead.at + 1;
        Some(text)
    }

    /// Passes the part of a string that needs no unescaping.
    #[inline(always)]
    fn plain(&mut self) -> &'a str {
        let start = self.at;
        self.at += plain_length(self.rest_as_bytes());
        &self.text[start..self.at]
    }

    #[inline(never)]
    fn escaped_string(&mut self) -> Result<String, Syntax> {
        self.expect(b'"')?;
        // Giving back what is left over takes less than growing step by step.
        let mut text = String::with_capacity(self.rest_as_bytes().len().min(1_000));
        loop {
            match self.byte() {
                Some(b'"') => break,
                Some(b'\\') => text.push(self.escape().ok_or(Syntax::At(self.at))?),
                Some(b' '..) => text.push_str(self.plain()),
                _ => return Err(Syntax::At(self.at)),
            }
        }
        self.at += 1;
        if text.capacity() > 2 * text.len() {
            text.shrink_to_fit();
        }
        Ok(text)
    }

    /// Reads the escape at a backslash, and stays put when there is none.
    #[inline]
    pub(crate) fn escape(&mut self) -> Option<char> {
        let (character, length) = match self.text.as_bytes().get(self.at + 1)? {
            b'"' => ('"', 2),
            b'\\' => ('\\', 2),
            b'/' => ('/', 2),
            b'b' => ('\u{8}', 2),
            b'f' => ('\u{c}', 2),
            b'n' => ('\n', 2),
            b'r' => ('\r', 2),
            b't' => ('\t', 2),
            _ => match self.code_unit(0)? {
                high @ 0xD800..=0xDBFF => (char::decode_utf16([high, self.code_unit(6)?]).next()?.ok()?, 12),
                unit => (char::from_u32(unit.into())?, 6),
            },
        };
        self.at += length;
        Some(character)
    }

    /// The value of a `\uXXXX` that starts `offset` bytes ahead.
    pub(crate) fn code_unit(&self, offset: usize) -> Option<u16> {
        let digits = self.rest().get(offset..offset + 6)?.strip_prefix("\\u")?;
        if digits.starts_with('+') { None } else { u16::from_str_radix(digits, 16).ok() }
    }

    /// A number's source text.
    #[inline]
    pub(crate) fn number(&mut self) -> Result<&'a str, Syntax> {
        let start = self.at;
        self.skip(b"-");
        if !self.skip(b"0") {
            self.digits()?;
        }
        if self.skip(b".") {
            self.digits()?;
        }
        if self.skip(b"eE") {
            self.skip(b"+-");
            self.digits()?;
        }
        Ok(&self.text[start..self.at])
    }

    /// An integer of up to 18 digits, which cannot overflow. Stays put at anything else.
    #[inline]
    pub(crate) fn small_integer(&mut self) -> Option<i64> {
        let mut ahead = *self;
        let is_negative = ahead.skip(b"-");
        let (value, length) = ahead.whole_part()?;
        if length > 18 || matches!(ahead.byte(), Some(b'.' | b'e' | b'E')) {
            return None;
        }
        self.at = ahead.at;
        Some(if is_negative { -value } else { value })
    }

    /// A number of up to 15 digits without an exponent. Stays put at anything else.
    ///
    /// Its digits and its power of ten are both exact as floats, so their quotient is rounded correctly.
    #[inline]
    pub(crate) fn short_decimal(&mut self) -> Option<f64> {
        const POWERS: [f64; 15] = [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14];
        let mut ahead = *self;
        let is_negative = ahead.skip(b"-");
        let (whole, length) = ahead.whole_part()?;
        let (digits, places) = if ahead.skip(b".") { ahead.append_digits(whole)? } else { (whole, 0) };
        if length + places > POWERS.len() || matches!(ahead.byte(), Some(b'e' | b'E')) {
            return None;
        }
        let value = digits as f64 / POWERS.get(places)?;
        self.at = ahead.at;
        Some(if is_negative { -value } else { value })
    }

    /// The digits before the point, and how many there are. JSON allows no leading zero.
    #[inline]
    fn whole_part(&mut self) -> Option<(i64, usize)> {
        let starts_with_zero = self.byte() == Some(b'0');
        let (value, length) = self.append_digits(0)?;
        if length == 1 || !starts_with_zero { Some((value, length)) } else { None }
    }

    /// `value` with at least one more digit, and how many there were. Past 18 in all, the value is meaningless.
    #[inline]
    fn append_digits(&mut self, mut value: i64) -> Option<(i64, usize)> {
        let mut length = 0;
        for byte in self.rest_as_bytes() {
            let digit @ 0..10 = byte.wrapping_sub(b'0') else { break };
            value = value.wrapping_mul(10).wrapping_add(digit.into());
            length += 1;
        }
        self.at += length;
        if length > 0 { Some((value, length)) } else { None }
    }

    #[inline]
    fn skip<const N: usize>(&mut self, any_of: &[u8; N]) -> bool {
        const { assert!(N <= 2, "only the first and the last are compared") };
        let found = self.byte().is_some_and(|byte| byte == any_of[0] || byte == any_of[N - 1]);
        self.at += usize::from(found);
        found
    }

    #[inline]
    fn digits(&mut self) -> Result<(), Syntax> {
        let start = self.at;
        while matches!(self.byte(), Some(b'0'..=b'9')) {
            self.at += 1;
        }
        if self.at > start { Ok(()) } else { Err(Syntax::At(start)) }
    }

    #[inline]
    pub(crate) fn key(&mut self) -> Result<Cow<'a, str>, Syntax> {
        let key = self.string()?;
        self.expect(b':')?;
        Ok(key)
    }

    /// One value that nests at most `depth` containers.
    pub(crate) fn value(&mut self, depth: usize) -> Result<Json<'a>, Syntax> {
        match self.peek() {
            Some(b'"') => self.string().map(Json::String),
            Some(b'{') => {
                self.at += 1;
                let depth = depth.checked_sub(1).ok_or(Syntax::TooDeep)?;
                let mut entries = Vec::new();
                while self.more(entries.is_empty(), b'}')? {
                    entries.push((self.key()?, self.value(depth)?));
                }
                Ok(Json::Object(entries))
            }
            Some(b'[') => {
                self.at += 1;
                let depth = depth.checked_sub(1).ok_or(Syntax::TooDeep)?;
                let mut items = Vec::new();
                while self.more(items.is_empty(), b']')? {
                    items.push(self.value(depth)?);
                }
                Ok(Json::Array(items))
            }
            _ if self.eat_word("null") => Ok(Json::Null),
            _ if self.eat_word("true") => Ok(Json::Bool(true)),
            _ if self.eat_word("false") => Ok(Json::Bool(false)),
            _ => self.number().map(|text| Json::Number(text.into())),
        }
    }

    /// Passes a key and its value, which nests at most `depth` containers.
    pub(crate) fn pass_entry(&mut self, depth: usize) -> Result<(), Syntax> {
        self.key()?;
        if self.plain_string().is_some() { Ok(()) } else { self.pass_value(depth, &mut ValueCount::up_to(usize::MAX)) }
    }

    /// Passes one value as [`value`](Self::value) would read it, without making a tree. Each value in it is counted.
    pub(super) fn pass_value(&mut self, depth: usize, count: &mut ValueCount) -> Result<(), Syntax> {
        count.add_one()?;
        let close = match self.peek() {
            Some(b'{') => b'}',
            Some(b'[') => b']',
            _ => return self.value(0).map(drop),
        };
        self.at += 1;
        let depth = depth.checked_sub(1).ok_or(Syntax::TooDeep)?;
        let mut is_first = true;
        while self.more(is_first, close)? {
            if close == b'}' {
                self.key()?;
            }
            self.pass_value(depth, count)?;
            is_first = false;
        }
        Ok(())
    }
}

/// How many values have been read, and how many may be.
pub(crate) struct ValueCount {
    read: usize,
    most: usize,
}

impl ValueCount {
    pub(crate) fn up_to(most: usize) -> Self {
        Self { read: 0, most }
    }

    pub(crate) fn add_one(&mut self) -> Result<(), Syntax> {
        self.read += 1;
        if self.read <= self.most { Ok(()) } else { Err(Syntax::TooMany(self.most)) }
    }
}

#[inline]
fn is_special(byte: u8) -> bool {
    (byte == b'"') | (byte == b'\\') | (byte < 0x20)
}

/// How many bytes come before the first quote, backslash or control character.
#[inline(always)]
pub(super) fn plain_length(bytes: &[u8]) -> usize {
    let mut at = 0;
    while let Some(block) = bytes[at..].first_chunk::<16>() {
        // The compiler tests all 16 bytes at once.
        let mut marks = [0; 16];
        for (mark, &byte) in marks.iter_mut().zip(block) {
            *mark = if is_special(byte) { u8::MAX } else { 0 };
        }
        let marks = u128::from_le_bytes(marks);
        if marks != 0 {
            return at + marks.trailing_zeros() as usize / 8;
        }
        at += 16;
        if at == 128 {
            at += plain_blocks(&bytes[at..]);
        }
    }
    at + bytes[at..].iter().take_while(|&&byte| !is_special(byte)).count()
}

/// Skips whole blocks of plain bytes. The fold has no early exit, so that it is vectorised.
#[inline(never)]
fn plain_blocks(bytes: &[u8]) -> usize {
    let is_plain = |block: &&[u8]| !block.iter().fold(false, |found, &byte| found | is_special(byte));
    bytes.chunks_exact(64).take_while(is_plain).count() * 64
}
