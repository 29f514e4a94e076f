//! Objects, lists and bare words.

use std::borrow::Cow;

use super::string::Place;
use super::{LenientParser, Unreadable};
use crate::arguments::Repair;
use crate::json::Json;

impl<'a> LenientParser<'a> {
    /// `close` is the bracket of the container that the value stands in.
    pub(super) fn value(&mut self, depth: usize, close: Option<u8>) -> Result<Json<'a>, Unreadable> {
        self.values.add_one().map_err(|_| Unreadable::TooMany)?;
        self.skip_blank();
        match self.lexer.peek() {
            Some(b'{') => self.object(depth, false),
            Some(b'[') => self.array(depth),
            Some(b'-' | b'0'..=b'9') => match self.lexer.number() {
                Ok(text) => Ok(Json::Number(text.into())),
                Err(_) => self.fail("this is not a JSON number"),
            },
            _ => match self.string(Place::Value(close))? {
                Some(text) => Ok(Json::String(text)),
                None => self.literal(),
            },
        }
    }

    pub(super) fn object(&mut self, depth: usize, may_be_unclosed: bool) -> Result<Json<'a>, Unreadable> {
        let depth = depth.checked_sub(1).ok_or(Unreadable::TooDeep)?;
        self.lexer.eat(b'{');
        let mut entries = Vec::new();
        while self.more(entries.is_empty(), b'}')? {
            let key = self.key()?;
            let value = self.value(depth, Some(b'}'))?;
            // More digits may have followed a number, and with stray quotes about, a string's end is a guess.
            let is_whole = !matches!(value, Json::Number(_)) && !self.repairs.has(Repair::InnerQuote);
            entries.push((key, value));
            if may_be_unclosed && self.at_end() {
                self.repairs.note(Repair::MissingBrace);
                return if is_whole { Ok(Json::Object(entries)) } else { Err(Unreadable::Truncated) };
            }
        }
        Ok(Json::Object(entries))
    }

    fn array(&mut self, depth: usize) -> Result<Json<'a>, Unreadable> {
        let depth = depth.checked_sub(1).ok_or(Unreadable::TooDeep)?;
        self.lexer.eat(b'[');
        let mut items = Vec::new();
        while self.more(items.is_empty(), b']')? {
            items.push(self.value(depth, Some(b']'))?);
        }
        Ok(Json::Array(items))
    }

    fn more(&mut self, first: bool, close: u8) -> Result<bool, Unreadable> {
        self.skip_blank();
        let has_comma = !first && self.lexer.eat(b',');
        if has_comma {
            self.skip_blank();
        }
        if self.lexer.eat(close) {
            if has_comma {
                self.repairs.note(Repair::TrailingComma);
            }
            return Ok(false);
        }
        if first || has_comma { Ok(true) } else { self.fail("a comma or a closing bracket is missing") }
    }

    fn key(&mut self) -> Result<Cow<'a, str>, Unreadable> {
        let key = match self.string(Place::Key)? {
            Some(key) => key,
            None => match self.word() {
                "" => return self.fail("a key is missing"),
                word => {
                    self.repairs.note(Repair::BareKey);
                    word.into()
                }
            },
        };
        self.skip_blank();
        if self.lexer.eat(b':') { Ok(key) } else { self.fail("a colon is missing") }
    }

    fn literal(&mut self) -> Result<Json<'a>, Unreadable> {
        let start = self.lexer.at;
        let word = self.word();
        let value = match word {
            "true" | "True" | "TRUE" => Json::Bool(true),
            "false" | "False" | "FALSE" => Json::Bool(false),
            "null" | "None" | "Null" | "NULL" => Json::Null,
            _ if self.lexer.rest().is_empty() => return Err(Unreadable::Truncated),
            _ => return Err(Unreadable::At("this is not a JSON value", start)),
        };
        if word.starts_with(char::is_uppercase) {
            self.repairs.note(Repair::PythonLiteral);
        }
        Ok(value)
    }

    pub(super) fn word(&mut self) -> &'a str {
        let rest = self.lexer.rest();
        let length = rest.find(|c: char| !c.is_alphanumeric() && !"_$-".contains(c)).unwrap_or(rest.len());
        self.lexer.at += length;
        &rest[..length]
    }

    /// Passes white space, comments, and white space that was escaped outside any string.
    #[inline]
    pub(super) fn skip_blank(&mut self) {
        if let Some(b'\\' | b'/') = self.lexer.peek() {
            self.skip_comments_and_escapes();
        }
    }

    fn skip_comments_and_escapes(&mut self) {
        loop {
            self.lexer.peek();
            let rest = self.lexer.rest();
            let (length, repair) = match rest.as_bytes() {
                [b'\\', b'n' | b'r' | b't', ..] => (2, Repair::Backslash),
                [b'/', b'/', ..] => (rest.find('\n').unwrap_or(0), Repair::Comment),
                [b'/', b'*', ..] => (rest[2..].find("*/").map_or(0, |end| end + 4), Repair::Comment),
                _ => return,
            };
            // What never ends, or holds quotes or brackets, may be the rest of a string or of the arguments.
            if length == 0 || rest[..length].contains(['"', '\'', '{', '}', '[', ']']) {
                return;
            }
            self.lexer.at += length;
            self.repairs.note(repair);
        }
    }
}
