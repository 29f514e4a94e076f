//! Strings: other quotes, raw line breaks, stray backslashes and unescaped quotes.

use std::borrow::Cow;

use super::{LenientParser, Unreadable};
use crate::arguments::Repair;
use crate::json::Lexer;

/// Gemma's quote token after a server has escaped it and lost its last character.
const MANGLED_TOKEN: &str = r#"<|\"|\""#;
const QUOTE_TOKENS: [&str; 4] = [r#"<|"|>"#, r#"<|">"#, r#"<|\"|>"#, MANGLED_TOKEN];
const UNCLEAR_QUOTE: &str = "it is unclear where a string ends; write a quote inside a string as \\\"";
const UNCLEAR_BACKSLASH: &str = "it is unclear what a backslash means; write a literal backslash as \\\\";

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Place {
    Key,
    /// With the closing bracket of the container around it.
    Value(Option<u8>),
}

#[derive(Default)]
struct StringContent {
    text: String,
    /// Where a backslash started no escape.
    stray: Option<usize>,
    /// Whether an escape came that would read differently if backslashes were literal.
    has_escape: bool,
    /// Where in `text` a quoted phrase began that is still open.
    phrase: Option<usize>,
}

impl<'a> LenientParser<'a> {
    /// The string that starts here, if one does.
    pub(super) fn string(&mut self, place: Place) -> Result<Option<Cow<'a, str>>, Unreadable> {
        if let Some(text) = self.simple_string(place) {
            return Ok(Some(text.into()));
        }
        if let Some(text) = self.between_tokens()? {
            return Ok(Some(text.into()));
        }
        let Some(open) = self.lexer.rest().chars().next() else { return Ok(None) };
        let close = match open {
            '"' | '\'' => open,
            '“' => '”',
            _ => return Ok(None),
        };
        if open != '"' {
            self.repairs.note(Repair::QuoteStyle);
        }
        self.lexer.at += open.len_utf8();
        self.content(close, place).map(|text| Some(text.into()))
    }

    /// The string that starts here, if it has nothing to unescape and its end is beyond doubt.
    fn simple_string(&mut self, place: Place) -> Option<&'a str> {
        let rest = self.lexer.rest();
        let [quote @ (b'"' | b'\''), ref content @ ..] = *rest.as_bytes() else { return None };
        let length = content.iter().position(|&byte| byte == quote || byte == b'\\' || byte < b' ')?;
        let next = content.get(length + 1).copied();
        let is_end = match place {
            Place::Key => true,
            Place::Value(bracket) => next == Some(b',') || next == bracket,
        };
        if content[length] != quote || !is_end {
            return None;
        }
        if quote != b'"' {
            self.repairs.note(Repair::QuoteStyle);
        }
        self.lexer.at += length + 2;
        Some(&rest[1..=length])
    }

    /// The string that starts here, if a chat template's tokens stand for its quotes.
    fn between_tokens(&mut self) -> Result<Option<&'a str>, Unreadable> {
        let rest = self.lexer.rest();
        let start = match rest.strip_prefix('"') {
            Some(inner) if is_between_mangled_tokens(inner) => inner,
            _ => rest,
        };
        let Some(token) = QUOTE_TOKENS.iter().find(|token| start.starts_with(**token)) else { return Ok(None) };
        let (text, after) = start[token.len()..].split_once(token).ok_or(Unreadable::Truncated)?;
        let is_escape = |(at, _)| Lexer { text, at }.escape().is_some();
        if text.match_indices('\\').any(is_escape) {
            return self.fail(UNCLEAR_BACKSLASH);
        }
        self.lexer.at += rest.len() - after.len();
        self.repairs.note(Repair::TemplateToken);
        Ok(Some(text))
    }

    fn content(&mut self, close: char, place: Place) -> Result<String, Unreadable> {
        let mut content = StringContent::default();
        loop {
            let rest = self.lexer.rest();
            let plain = rest.find(|c| c == close || c == '\\' || c < ' ').ok_or(Unreadable::Truncated)?;
            content.text.push_str(&rest[..plain]);
            self.lexer.at += plain;
            match rest.as_bytes()[plain] {
                b'\\' => self.backslash(close, &mut content)?,
                control @ ..b' ' => {
                    content.text.push(control.into());
                    self.lexer.at += 1;
                    self.repairs.note(Repair::ControlCharacter);
                }
                _ if self.quote_ends_string(close, place, &mut content)? => break,
                _ => {
                    content.text.push(close);
                    self.repairs.note(Repair::InnerQuote);
                }
            }
        }
        // A model that leaves one path's backslashes bare has left another's bare too, whatever they happen to spell.
        self.has_doubtful_path |=
            matches!(content.text.as_bytes(), [drive, b':', ..b' ', ..] if drive.is_ascii_alphabetic());
        self.stray_backslash = self.stray_backslash.or(content.stray);
        match self.stray_backslash {
            Some(at) if self.has_doubtful_path || (content.stray.is_some() && content.has_escape) => {
                Err(Unreadable::At(UNCLEAR_BACKSLASH, at))
            }
            _ => Ok(content.text),
        }
    }

    fn backslash(&mut self, close: char, content: &mut StringContent) -> Result<(), Unreadable> {
        let next = self.lexer.rest()[1..].chars().next().ok_or(Unreadable::Truncated)?;
        if let Some(character) = self.lexer.escape() {
            content.has_escape |= character != '"';
            content.text.push(character);
        } else if next == '\'' && close == '\'' {
            self.lexer.at += 2;
            content.text.push('\'');
        } else if self.lexer.code_unit(0).is_some() {
            return self.fail("half of a surrogate pair is missing");
        } else if next == '\'' || next == '\n' || (close == '\'' && "xUNav01234567".contains(next)) {
            // These are escapes in Python or JavaScript.
            return self.fail(UNCLEAR_BACKSLASH);
        } else {
            content.stray = Some(self.lexer.at);
            content.text.push('\\');
            self.lexer.at += 1;
            self.repairs.note(Repair::Backslash);
        }
        Ok(())
    }

    /// Passes a quote, and says whether it ends the string rather than belonging to the text.
    fn quote_ends_string(
        &mut self,
        close: char,
        place: Place,
        content: &mut StringContent,
    ) -> Result<bool, Unreadable> {
        let unclear = Err(Unreadable::At(UNCLEAR_QUOTE, self.lexer.at));
        self.lexer.at += close.len_utf8();
        let Place::Value(bracket) = place else { return Ok(true) };
        let after = self.lexer.rest();
        let next = skip_white_space(after);
        let could_end = could_follow_string(after, bracket);
        let follows_word = content.text.ends_with(char::is_alphanumeric);
        if close != '"' {
            let is_apostrophe = close == '\'' && follows_word && after.starts_with(char::is_alphanumeric);
            return Ok(!is_apostrophe);
        }
        match content.phrase.take() {
            None if could_end => Ok(true),
            // A phrase opens before a word, never after one: `"a" "b"` is more likely a missing comma.
            None if follows_word || after.starts_with([' ', '\n', '\r', '\t', '"', ':']) => unclear,
            None => {
                content.phrase = Some(content.text.len() + 1);
                Ok(false)
            }
            Some(start) => {
                let phrase = &content.text[start..];
                let is_phrase = phrase.contains(char::is_alphanumeric) && !phrase.ends_with(char::is_whitespace);
                let prose_follows = bracket == Some(b'}') && next.strip_prefix(',').is_some_and(is_prose);
                let could_end = could_end && !prose_follows;
                if is_phrase && !could_end && !next.starts_with(':') { Ok(false) } else { unclear }
            }
        }
    }
}

/// Whether the text after a real quote is a value that mangled tokens both open and close.
///
/// If a real quote closes that string instead, the tokens are its content.
fn is_between_mangled_tokens(text: &str) -> bool {
    let Some(inner) = text.strip_prefix(MANGLED_TOKEN) else { return false };
    // The closing token has a quote in its middle.
    let Some((before_quote, after_quote)) = inner.split_once('"') else { return false };
    let Some(after_token) = after_quote.strip_prefix("|\\\"") else { return false };
    before_quote.ends_with("<|\\") && after_token.trim_start().starts_with([',', ']', '}'])
}

/// Skips white space, whether it is real or escaped.
fn skip_white_space(text: &str) -> &str {
    let mut text = text.trim_start();
    while let Some(rest) = ["\\n", "\\r", "\\t"].iter().find_map(|blank| text.strip_prefix(blank)) {
        text = rest.trim_start();
    }
    text
}

/// Whether `after` could follow a string value in the container that `bracket` closes.
fn could_follow_string(after: &str, bracket: Option<u8>) -> bool {
    let next = skip_white_space(after);
    let Some(&byte) = next.as_bytes().first() else { return true };
    let is_packaging = ["```", "<|", "</tool", "<tool", "<｜"].iter().any(|start| next.starts_with(start));
    let follows_space = next.len() < after.len();
    let is_comment = follows_space && (next.starts_with("//") || next.starts_with("/*"));
    byte == b',' || Some(byte) == bracket || is_packaging || is_comment
}

/// Whether the text after a comma cannot be an object's next key.
fn is_prose(text: &str) -> bool {
    let text = text.trim_start();
    let after_word = text.trim_start_matches(|c: char| c.is_alphanumeric() || "_$-".contains(c));
    after_word.len() < text.len() && !after_word.trim_start().starts_with(':')
}
