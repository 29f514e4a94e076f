//! What models put around the arguments: fences, template tokens, extra braces and repeats.

use super::{LenientParser, Unreadable};
use crate::arguments::Repair;
use crate::json::{Json, head};

const FENCE: &str = "```";

impl<'a> LenientParser<'a> {
    pub(super) fn document(&mut self) -> Result<Json<'a>, Unreadable> {
        if self.lexer.eat_word("\u{feff}") {
            self.repairs.note(Repair::ByteOrderMark);
        }
        self.skip_tokens();
        self.open_fence();
        self.strip_backticks();
        self.skip_tokens();
        let mut value = self.root()?;
        let mut canonical = None;
        loop {
            self.skip_tokens();
            match self.lexer.peek() {
                None => return Ok(value),
                Some(b'}') if value.is_object() => {
                    self.lexer.at += 1;
                    self.repairs.note(Repair::ExtraBrace);
                }
                Some(b'{') if value.is_object() => {
                    let start = self.lexer.at;
                    let next = self.root()?;
                    if value.entries().is_empty() {
                        value = next;
                    } else if self.repairs.has(Repair::MissingBrace) {
                        return Err(Unreadable::Truncated);
                    } else if !next.entries().is_empty() {
                        let first = canonical.get_or_insert_with(|| value.canonical());
                        if *first != next.canonical() {
                            return Err(Unreadable::At(
                                "there are two different objects; make one call for each",
                                start,
                            ));
                        }
                    }
                    self.repairs.note(Repair::RepeatedObject);
                }
                _ if self.close_fence() => return Ok(value),
                _ => return self.fail("there is text after the arguments"),
            }
        }
    }

    fn root(&mut self) -> Result<Json<'a>, Unreadable> {
        let mut ahead = self.lexer;
        let has_double_brace = ahead.eat(b'{') && ahead.eat(b'{');
        if !has_double_brace {
            return match self.lexer.peek() {
                Some(b'{') => self.object(self.leniency.depth, self.leniency.unclosed_root),
                Some(b'[' | b'"' | b'\'' | b'N') => self.value(self.leniency.depth, None),
                _ => self.fail("this is not a JSON object"),
            };
        }
        self.lexer.eat(b'{');
        self.repairs.note(Repair::ExtraBrace);
        let value = self.object(self.leniency.depth, false)?;
        // Whether or not the second brace is closed, the object inside is whole.
        self.lexer.eat(b'}');
        Ok(value)
    }

    /// Passes an opening fence, and prose before it that holds no data.
    fn open_fence(&mut self) {
        let rest = self.lexer.rest();
        let before_data = &rest[..rest.find(['{', '[']).unwrap_or(rest.len())];
        if before_data.is_empty() || rest.starts_with(['"', '\'']) {
            return;
        }
        let Some(fence) = before_data.find(FENCE) else { return };
        let fenced = &rest[fence + FENCE.len()..];
        let body =
            fenced.trim_start_matches(['`', ' ']).trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '_');
        self.lexer.at += rest.len() - body.len();
        self.repairs.note(Repair::CodeFence);
    }

    /// Narrows the text to what stands in inline code.
    fn strip_backticks(&mut self) {
        let text = self.lexer.text.trim_end();
        if self.lexer.rest().starts_with("`{") && text.ends_with("}`") {
            self.lexer.text = &text[..text.len() - 1];
            self.lexer.at += 1;
            self.repairs.note(Repair::CodeFence);
        }
    }

    /// Whether only a closing fence is left, with prose after it that holds no data.
    fn close_fence(&mut self) -> bool {
        let Some(after) = self.lexer.rest().strip_prefix(FENCE) else { return false };
        let after = after.trim_start_matches('`').trim_start_matches([' ', '\r']);
        let is_prose = after.starts_with('\n') && !after.contains(['{', '[', '}', ']', '"']) && !after.contains(FENCE);
        let is_closed = after.trim().is_empty() || (is_prose && self.repairs.has(Repair::CodeFence));
        self.repairs.note(Repair::CodeFence);
        is_closed
    }

    /// Whether nothing but packaging is left.
    pub(super) fn at_end(&mut self) -> bool {
        self.skip_tokens();
        let starts_line = self.lexer.text[..self.lexer.at].trim_end_matches(' ').ends_with('\n');
        self.lexer.peek().is_none() || (starts_line && self.lexer.rest().starts_with(FENCE))
    }

    fn skip_tokens(&mut self) {
        loop {
            self.skip_blank();
            let Some(length) = token_length(self.lexer.rest()) else { return };
            self.lexer.at += length;
            self.repairs.note(Repair::TemplateToken);
        }
    }
}

/// The length of the marker that `text` starts with, such as `<|im_end|>`, `</tool_call>` or `[TOOL_CALLS]`.
fn token_length(text: &str) -> Option<usize> {
    if let Some(word) = ["[TOOL_CALLS]", "[/TOOL_CALLS]", "[ARGS]"].iter().find(|word| text.starts_with(**word)) {
        return Some(word.len());
    }
    let (name, _) = head(text, 80).strip_prefix('<')?.split_once('>')?;
    let is_marker = name.chars().all(|c| c.is_alphanumeric() || "_-/|｜▁".contains(c));
    if is_marker && name.contains(char::is_alphabetic) { Some(name.len() + 2) } else { None }
}
